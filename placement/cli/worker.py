"""A worker of `placement serve`: gunicorn keeps the process alive, and waitress speaks HTTP in it.

Waitress reads a whole request before a thread sees it, and sends the answer after the thread has gone on, so a slow
client holds a connection and nothing else.
"""

import contextlib
import logging
import os
import resource
import socket
import sys
import time
import uuid
from typing import Any

import gunicorn.workers.base
import webob
from waitress import channel, server, task, utilities, wasyncore

from placement.api import faults
from placement.config import Limits
from placement.model.errors import Invalid, PastLimit, PlacementError, TooLarge

LOG = logging.getLogger(__name__)

IDLE_SECONDS = 650
"""Longer than common proxies keep an unused connection, so that it is they who close it."""
_STALLED_SECONDS = 60
_LINGER_SECONDS = 10
_HEADER_BYTES = 64 * 2**10
_MAX_CONNECTIONS = 10_000
_MAX_PIPELINED = 8
_THREADS = 4


class _Refusal(task.ErrorTask):  # type: ignore[misc]
    """What waitress refuses before the application sees it, in the API's format."""

    def execute(self) -> None:
        error, request_id = self._error(), f"req-{uuid.uuid4()}"
        LOG.info("%s %s %d %a", request_id, self.channel.addr[0], error.status, error.detail)
        response = faults.render(webob.Request.blank("/"), error, request_id, with_code=True)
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
                return TooLarge(f"The request body is larger than {limits.max_body_bytes} bytes (max_body_bytes).")
            case utilities.RequestHeaderFieldsTooLarge():
                return PastLimit(
                    f"The query string is longer than {limits.max_query_bytes} bytes (max_query_bytes), "
                    f"or the path and headers are longer than {_HEADER_BYTES}."
                )
            case utilities.InternalServerError():
                return PlacementError("The server failed. Its log has the cause.")
        return Invalid(f"The request is not valid HTTP: {self.request.error.body}")


class _Answer(task.WSGITask):  # type: ignore[misc]
    def set_close_on_finish(self) -> None:
        """Waitress would close after any answer without a length, which every granted claim is."""
        if self.has_body or self.version != "1.1" or self.request.headers.get("CONNECTION", "").lower() == "close":
            super().set_close_on_finish()


class _Connection(channel.HTTPChannel):  # type: ignore[misc]
    task_class, error_task_class = _Answer, _Refusal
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
        for request in self.requests[_MAX_PIPELINED:]:
            request.headers["CONNECTION"] = "close"
        return bool(taken)

    def writable(self) -> bool:
        # While a thread writes to the socket itself, the loop would only spin and take the interpreter from it.
        if self.requests and not self.will_close:
            return False
        return bool(super().writable())

    @property
    def busy(self) -> bool:
        return bool(self.requests or self.request or self.total_outbufs_len)

    @property
    def overdue(self) -> bool:
        if self._lingers_until is not None:
            return time.monotonic() > self._lingers_until
        return not self.requests and self.busy and time.time() - self.last_activity > _STALLED_SECONDS


class Worker(gunicorn.workers.base.Worker):  # type: ignore[misc]
    def run(self) -> None:
        self._sockets: dict[int, Any] = {}
        self._http = http = self._listen(self.app.limits)
        while self.alive and self.ppid == os.getppid():
            self._serve_a_moment()
        http.accepting = False
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while any(one.busy for one in http.active_channels.values()) and time.monotonic() < deadline:
            self._serve_a_moment()

    def _listen(self, limits: Limits) -> Any:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        files = min(4 * _MAX_CONNECTIONS, sys.maxsize if most_files == resource.RLIM_INFINITY else most_files)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most_files))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
        http = server.create_server(
            self.wsgi,
            self._sockets,
            sockets=[listener.sock for listener in self.sockets],
            threads=_THREADS,
            ident="",
            backlog=self.cfg.backlog,
            # A connection can hold two temporary files beside its socket.
            connection_limit=files // 4,
            channel_timeout=IDLE_SECONDS,
            max_request_header_size=limits.max_query_bytes + _HEADER_BYTES,
            max_request_body_size=limits.max_body_bytes + 1,
            recv_bytes=64 * 2**10,
            # A thread never waits for a client: what that has not taken goes to a temporary file.
            outbuf_high_watermark=sys.maxsize,
            outbuf_overflow=4 * 2**20,
            log_socket_errors=False,
            # As under gunicorn's own workers. oslo.middleware reads the other proxy headers, if told to.
            url_prefix=os.environ.get("SCRIPT_NAME", ""),
            trusted_proxy="127.0.0.1",
            trusted_proxy_headers={"x-forwarded-proto"},
            clear_untrusted_proxy_headers=False,
        )
        http.channel_class, http.limits = _Connection, limits
        return http

    def _serve_a_moment(self) -> None:
        until = time.monotonic() + 0.5
        while (left := until - time.monotonic()) > 0:
            wasyncore.loop(left, use_poll=True, map=self._sockets, count=1)
        self.notify()
        for connection in [one for one in self._http.active_channels.values() if one.overdue]:
            connection.handle_close()
