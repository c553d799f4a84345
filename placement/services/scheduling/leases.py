"""Leases end without a process of their own: each worker looks for those that are due before it does anything else."""

import contextlib
import logging
import threading
import time
import weakref
from collections.abc import Sequence

from placement.db.core.journal import acting
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import placed_claims
from placement.model.errors import NoSchema
from placement.model.events import Actor
from placement.services import claims

LOG = logging.getLogger(__name__)

_SECONDS = 1.5
"""The time between looks, which keeps a claim from outliving its lease by two seconds."""

_ended = weakref.WeakKeyDictionary[Database, int]()
_counting = threading.Lock()


class Expiry:
    """Ends the leases that are due. As `Database.upkeep`, it is called before each transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._holds_until = 0.0
        self._own = threading.local()

    def __call__(self) -> None:
        """Threads do not wait for each other, so that a silent database keeps each waiting only once."""
        if time.monotonic() < self._holds_until or getattr(self._own, "is_looking", False):
            return
        self._own.is_looking = True
        try:
            with contextlib.suppress(NoSchema):  # which has no leases, and may be about to be synced
                self._holds_until = end_all_due(self._database) + _SECONDS
        finally:
            self._own.is_looking = False


def end_all_due(database: Database) -> float:
    """Returns a moment at which none was due."""
    while True:
        started = time.monotonic()
        if not (due := database.read(placed_claims.some_due)):
            return started
        with acting(Actor()):  # and not whoever's request came by
            ended = database.write(_end, due)
        with _counting:
            _ended[database] = ended_through(database) + len(ended)
        for uuid in ended:
            LOG.info("The lease of the claim %s ran out, and it was released.", uuid)


def ended_through(database: Database) -> int:
    """Each lease counts in the one worker whose commit ended it, so the workers' counts add up."""
    return _ended.get(database, 0)


def _end(tx: Transaction, due: Sequence[str]) -> list[str]:
    """Of several servers that find the same leases, the first to have the trees ends them."""
    claims.lock(tx, due, ())
    ended = placed_claims.end_leases(tx, due)
    claims.release(tx, ended, "expired")
    return ended
