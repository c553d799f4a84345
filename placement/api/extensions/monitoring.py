"""Health and metrics."""

import webob
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.api.telemetry import metrics
from placement.model import schema
from placement.services import health

routes = Routes(extension=True)


@routes.add("GET", "/healthcheck", None, produces=None, answers={200: schema.record({"status": {"const": "ok"}})})
def check_health(call: Call) -> webob.Response:
    """Check that the database answers and has this release's tables."""
    call.database.read(health.check)
    response = call.json({"status": "ok"}, modified=None)
    response.headers["Cache-Control"] = "no-store"
    return response


@routes.add("GET", "/metrics", "metrics:show", produces="text/plain", answers={200: schema.TEXT})
def show_metrics(call: Call) -> webob.Response:
    """Show metrics in Prometheus's text format."""
    headers = [("Content-Type", CONTENT_TYPE_PLAIN_0_0_4), ("Cache-Control", "no-store")]
    return webob.Response(metrics.scrape(call.database, call.monitor), headerlist=headers)
