"""Gives each request its id, and reports on it once its answer has been sent."""

import logging
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

LOG = logging.getLogger("placement.requests")

REQUEST_ID = "placement.request_id"
ROUTE = "placement.route"
"""Keys of the WSGI environment."""

_CALLERS_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class Exchange(NamedTuple):
    environ: WSGIEnvironment
    status: int
    size: int
    seconds: float


Observer = Callable[[Exchange], None]


def log_request(exchange: Exchange) -> None:
    """One line, with the caller's request id beside ours. It holds no other header, so no token."""
    environ = exchange.environ
    callers_id = environ.get("HTTP_X_OPENSTACK_REQUEST_ID", "")
    url = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    if query := environ.get("QUERY_STRING"):
        url += f"?{query}"
    LOG.info(
        '%s %s %s "%s %s" %d %d bytes %.1f ms',
        environ[REQUEST_ID],
        callers_id if _CALLERS_ID.fullmatch(callers_id) else "-",
        environ.get("REMOTE_ADDR") or "-",
        environ["REQUEST_METHOD"],
        quote(url, safe="/?&=:,!%+", encoding="latin-1", errors="replace"),
        exchange.status,
        exchange.size,
        exchange.seconds * 1000,
    )


def observed(application: WSGIApplication, observers: Sequence[Observer]) -> WSGIApplication:
    def observe(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.perf_counter()
        request_id = environ[REQUEST_ID] = f"req-{uuid.uuid4()}"
        statuses = [500]

        def start(status: str, headers: list[tuple[str, str]], *exc_info: Any) -> Callable[[bytes], object]:
            statuses.append(int(status[:3]))
            return start_response(status, [*headers, ("X-OpenStack-Request-ID", request_id)], *exc_info)

        def send(body: Iterable[bytes]) -> Iterator[bytes]:
            size = 0
            try:
                for chunk in body:
                    size += len(chunk)
                    yield chunk
            finally:
                if hasattr(body, "close"):
                    body.close()
                for observer in observers:
                    observer(Exchange(environ, statuses[-1], size, time.perf_counter() - started))

        return send(application(environ, start))

    return observe
