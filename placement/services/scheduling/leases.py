"""Ends the leases whose holders had the chance to renew them and did not."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection

from placement.db.core import clock
from placement.db.core.journal import acting
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import leases
from placement.model.errors import Unavailable
from placement.model.events import Actor
from placement.services import allocations
from placement.services.scheduling.traffic import Traffic

LOG = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_BEAT_MILLISECONDS = 400
"""With a tick and `LATE_MILLISECONDS`, this keeps a claim from outliving its lease by two seconds."""
_RELEASES_PER_STEP = 100


class LeaseKeeper:
    """A worker's thread that writes the heartbeat and releases ended claims. It runs while there are leases or jobs."""

    def __init__(self, database: Database, traffic: Traffic, serve_jobs: Callable[[], None]) -> None:
        """`serve_jobs` is called by whichever worker's turn it is to write the heartbeat, while there are jobs."""
        self._database, self._traffic, self._serve_jobs = database, traffic, serve_jobs
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, threading.Event] | None = None
        self._is_wanted, self._pid = False, os.getpid()

    def start(self) -> None:
        """Starts the thread, unless it is running."""
        with self._lock:
            self._is_wanted = True
            # uWSGI forks its workers without Python's hooks, and a fork leaves the thread behind.
            if self._running is None or self._pid != os.getpid():
                self._pid = os.getpid()
                stopping = threading.Event()
                thread = threading.Thread(target=self._run, args=(stopping,), name="placement-leases", daemon=True)
                self._running = thread, stopping
                thread.start()

    def stop(self) -> None:
        if running := self._running:
            thread, stopping = running
            stopping.set()
            thread.join()
            self._running = None

    def tick(self) -> leases.Status:
        """Does one short step of the thread's work. Returns how the leases stood before it."""
        status, now = self._database.read(lambda tx: (leases.status(tx), clock.now(tx)))
        if unserved := self._traffic.unserved_renewals():
            self._database.write(leases.prolong, unserved)
            self._traffic.made_up_for(unserved)
        is_due = status.any_exist and abs(now - status.beat_at) >= _BEAT_MILLISECONDS
        if is_due and self._traffic.can_serve_renewals():
            if outage := self._database.write(leases.beat, status.any_jobs):
                length = f"{outage / 1000:.1f} s" if status.beat_at else "an unknown time"
                LOG.warning("Leases could not be renewed for %s, so they were given more time.", length)
            status = self._database.read(leases.status)
        if status.any_ended:
            release_ended(self._database, self._database.read(leases.some_ended, _RELEASES_PER_STEP))
        if is_due and status.any_jobs:
            self._serve_jobs()
        return status

    def _run(self, stopping: threading.Event) -> None:
        pause = _TICK_SECONDS
        while not stopping.wait(pause):
            self._is_wanted, pause, started = False, _TICK_SECONDS, time.monotonic()
            try:
                status = self.tick()
            except Exception as error:
                if not isinstance(error, Unavailable):  # which is logged as an outage once it is over
                    LOG.exception("Leases could not be checked.")
                pause = 4 * _TICK_SECONDS
                continue
            if status.any_ended:  # requests get the database and the interpreter between two steps
                pause = min(pause, (time.monotonic() - started) / 2)
            with self._lock:
                if not (status.any_exist or self._is_wanted):
                    self._running = None
                    return


def release_ended(database: Database, consumers: Collection[str]) -> None:
    """Releases those of these claims whose leases have ended."""
    with acting(Actor()):  # and not whoever's request came by
        released = database.write(_release, consumers)
    database.count("expired_leases", len(released))
    for uuid in released:
        LOG.info("The lease of the claim %s ran out, and it was released.", uuid)


def _release(tx: Transaction, consumers: Collection[str]) -> Collection[str]:
    """Of several workers that find the same claims, the first to lock their trees releases them."""
    allocations.lock(tx, consumers, ())
    ended_at = leases.take_ended(tx, consumers)
    allocations.release(tx, ended_at, "expired")
    tx.journal.times |= {("consumer", uuid): moment for uuid, moment in ended_at.items()}
    return ended_at
