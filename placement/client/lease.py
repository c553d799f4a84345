"""Keeps a claim or a cluster alive from a thread, and knows when it could not."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import cast

from placement.client.documents import Claim, Cluster
from placement.client.errors import ClientError, LeaseLost, NotFound, Preempted
from placement.client.tenure import GONE, Tenure, Work

LOG = logging.getLogger(__package__)

# Parts of the ttl. After a renewal that hangs there is still time for another.
_RENEW_AFTER = 1 / 3
_ANSWER_WITHIN = 1 / 3
_RETRY_AFTER = 1 / 10
_WATCH_SECONDS = 2
"""Preemptible work is looked at so often between renewals, so that its holder has nearly all of the grace."""

_NO_ANSWER = "no answer came"


class Lease:
    """A claim or a cluster that is being renewed. `Client.lease` makes it, and any thread may look at it.

    Its time is counted on this machine from before each request was sent, so it never ends later here than on the
    server, whatever the two clocks show. Renewals go on past that time: after an outage the server still has the claim.
    """

    def __init__(self, tenure: Tenure, work: Work, asked_at: float, is_new: bool = False) -> None:
        """`work` answers a request that was sent at `asked_at`, and that renewed it or else made it."""
        self._tenure, self._ttl = tenure, tenure.ttl
        self._is_gone = self._ended = False
        self._is_last: bool = False
        """Whether no renewal can move the deadline."""
        self._changed = threading.Condition()
        self._loss: str | None = None
        # The server's clock less ours. This machine's date stands in until an answer tells the server's time.
        self._offset = datetime.now(UTC).timestamp() - time.monotonic()
        if is_new and (started_at := work.get("started_at")):
            self._offset = _seconds(started_at) - asked_at
        self._take(work, asked_at)

    @property
    def claim(self) -> Claim:
        """The claim, as the server last showed it."""
        if "node_groups" in self._work:
            raise AttributeError("This lease holds a cluster, and no claim.")
        return self._work

    @property
    def cluster(self) -> Cluster:
        """The cluster, as the server last showed it."""
        if "node_groups" not in self._work:
            raise AttributeError("This lease holds a claim, and no cluster.")
        return cast(Cluster, self._work)

    @property
    def preempted(self) -> bool:
        """Whether other work has preempted it. It is then `lost`, but keeps its room for `seconds_left`."""
        return self._work.get("state") == "preempted"

    @property
    def seconds_left(self) -> float:
        """How long the room stays the holder's: until its lease, its duration or its grace ends."""
        return 0 if self._is_gone else max(0, self._deadline - time.monotonic())

    @property
    def lost(self) -> bool:
        """Once true it stays true. It turns true on time even while a renewal hangs."""
        with self._changed:
            if time.monotonic() >= self._deadline:
                self._lose(
                    "its duration is over" if self._is_last else f"it was not renewed in time: {self._last_failure}"
                )
            return self._loss is not None

    def check(self) -> None:
        """Raises `LeaseLost` if the lease is lost. After a preemption, that error is a `Preempted`."""
        if self.lost:
            kind = Preempted if self.preempted else LeaseLost
            raise kind(f"The lease of {self._tenure.name} is lost, since {self._loss}.")

    def wait(self, timeout: float | None = None) -> bool:
        """Sleeps until the lease is lost, its block ends, or `timeout` seconds pass. Returns `lost`."""
        until = math.inf if timeout is None else time.monotonic() + timeout
        with self._changed:
            while not (self.lost or self._ended) and (now := time.monotonic()) < until:
                self._changed.wait(min(until, self._deadline) - now)
            return self.lost

    def _keep(self, renewed_at: float) -> None:
        ttl, tenure = self._ttl, self._tenure
        watch = _WATCH_SECONDS if self._work.get("preemptible") else math.inf
        renew_at = renewed_at + ttl * _RENEW_AFTER
        while not (self._is_gone or self._sleep(min(pause := renew_at - time.monotonic(), watch))):
            asked_at, is_renewal = time.monotonic(), pause <= watch
            try:
                work = (tenure.renew if is_renewal else tenure.look)(ttl * _ANSWER_WITHIN)
            except NotFound:
                self._lose("its duration is over" if self._is_last and not self.seconds_left else GONE)
                self._is_gone = True
            except ClientError as error:
                if is_renewal:
                    LOG.warning("Could not renew the lease of %s: %s", tenure.name, error)
                    self._last_failure, renew_at = str(error).rstrip("."), time.monotonic() + ttl * _RETRY_AFTER
            else:
                if is_renewal or work["state"] == "preempted":
                    self._take(work, asked_at)
                    renew_at = asked_at + ttl * _RENEW_AFTER

    def _sleep(self, seconds: float) -> bool:
        """Returns whether the block has ended."""
        with self._changed:
            return self._changed.wait_for(lambda: self._ended, seconds)

    def _take(self, work: Work, asked_at: float) -> None:
        """Takes in a renewal, which proves that the room was held all along. Only a loss that was reported stands."""
        with self._changed:
            self._work, self._last_failure = work, _NO_ANSWER
            expiry, started_at, duration = _seconds(work["expires_at"]), work.get("started_at"), work.get("duration")
            ends_with_duration = bool(duration and expiry >= _seconds(started_at) + duration - 0.001)
            self._is_last = self.preempted or ends_with_duration
            if not self._is_last:
                self._offset = expiry - self._ttl - asked_at
            self._deadline = expiry - self._offset if self._is_last else asked_at + self._ttl
            if self.preempted:
                self._lose("it was preempted")

    def _lose(self, cause: str) -> None:
        with self._changed:
            if not (self._loss or self._ended):
                self._loss = cause
                self._changed.notify_all()

    def _end(self) -> None:
        with self._changed:
            is_in_doubt = self._is_gone or time.monotonic() >= self._deadline
            was_lost = self.lost
            self._ended = True
            self._changed.notify_all()
        if is_in_doubt:
            return  # its UUID may be another's by now
        try:
            self._tenure.release()
        except NotFound:
            if not was_lost:
                self._loss = GONE
        except ClientError as error:
            LOG.warning("Could not release %s, which will end when its lease expires: %s", self._tenure.name, error)


@contextlib.contextmanager
def held(tenure: Tenure, work: Work, asked_at: float, is_new: bool) -> Iterator[Lease]:
    """Renews during the block and releases after it. An error of the block's own goes before `LeaseLost`."""
    lease = Lease(tenure, work, asked_at, is_new)
    try:
        # Never joined: a renewal that is still on its way cannot bring back a released claim.
        threading.Thread(target=lease._keep, args=(asked_at,), name="placement-lease", daemon=True).start()
        yield lease
    finally:
        lease._end()
    lease.check()


def _seconds(moment: str | None) -> float:
    return datetime.fromisoformat(moment).timestamp() if moment else 0
