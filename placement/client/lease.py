"""Keeps a claim alive from a thread, and knows when it could not."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator

from placement.client.documents import Claim
from placement.client.errors import ClientError, LeaseLost, NotFound

LOG = logging.getLogger(__package__)

# Parts of the ttl. After a renewal that hangs there is still time for another.
_RENEW_AFTER = 1 / 3
_ANSWER_WITHIN = 1 / 3
_RETRY_AFTER = 1 / 10

_NO_ANSWER = "no answer came"
_GONE = "it expired or was released, or another holder took it over"

Renew = Callable[[float], Claim]
"""Tries once, for at most so many seconds."""


class Lease:
    """A claim that is being renewed. `Client.lease` makes it, and any thread may look at it.

    Its time is counted on this machine from before each request was sent, so it never ends later here than on the
    server, whatever the two clocks show. Renewals go on past that time: after an outage the server still has the claim.
    """

    def __init__(self, claim: Claim, ttl: int, asked_at: float) -> None:
        self.claim = claim
        """As the last renewal gave it."""
        self._ttl = ttl
        self._deadline = asked_at + ttl
        self._is_gone = False
        self._changed = threading.Condition()
        self._last_failure = _NO_ANSWER
        self._loss: str | None = None
        self._ended = False

    @property
    def lost(self) -> bool:
        """Once true it stays true. It turns true on time even while a renewal hangs."""
        with self._changed:
            if time.monotonic() >= self._deadline:
                self._lose(f"it was not renewed in time: {self._last_failure}")
            return self._loss is not None

    def check(self) -> None:
        """Raises `LeaseLost` if the lease is lost."""
        if self.lost:
            raise LeaseLost(f"The lease of {self.claim['consumer_uuid']} is lost, since {self._loss}.")

    def wait(self, timeout: float | None = None) -> bool:
        """Sleeps until the lease is lost, its block ends, or `timeout` seconds pass. Returns `lost`."""
        until = float("inf") if timeout is None else time.monotonic() + timeout
        with self._changed:
            while not (self.lost or self._ended) and (now := time.monotonic()) < until:
                self._changed.wait(min(until, self._deadline) - now)
            return self.lost

    def _keep(self, renew: Renew) -> None:
        interval = self._ttl * _RENEW_AFTER
        pause = self._deadline - self._ttl + interval - time.monotonic()
        while not (self._is_gone or self._sleep(pause)):
            asked_at = time.monotonic()
            try:
                self._extend(renew(self._ttl * _ANSWER_WITHIN), asked_at)
                pause = asked_at + interval - time.monotonic()
            except NotFound:
                self._is_gone = True
                self._lose(_GONE)
            except ClientError as error:
                LOG.warning("Could not renew the lease of %s: %s", self.claim["consumer_uuid"], error)
                self._last_failure = str(error).rstrip(".")
                pause = self._ttl * _RETRY_AFTER

    def _sleep(self, seconds: float) -> bool:
        """Returns whether the block has ended."""
        with self._changed:
            return self._changed.wait_for(lambda: self._ended, seconds)

    def _extend(self, claim: Claim, asked_at: float) -> None:
        """A renewal proves that the claim was held all along. Only a loss that has been reported stands."""
        with self._changed:
            self.claim, self._deadline, self._last_failure = claim, asked_at + self._ttl, _NO_ANSWER

    def _lose(self, cause: str) -> None:
        with self._changed:
            if not (self._loss or self._ended):
                self._loss = cause
                self._changed.notify_all()

    def _end(self, release: Callable[[], None]) -> None:
        with self._changed:
            is_in_doubt = self._is_gone or time.monotonic() >= self._deadline
            was_lost = self.lost
            self._ended = True
            self._changed.notify_all()
        if is_in_doubt:
            return  # its UUID may be another's by now
        try:
            release()
        except NotFound:
            if not was_lost:
                self._loss = _GONE
        except ClientError as error:
            LOG.warning("Could not release %s, which is left to expire: %s", self.claim["consumer_uuid"], error)


@contextlib.contextmanager
def held(lease: Lease, renew: Renew, release: Callable[[], None]) -> Iterator[Lease]:
    """Renews during the block and releases after it. An error of the block's own goes before `LeaseLost`."""
    try:
        # Never joined: a renewal that is still on its way cannot bring back a released claim.
        threading.Thread(target=lease._keep, args=(renew,), name="placement-lease", daemon=True).start()
        yield lease
    finally:
        lease._end(release)
    lease.check()
