"""Hands heavy requests to background processes, so that they cannot slow the scheduler's requests.

A thread would not do: it would hold the interpreter's lock, could not be stopped, and would keep its memory.
"""

import collections
import contextlib
import logging
import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple
from wsgiref.types import WSGIEnvironment

import webob

from placement.api.http.application import IDENTITY
from placement.api.http.call import Call
from placement.api.http.routing import Heavy
from placement.api.http.validation import read_body
from placement.api.telemetry.observation import REQUEST_ID, ROUTE
from placement.model.errors import ClientLeft, Unavailable
from placement.query import versions

LOG = logging.getLogger(__name__)

CLIENT_SOCKET = "gunicorn.socket"
"""In the WSGI environment: the client's connection. `placement serve` gives it under gunicorn's name."""
PLACES = {Heavy.PLAN: 4, Heavy.REPORT: 12}
"""How many requests of each kind a worker takes at once. One of them runs, and the others wait."""
IDLE_SECONDS = 600
"""A background process that has had no request for so long ends."""

_LONGEST_WAIT_SECONDS = 30
_POLL_SECONDS = 0.1
_FINISH_SECONDS = 1
"""A request whose client has left gets so long to finish, which spares the next one a new process."""
_HANG_UP = getattr(select, "POLLRDHUP", select.POLLHUP)
_PASSED_ON = ("REQUEST_METHOD", "SCRIPT_NAME", "PATH_INFO", "QUERY_STRING", "CONTENT_TYPE", "wsgi.url_scheme")
_HEADERS = ("HTTP_ACCEPT", "HTTP_HOST", "HTTP_OPENSTACK_API_VERSION")


class Request(NamedTuple):
    environ: dict[str, Any]
    body: bytes


class Answer(NamedTuple):
    status: str
    headers: list[tuple[str, str]]
    body: bytes


class Background:
    """A worker's background processes: one for each kind of heavy request, started when it is first needed."""

    def __init__(self, configuration: object) -> None:
        self._lines = {kind: _Line(kind) for kind in Heavy}
        self._processes = {kind: _Process(configuration) for kind in Heavy}

    def __call__(self, kind: Heavy, call: Call) -> webob.Response:
        """Returns the answer to a request that has been authorized."""
        environ = call.request.environ
        passed_on = {name: environ[name] for name in (*_PASSED_ON, *_HEADERS, REQUEST_ID) if name in environ}
        body = read_body(call.request, call.settings.limits) if call.request.method == "POST" else b""
        with self._lines[kind].turn(environ):
            call.database.get_ready()
            watched = {} if environ[ROUTE].outlasts_client else environ
            answer = self._processes[kind].answer(Request(passed_on | {IDENTITY: call.identity}, body), watched)
        # The worker's application adds the microversion's headers to every answer.
        headers = [header for header in answer.headers if versions.HEADER not in header]
        return webob.Response(status=answer.status, headerlist=headers, app_iter=[answer.body])


class _Line:
    """Lets requests run one at a time, in the order of their arrival."""

    def __init__(self, kind: Heavy) -> None:
        self._kind = kind
        self._waiting = collections.deque[object]()
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def turn(self, environ: WSGIEnvironment) -> Iterator[None]:
        own, deadline = object(), time.monotonic() + _LONGEST_WAIT_SECONDS
        with self._changed:
            if len(self._waiting) >= PLACES[self._kind]:
                raise self._busy()
            self._waiting.append(own)
        try:
            with self._changed:
                while not self._changed.wait_for(lambda: self._waiting[0] is own, _POLL_SECONDS):
                    _check_client(environ)
                    if time.monotonic() > deadline:
                        raise self._busy()
            _check_client(environ)
            yield
        finally:
            with self._changed:
                self._waiting.remove(own)
                self._changed.notify_all()

    def _busy(self) -> Unavailable:
        return Unavailable(f"The server is busy with other {self._kind.value}. Ask again later.", "placement.busy")


class _Process:
    """One background process. Only the request whose turn it is uses it."""

    def __init__(self, configuration: object) -> None:
        self._configuration = configuration
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._used_at = 0.0

    def answer(self, request: Request, environ: WSGIEnvironment) -> Answer:
        try:
            connection = self._connection()
            connection.send(request)
            while not connection.poll(_POLL_SECONDS):
                if _has_left(environ) and not connection.poll(_FINISH_SECONDS):
                    self._stop()
                    _check_client(environ)
            answer: Answer = connection.recv()
        except (OSError, EOFError) as error:
            LOG.error("The background process failed with the status %s: %r", self._stop(), error)
            raise Unavailable(
                "The process that worked on this request has ended. It may have needed more memory than "
                "[api] max_background_memory_mb allows. If the server's log confirms that, raise that option."
            ) from None
        self._used_at = time.monotonic()
        return answer

    def _connection(self) -> Connection:
        is_about_to_end = time.monotonic() - self._used_at > 0.9 * IDLE_SECONDS
        if self._running is None or is_about_to_end or self._running[0].poll() is not None:
            self._stop()
            self._running = _spawn()
            self._running[1].send(self._configuration)
        return self._running[1]

    def _stop(self) -> int | None:
        if self._running is None:
            return None
        (process, connection), self._running = self._running, None
        process.kill()
        connection.close()
        process.communicate()
        return process.returncode


def _spawn() -> tuple[subprocess.Popen[bytes], Connection]:
    # Under uWSGI and mod_wsgi, sys.executable is not Python.
    python = Path(sys.exec_prefix, "bin", "python{}.{}".format(*sys.version_info))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PROMETHEUS_MULTIPROC_DIR", None)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [str(python), "-P", "-m", "placement.wsgi.background_process", str(theirs.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[theirs.fileno()], env=environment)
        return process, Connection(ours.detach())


def _check_client(environ: WSGIEnvironment) -> None:
    if _has_left(environ):
        raise ClientLeft("The client closed its connection before the answer was ready.")


def _has_left(environ: WSGIEnvironment) -> bool:
    if (client := environ.get(CLIENT_SOCKET)) is None:
        return False
    if (descriptor := client.fileno()) < 0:
        return True
    watch = select.poll()
    watch.register(descriptor, _HANG_UP)
    return bool(watch.poll(0))
