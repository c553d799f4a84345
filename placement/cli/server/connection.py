"""A client's connection to `placement serve`: waitress's, held to the API's limits and its format for errors."""

import contextlib
import logging
import re
import socket
import time
from wsgiref.types import WSGIEnvironment

import webob
from waitress import channel, parser, task, utilities

from placement.api.http import faults, validation
from placement.api.telemetry.observation import new_request_id
from placement.config import Limits
from placement.model.errors import Invalid, PastLimit, PlacementError
from placement.wsgi.background import CLIENT_SOCKET
from placement.wsgi.traffic import QUEUED_SECONDS

LOG = logging.getLogger(__name__)

HEADER_BYTES = 64 * 2**10
_STALLED_SECONDS = 60
_LINGER_SECONDS = 10
_MAX_PIPELINED = 8
_REQUEST_LINE = re.compile(rb"[^ ]++ [^ ]++ HTTP/\d\.\d")
_UNFIT_FOR_HEADERS = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|(?:[ \t]|\r\n(?=[ \t])){64}")


class _RequestParser(parser.HTTPRequestParser):  # type: ignore[misc]
    """Refuses first what waitress would take minutes to refuse: its patterns backtrack, and it keeps partial lines."""

    def parse_header(self, header_plus: bytes) -> None:
        line, _, headers = header_plus.partition(b"\r\n")
        if not _REQUEST_LINE.fullmatch(line.rstrip()):
            raise parser.ParsingError("the request line is not METHOD TARGET HTTP/1.1. Write a space in a URL as %20.")
        if len(headers) > HEADER_BYTES:
            raise parser.ParsingError(f"the headers are longer than {HEADER_BYTES} bytes.")
        if _UNFIT_FOR_HEADERS.search(headers):
            raise parser.ParsingError("a header has a control character, or a long run of blanks.")
        try:
            super().parse_header(header_plus)
        except ValueError:
            raise parser.ParsingError("its target or its Content-Length cannot be read.") from None

    def received(self, data: bytes) -> int:
        consumed: int = super().received(data)
        if self.chunked and len(self.body_rcv.control_line) + len(self.body_rcv.trailer) > HEADER_BYTES:
            self.error, self.completed = utilities.BadRequest("a chunk's size or the trailer does not end."), True
        if self.completed:
            self.expect_continue = False  # or waitress would go on waiting for a body
        return consumed


class _Refusal(task.ErrorTask):  # type: ignore[misc]
    """What waitress refuses before the application sees it, in the API's format."""

    def execute(self) -> None:
        error, request_id = self._error(), new_request_id()
        response = faults.render(webob.Request.blank("/"), error, request_id, with_code=True)
        LOG.info("%s %s %d %a", request_id, self.channel.addr[0], error.status, error.detail[:200])
        self.status, self.content_length = response.status, len(response.body)
        self.response_headers += [*response.headerlist, ("X-OpenStack-Request-ID", request_id)]
        self.set_close_on_finish()
        self.write(response.body)
        self.close_on_finish = False
        self.channel.linger()

    def _error(self) -> PlacementError:
        limits: Limits = self.channel.server.limits
        match self.request.error:
            case utilities.RequestEntityTooLarge():
                return validation.body_too_large(limits)
            case utilities.RequestHeaderFieldsTooLarge():
                return PastLimit(
                    f"The query string is longer than {limits.max_query_bytes} bytes (max_query_bytes), "
                    f"or the path and headers are longer than {HEADER_BYTES}."
                )
            case utilities.InternalServerError():
                return PlacementError("The server failed. Its log has the cause.")
        return Invalid(f"The request is not valid HTTP: {self.request.error.body}")


class _Task(task.WSGITask):  # type: ignore[misc]
    def get_environment(self) -> WSGIEnvironment:
        environ: WSGIEnvironment = super().get_environment()
        environ[CLIENT_SOCKET], environ[QUEUED_SECONDS] = self.channel.socket, time.monotonic() - self.request.queued_at
        return environ

    def set_close_on_finish(self) -> None:
        """Waitress would close after any answer without a length, which every granted claim is."""
        if self.has_body or self.version != "1.1" or self.request.headers.get("CONNECTION", "").lower() == "close":
            super().set_close_on_finish()


class Connection(channel.HTTPChannel):  # type: ignore[misc]
    parser_class, task_class, error_task_class = _RequestParser, _Task, _Refusal
    _lingers_until: float | None = None

    def linger(self) -> None:
        """Most clients send a whole request before they read, and would see a broken pipe in place of the refusal."""
        self._lingers_until = time.monotonic() + _LINGER_SECONDS
        with self.requests_lock:
            del self.requests[1:]  # what followed the refused part is no request
            self.request = None
        if not self.total_outbufs_len:
            with contextlib.suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)

    def received(self, data: bytes) -> bool:
        taken = self._lingers_until is None and super().received(data)
        # Answers are kept until they are read, so a client may not ask for any number at once.
        for request in self.requests[_MAX_PIPELINED if self.server.accepting else 0 :]:
            request.headers["CONNECTION"] = "close"
        return bool(taken)

    def writable(self) -> bool:
        # While a thread writes to the socket itself, the loop would only spin and take the interpreter from it.
        if self.requests and not self.will_close:
            return False
        return bool(super().writable())

    @property
    def in_flight(self) -> bool:
        """Whether a request has come as far as its body, and its answer has not yet gone."""
        return bool(self.requests or self.total_outbufs_len or (self.request and self.request.headers_finished))

    @property
    def overdue(self) -> bool:
        if self._lingers_until is not None:
            return time.monotonic() > self._lingers_until
        stalled = not self.requests and (self.request or self.total_outbufs_len)
        return bool(stalled) and time.time() - self.last_activity > _STALLED_SECONDS
