"""Checks the schema and the leases about once a second, before a worker's transaction."""

import threading
import time
from collections.abc import Callable

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.schema import revisions
from placement.db.store import leases

_SECONDS = 1


class Upkeep:
    """Refuses a schema that is not this release's, and notices leases that another worker or a restore has brought."""

    def __init__(self, database: Database, on_leases: Callable[[], None]) -> None:
        self._database, self._on_leases = database, on_leases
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
            if self._database.read(_has_leases):
                self._on_leases()
            self._holds_until = started + _SECONDS
        finally:
            self._own.is_checking = False


def _has_leases(tx: Transaction) -> bool:
    revisions.require_same(tx)
    return leases.status(tx).any_exist
