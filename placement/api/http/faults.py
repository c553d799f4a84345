"""Renders an error in the API's format."""

import html
import logging
from http import HTTPStatus
from typing import Any
from wsgiref.types import WSGIEnvironment

import orjson
import webob

from placement.api.telemetry.observation import FAILURES, REQUEST_ID
from placement.model.errors import PlacementError, TooComplex
from placement.model.phrases import printable

LOG = logging.getLogger(__name__)
RETRY_AFTER_SECONDS = 2
_NO_MEMORY = (
    "The request needs more memory than the server has, or than [api] max_background_memory_mb allows. "
    "Ask about fewer hosts at a time, raise that option, or give the server more memory."
)
_MAX_DETAIL = 4000
_OFFERS = ["application/json", "text/html", "text/plain"]


def noted(error: Exception, environ: WSGIEnvironment) -> PlacementError:
    """Returns the error to answer with, and notes it for the metrics. An unexpected one is logged."""
    if isinstance(error, MemoryError):
        error = TooComplex(_NO_MEMORY)
    if not isinstance(error, PlacementError):
        LOG.error("Request %s failed", environ.get(REQUEST_ID), exc_info=error)
        error = PlacementError("The server failed. Its log has the cause under this request's id.")
    environ.setdefault(FAILURES, []).append(type(error))
    return error


def error_object(error: PlacementError, request_id: str, with_code: bool = True) -> dict[str, Any]:
    """Returns an error as an entry of `errors`."""
    # Clients show only the last line, and users' text must not forge one.
    detail, title = error.frame.format(printable(_shortened(error.detail))), HTTPStatus(error.status).phrase
    entry = {"status": error.status, "title": title, "detail": detail, "request_id": request_id, **error.extra}
    return entry | {"code": error.code} if with_code else entry


def render(request: webob.Request, error: PlacementError, request_id: str, with_code: bool) -> webob.Response:
    entry = error_object(error, request_id, with_code)
    title, detail = entry["title"], entry["detail"]
    media_type = next((offer for offer, _ in request.accept.acceptable_offers(_OFFERS)), "text/plain")
    if media_type == "application/json":
        body = orjson.dumps({"errors": [entry]})
    elif media_type == "text/html":
        body = f"<!DOCTYPE html><title>{error.status} {title}</title><h1>{title}</h1><p>{html.escape(detail)}".encode()
    else:
        body = f"{error.status} {title}\n\n{detail}\n".encode()
    response = webob.Response(body, error.status, content_type=str(media_type))
    response.headers["X-Content-Type-Options"] = "nosniff"
    if error.status == HTTPStatus.SERVICE_UNAVAILABLE:
        response.retry_after = RETRY_AFTER_SECONDS
    return response


def _shortened(detail: str) -> str:
    """What is long is the user's own text, quoted in the middle; the cause is at one end."""
    half = _MAX_DETAIL // 2
    return detail if len(detail) <= _MAX_DETAIL else f"{detail[:half]} ... {detail[-half:]}"
