"""Gives each request its id, and reports on it once its answer has been sent."""

import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

# Keys of the WSGI environment.
REQUEST_ID = "placement.request_id"
ROUTE = "placement.route"
FAILURES = "placement.failures"
"""A list of the classes of the errors that were answered. Only a batch has more than one."""
SHORTFALL = "placement.shortfall"
"""For a candidates answer: what truncated it, or `EMPTY`."""
EMPTY = "empty"
AFTERWARDS = "placement.afterwards"
"""A list of work that the client need not wait for."""

_CALLERS_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


class Exchange(NamedTuple):
    environ: WSGIEnvironment
    status: int
    size: int
    seconds: float


Observer = Callable[[Exchange], None]


def new_request_id() -> str:
    return f"req-{uuid.uuid4()}"


def callers_request_id(environ: WSGIEnvironment) -> str | None:
    """Returns the id that the caller gave its request, if it is plain enough for a log."""
    given: str = environ.get("HTTP_X_OPENSTACK_REQUEST_ID", "")
    return given if _CALLERS_ID.fullmatch(given) else None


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
        environ[REQUEST_ID] = new_request_id()
        try:
            answer.body = application(environ, answer.start)
        except Exception:
            answer.close()
            raise
        return answer

    return observe
