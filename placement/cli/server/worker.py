"""A worker of `placement serve`: gunicorn keeps the process alive, and waitress speaks HTTP in it.

Waitress reads a whole request before a thread sees it, and sends the answer after the thread has gone on, so a slow
client holds a connection and nothing else.
"""

import heapq
import logging
import os
import resource
import sys
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import gunicorn.workers.base
from waitress import server, task, wasyncore

from placement.api.http.routing import Route, Router
from placement.api.routes import ROUTES
from placement.cli.server.connection import HEADER_BYTES, Connection
from placement.config import Limits
from placement.wsgi.background import PLACES

_IDLE_SECONDS = 650
"""Longer than common proxies keep an unused connection, so that it is they who close it."""
_MAX_CONNECTIONS = 10_000
_THREADS = {"usual": 4, "urgent": 4, "heavy": sum(PLACES.values()) + 1}
"""Heavy requests only wait in theirs. The one more refuses those that find no place."""
_MOMENT_SECONDS = 0.5


class _Threads:
    """Gives each request to the threads for its kind of route, so that no kind waits for another."""

    def __init__(self, prefix: str) -> None:
        self._prefix, self._router = prefix.rstrip("/"), Router(one for one in ROUTES if one.urgent or one.heavy)
        self._pools = {kind: task.ThreadedTaskDispatcher() for kind in _THREADS}
        for kind, count in _THREADS.items():
            self._pools[kind].set_thread_count(count)

    def add_task(self, connection: Connection) -> None:
        request = connection.requests[0]
        request.queued_at = time.monotonic()
        route = None if request.error else self._route(request.command, request.path)
        self._pools["usual" if route is None else "heavy" if route.heavy else "urgent"].add_task(connection)

    def _route(self, method: str, path: str) -> Route | None:
        return self._router.match(path.removeprefix(self._prefix))[0].get(method)


class Worker(gunicorn.workers.base.Worker):  # type: ignore[misc]
    def run(self) -> None:
        self._sockets: dict[int, Any] = {}
        self._http = http = self._listen(self.app.limits)
        while self.alive and self.ppid == os.getppid():
            self._serve_a_moment()
        self.wsgi.traffic.is_closing = True
        wasyncore.dispatcher.close(http)  # only the listener
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while http.active_channels and time.monotonic() < deadline:
            self._serve_a_moment()
            for connection in [one for one in http.active_channels.values() if not one.in_flight]:
                connection.handle_close()

    def _listen(self, limits: Limits) -> Any:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        files = min(4 * _MAX_CONNECTIONS, sys.maxsize if most_files == resource.RLIM_INFINITY else most_files)
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, most_files))
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits
        prefix = os.environ.get("SCRIPT_NAME", "")  # as under gunicorn's own workers
        http = server.create_server(
            self._application,
            self._sockets,
            sockets=[listener.sock for listener in self.sockets],
            threads=0,
            ident="",
            backlog=self.cfg.backlog,
            # A connection can hold two temporary files beside its socket.
            connection_limit=files // 4,
            channel_timeout=_IDLE_SECONDS,
            max_request_header_size=limits.max_query_bytes + HEADER_BYTES,
            max_request_body_size=limits.max_body_bytes + 1,
            recv_bytes=64 * 2**10,
            # A thread never waits for a client: what that has not taken goes to a temporary file.
            outbuf_high_watermark=sys.maxsize,
            outbuf_overflow=4 * 2**20,
            log_socket_errors=False,
            url_prefix=prefix,
            clear_untrusted_proxy_headers=False,  # oslo.middleware reads them, if told to
        )
        http.channel_class, http.limits, http.task_dispatcher = Connection, limits, _Threads(prefix)
        return http

    def _application(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Believes a trusted proxy that says it ended TLS, as gunicorn's own workers do."""
        scheme = environ.get("HTTP_X_FORWARDED_PROTO", "").partition(",")[0].strip()
        if scheme == "https" and {"*", environ["REMOTE_ADDR"]} & set(self.cfg.forwarded_allow_ips):
            environ["wsgi.url_scheme"] = scheme
        body: Iterable[bytes] = self.wsgi(environ, start_response)
        return body

    def _serve_a_moment(self) -> None:
        connections, most = self._http.active_channels, self._http.adj.connection_limit
        until = time.monotonic() + _MOMENT_SECONDS
        while (left := until - time.monotonic()) > 0:
            wasyncore.loop(left, use_poll=True, map=self._sockets, count=1)
            if len(self._sockets) >= most:
                # Those that have been silent longest make way, so that no number of them shuts others out.
                waiting = (one for one in connections.values() if not one.requests)
                for connection in heapq.nsmallest(most // 20 + 1, waiting, key=lambda one: one.last_activity):
                    connection.handle_close()
        self.notify()
        for connection in [one for one in connections.values() if one.overdue]:
            connection.handle_close()
