"""Reports each request to the worker's `Traffic`, from before its token is checked until its answer has gone."""

import re
from collections.abc import Iterable
from http import HTTPStatus
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from placement.api.telemetry.observation import Exchange, Observer
from placement.model.names import canonical_uuid
from placement.services.scheduling.traffic import Traffic

QUEUED_SECONDS = "placement.queued_seconds"
"""In the WSGI environment: how long the request waited for a thread, if the server knows."""

_RENEWAL = re.compile("/(?:claims|clusters)/([^/]+)/renew")


def noting_arrivals(application: WSGIApplication, traffic: Traffic) -> WSGIApplication:
    def arrive(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        renewal = _RENEWAL.fullmatch(environ.get("PATH_INFO", ""))
        traffic.begin(_name_in(renewal[1]) if renewal else None, environ.get(QUEUED_SECONDS, 0))
        return application(environ, start_response)

    return arrive


def noting_answers(traffic: Traffic) -> Observer:
    def answered(exchange: Exchange) -> None:
        traffic.end(failed=exchange.status >= HTTPStatus.INTERNAL_SERVER_ERROR)

    return answered


def _name_in(segment: str) -> str:
    """Returns a claim's UUID in its usual spelling, or a cluster's name."""
    return canonical_uuid(segment) or segment[:800].encode("latin-1").decode(errors="replace").replace("\0", "")
