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

_RENEWAL = re.compile("/claims/([^/]+)/renew")


def noting_arrivals(application: WSGIApplication, traffic: Traffic) -> WSGIApplication:
    def arrive(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        renewal = _RENEWAL.fullmatch(environ.get("PATH_INFO", ""))
        traffic.begin(canonical_uuid(renewal[1]) if renewal else None, environ.get(QUEUED_SECONDS, 0))
        return application(environ, start_response)

    return arrive


def noting_answers(traffic: Traffic) -> Observer:
    def answered(exchange: Exchange) -> None:
        traffic.end(failed=exchange.status >= HTTPStatus.INTERNAL_SERVER_ERROR)

    return answered
