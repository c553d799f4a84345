"""The program of a background process. It answers the heavy requests that its worker sends, one at a time."""

import contextlib
import io
import os
import resource
import signal
import sys
import threading
from multiprocessing.connection import Connection
from wsgiref.types import WSGIApplication

import webob

from placement import config
from placement.wsgi import wiring
from placement.wsgi.background import IDLE_SECONDS, Answer, Request

_NICENESS = 5


def main(connection: Connection) -> None:
    # A worker that is told to stop first finishes its requests.
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    os.nice(_NICENESS)
    conf = config.from_copy(connection.recv())
    config.set_up_logging(conf)
    application = wiring.build_background(conf)
    _limit_memory(conf.api.max_background_memory_mb * 2**20)
    with contextlib.suppress(EOFError, ConnectionError):
        while connection.poll(IDLE_SECONDS):
            connection.send(_answer(application, connection.recv()))


def _answer(application: WSGIApplication, request: Request) -> Answer:
    environ = request.environ | {"wsgi.input": io.BytesIO(request.body), "CONTENT_LENGTH": str(len(request.body))}
    response = webob.Request(environ).get_response(application)
    return Answer(response.status, response.headerlist, response.body)


def _limit_memory(most_bytes: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes if hard < 0 else min(most_bytes, hard), hard))


def _end_with_the_worker() -> None:
    """The worker holds the other end of standard input, and writes nothing to it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
