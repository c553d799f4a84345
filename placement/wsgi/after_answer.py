"""What a worker still has to do for a request once its answer has been sent."""

import contextlib
from http import HTTPStatus

from placement.api.telemetry.observation import AFTERWARDS, Exchange

_MAX_DISCARDED_MIB = 128


def discard_refused_body(exchange: Exchange) -> None:
    """Most clients send a whole body before they read, and would see a broken pipe in place of the 413."""
    environ = exchange.environ
    if exchange.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE and environ.get("wsgi.input_terminated"):
        with contextlib.suppress(OSError):
            for _ in range(_MAX_DISCARDED_MIB):
                if not environ["wsgi.input"].read(2**20):
                    break


def work_afterwards(exchange: Exchange) -> None:
    for work in exchange.environ.get(AFTERWARDS, ()):
        work()
