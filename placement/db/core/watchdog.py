"""A timeout for drivers that have none: a thread shuts the socket of a call that has waited too long."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")

_TICK_SECONDS = 0.25
_IDLE_TICKS = 240


class Watchdog:
    def __init__(self, seconds: float) -> None:
        """With 0 it never interferes."""
        self._seconds = seconds
        self._waiting: dict[object, tuple[float, int]] = {}
        self._lock = threading.Lock()
        self._watching_in: int | None = None
        """The process that has the thread, which a fork does not inherit."""

    def call(self, connection: Any, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
        if not self._seconds or connection.closed:
            return function(*args, **kwargs)
        key = object()
        with self._lock:
            self._waiting[key] = time.monotonic() + self._seconds, connection.fileno()
            if self._watching_in != os.getpid():
                self._watching_in = os.getpid()
                threading.Thread(target=self._watch, name="placement-watchdog", daemon=True).start()
        try:
            return function(*args, **kwargs)
        finally:
            with self._lock:
                del self._waiting[key]

    def _watch(self) -> None:
        """Ends when it has long seen no call, so that a closed database leaves no thread behind."""
        idle = 0
        while True:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                for deadline, descriptor in self._waiting.values():
                    if time.monotonic() > deadline:
                        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as link:
                            link.shutdown(socket.SHUT_RDWR)
                idle = 0 if self._waiting else idle + 1
                if idle > _IDLE_TICKS:
                    self._watching_in = None
                    return
