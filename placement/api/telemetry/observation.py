"""Gives each request its id, and reports on it once its answer has been sent."""

import contextlib
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

LOG = logging.getLogger("placement.requests")

# Keys of the WSGI environment.
REQUEST_ID = "placement.request_id"
ROUTE = "placement.route"
FAILURE = "placement.failure"
"""The class of the error that was answered."""
SHORTFALL = "placement.shortfall"
"""For a candidates answer: what truncated it, or `EMPTY`."""
EMPTY = "empty"
AFTERWARDS = "placement.afterwards"
"""Work that the client need not wait for."""

_MAX_LOGGED_URL = 32 * 2**10
_MAX_DISCARDED_MIB = 128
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
        _escaped(environ.get("REMOTE_ADDR") or "-"),  # a proxy header can set it
        environ["REQUEST_METHOD"],
        _escaped(url[:_MAX_LOGGED_URL]),
        exchange.status,
        exchange.size,
        exchange.seconds * 1000,
    )


def discard_refused_body(exchange: Exchange) -> None:
    """Most clients send a whole body before they read, and would see a broken pipe in place of the 413."""
    environ = exchange.environ
    if exchange.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and environ.get("wsgi.input_terminated"):
        with contextlib.suppress(OSError):
            for _ in range(_MAX_DISCARDED_MIB):
                if not environ["wsgi.input"].read(2**20):
                    break


def work_afterwards(exchange: Exchange) -> None:
    if work := exchange.environ.get(AFTERWARDS):
        work()


def _escaped(text: str) -> str:
    return quote(text, safe="/?&=:,!%+[]", encoding="latin-1", errors="replace")


class _Outgoing:
    """A response on its way. The server closes it once the last byte has gone, also when there is no body."""

    def __init__(self, environ: WSGIEnvironment, start_response: StartResponse, observers: Sequence[Observer]) -> None:
        self._started = time.perf_counter()
        self._environ, self._start_response, self._observers = environ, start_response, observers
        self._status, self._size = 500, 0
        self.body: Iterable[bytes] = ()

    def start(self, status: str, headers: list[tuple[str, str]], *exc_info: Any) -> Callable[[bytes], object]:
        self._status = int(status[:3])
        identified = [*headers, ("X-OpenStack-Request-ID", self._environ[REQUEST_ID])]
        return self._start_response(status, identified, *exc_info)

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self.body:
            self._size += len(chunk)
            yield chunk

    def close(self) -> None:
        if hasattr(self.body, "close"):
            self.body.close()
        exchange = Exchange(self._environ, self._status, self._size, time.perf_counter() - self._started)
        for observer in self._observers:
            observer(exchange)


def observed(application: WSGIApplication, observers: Sequence[Observer]) -> WSGIApplication:
    def observe(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        answer = _Outgoing(environ, start_response, observers)
        environ[REQUEST_ID] = f"req-{uuid.uuid4()}"
        try:
            answer.body = application(environ, answer.start)
        except Exception:
            answer.close()
            raise
        return answer

    return observe
