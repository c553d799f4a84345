"""Health and metrics."""

import contextlib
from collections.abc import Callable
from http import HTTPStatus

import webob
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from placement.api.http.call import Call
from placement.api.http.routing import Heavy, Routes
from placement.api.telemetry import metrics
from placement.model import schema
from placement.model.errors import TooComplex, Unavailable
from placement.services import health

routes = Routes(extension=True)


@routes.add(
    "GET", "/healthcheck", None, produces=None, urgent=True, answers={200: schema.record({"status": {"const": "ok"}})}
)
def check_health(call: Call) -> webob.Response:
    """Check that the database answers and has this release's tables."""
    call.database.read(health.check)
    response = call.json({"status": "ok"}, modified=None)
    response.headers["Cache-Control"] = "no-store"
    return response


def _with_counters(call: Call, fleet_gauges: Callable[[], webob.Response]) -> webob.Response:
    """Puts the worker's counters before the fleet's gauges. They matter most when the gauges cannot be had."""
    is_database_up, gauges = False, b""
    with contextlib.suppress(Unavailable, TooComplex):
        call.database.read(health.ping)
        is_database_up = True
        answer = fleet_gauges()
        gauges = answer.body if answer.status_code == HTTPStatus.OK else b""
    headers = [("Content-Type", CONTENT_TYPE_PLAIN_0_0_4), ("Cache-Control", "no-store")]
    counters = metrics.of_the_service(is_database_up, bool(call.request.environ.get("wsgi.multiprocess")))
    return webob.Response(counters + gauges, headerlist=headers)


@routes.add(
    "GET",
    "/metrics",
    "metrics:show",
    produces="text/plain",
    answers={200: schema.TEXT},
    heavy=Heavy.REPORT,
    in_worker=_with_counters,
    outlasts_client=True,  # or a fleet that takes longer to load than a scrape's time-out would never be scraped
)
def show_metrics(call: Call) -> webob.Response:
    """Show metrics in Prometheus's text format."""
    return webob.Response(metrics.of_the_fleet(call.monitor.figures(call.database)))
