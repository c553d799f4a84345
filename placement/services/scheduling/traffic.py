"""Tells whether this worker could serve a renewal now, and which renewals it has received and not served."""

import threading
import time
import weakref
from typing import NamedTuple

_SLOW_SECONDS = 0.5
_BACKLOG_SECONDS = 1.5
_MAX_FAILED = 100_000


class _Request(NamedTuple):
    arrived_at: float
    renews: str | None


class Traffic:
    """The requests that a worker is serving, one for each of its threads."""

    def __init__(self) -> None:
        self.is_closing = False
        """Whether the worker has stopped taking requests."""
        self._lock = threading.Lock()
        self._by_thread = weakref.WeakKeyDictionary[threading.Thread, _Request | None]()
        self._failed: set[str] = set()
        self._backlog_until = 0.0

    def begin(self, renews: str | None, queued_seconds: float = 0) -> None:
        """Notes that this thread has taken a request. `renews` is the UUID of the claim that it would renew."""
        now = time.monotonic()
        with self._lock:
            self._by_thread[threading.current_thread()] = _Request(now - queued_seconds, renews)
            if renews and queued_seconds > _SLOW_SECONDS:
                self._backlog_until = now + _BACKLOG_SECONDS

    def end(self, failed: bool) -> None:
        """Notes that this thread has answered. `failed` means through the service's fault."""
        thread = threading.current_thread()
        with self._lock:
            request, self._by_thread[thread] = self._by_thread.get(thread), None
            if failed and request and request.renews and len(self._failed) < _MAX_FAILED:
                self._failed.add(request.renews)

    def can_serve_renewals(self) -> bool:
        """Returns false while renewals may be waiting unseen: all threads are long busy, or renewals queue up."""
        now = time.monotonic()
        with self._lock:
            blocked = [bool(one and now - one.arrived_at > _SLOW_SECONDS) for one in self._by_thread.values()]
        return not (self.is_closing or now < self._backlog_until or (blocked and all(blocked)))

    def unserved_renewals(self) -> set[str]:
        """Returns the claims whose renewals are slow to be served, or have failed and are not yet made up for."""
        slow = time.monotonic() - _SLOW_SECONDS
        with self._lock:
            waiting = [one.renews for one in self._by_thread.values() if one and one.arrived_at < slow]
            return self._failed.union(filter(None, waiting))

    def made_up_for(self, claims: set[str]) -> None:
        with self._lock:
            self._failed -= claims
