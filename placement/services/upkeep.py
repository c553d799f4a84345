"""Checks the schema and the leases about once a second, before a worker's transaction."""

import contextlib
import math
import threading
import time
from collections.abc import Callable

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.schema import revisions
from placement.db.store import leases
from placement.model.errors import Unavailable

_SECONDS = 1


class Upkeep:
    """Refuses a schema that is not this release's, and notices leases that another worker or a restore has brought.

    It also runs when a reservation ends, so that no answer counts room whose window has closed.
    """

    def __init__(self, database: Database, on_leases: Callable[[], None], end_reservations: Callable[[], None]) -> None:
        self._database, self._on_leases, self._end_reservations = database, on_leases, end_reservations
        self._holds_until = 0.0
        self._own = threading.local()

    def __call__(self) -> None:
        """Runs the check if it is due.

        Threads do not wait for each other, so that a silent database keeps each waiting only once.
        """
        started = time.monotonic()
        if started < self._holds_until or getattr(self._own, "is_checking", False):
            return
        self._own.is_checking = True
        try:
            has_leases, seconds = self._database.read(_look)
            if has_leases:
                self._on_leases()
            if seconds <= 0:
                with contextlib.suppress(Unavailable):  # A database that takes no writes can still be read.
                    self._end_reservations()
            self._holds_until = started + (min(seconds, _SECONDS) if seconds > 0 else _SECONDS / 10)
        finally:
            self._own.is_checking = False


def _look(tx: Transaction) -> tuple[bool, float]:
    """Returns whether there are leases, and in how many seconds the first reservation ends."""
    revisions.require_same(tx)
    status = leases.status(tx)
    return status.any_exist, math.inf if status.next_end is None else (status.next_end - clock.now(tx)) / 1000
