"""Keeps the promise of each reservation as time passes and the fleet changes. Any worker may."""

import contextlib
import logging
import threading
import time
from collections.abc import Hashable, Iterator, Mapping

from placement.db.core import clock
from placement.db.core.journal import acting
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import holds, reservations
from placement.model.errors import Unavailable
from placement.model.events import Actor
from placement.model.records import Visible
from placement.model.reservations import Reservation
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.services.commit import Overtaken
from placement.services.context import Context
from placement.services.queue import ending
from placement.services.reservations import reading, reviewing, storing

LOG = logging.getLogger(__name__)

_SECONDS = 0.25
"""One turn takes about so long at most, since its thread also writes the heartbeat of the leases."""
_REST = 10
"""A reservation at risk is tried again after so many times as long as the last attempt took."""
_SECONDS_AFTER_FAILURE = 10
_ATTEMPTS = 8
_MILLISECONDS_EACH = 100
"""The time that is allowed for making one reservation imminent."""


class ReservationKeeper:
    """Ends reservations, preempts for them, and moves them off hosts that can no longer serve them."""

    def __init__(self, database: Database, context: Context) -> None:
        self._database, self._context = database, context
        self._lock = threading.RLock()
        """It is not held during a review, so that a request with many reviews does not keep the heartbeat waiting."""
        self._snapshot = Snapshot()
        self._known: Mapping[str, Reservation] = {}
        self._looks = 0
        self._doubted: dict[str, int] = {}
        """The UUIDs of the reservations that are to be reviewed, each with the number of the last look that said so."""
        self._rests_until: dict[str, float] = {}

    def tick(self) -> None:
        self._keep(None, time.monotonic() + _SECONDS)

    def bring_up_to_date(self, uuid: str | None = None) -> None:
        """Does all that is due for one reservation, or for all, so that the next read of it is not stale."""
        with contextlib.suppress(Unavailable):  # A database that takes no writes can still be read.
            self._keep(uuid, None)

    def make_ready(self, uuid: str) -> None:
        """Does all that is due before work is placed in a reservation, such as releasing what was on its room."""
        self._keep(uuid, None)
        while ending.end_due(self._database):
            pass

    def end_due(self) -> None:
        """Ends the reservations whose windows have closed, and the work in them."""
        if due := self._database.read(lambda tx: reservations.ended(tx, clock.now(tx))):
            with acting(Actor()):
                self._database.write(storing.end, due, "ended")
            ending.end_due(self._database)

    def delete(self, uuid: str, visible: Visible) -> None:
        """Deletes a reservation, and releases the work that runs in it."""
        self._database.read(reading.show, uuid, visible)
        if not self._database.write(storing.end, [uuid], "deleted"):
            raise reading.no_such_reservation(uuid)
        while ending.end_due(self._database):
            pass

    def _keep(self, only: str | None, deadline: float | None) -> None:
        with acting(Actor()):
            with self._lock:
                now = self._database.read(self._look)
                known, doubted = self._known, dict(self._doubted)
            if any(one.ends_at <= now for one in known.values()):
                self.end_due()
            self._preempt_for(
                [one for one in known.values() if not one.is_imminent and now < one.ends_at], now, deadline
            )
            for uuid in sorted(doubted.keys() & {only} if only else doubted, key=lambda one: known[one].age):
                started = time.monotonic()
                if deadline and started > deadline:
                    break
                if uuid in self._doubted and (only or started >= self._rests_until.get(uuid, 0)):
                    with self._contained(known[uuid]):
                        self._review(uuid, doubted[uuid])
                        if known[uuid].is_at_risk:
                            self._rest(uuid, _REST * (time.monotonic() - started))

    def _preempt_for(self, pending: list[Reservation], now: int, deadline: float | None) -> None:
        """Makes those imminent whose start is near. Of many it begins early, so that the last victim has its grace."""
        for _ in range(2):
            ahead = _MILLISECONDS_EACH * max(0, len(pending) - 1)
            pending = [one for one in pending if storing.is_near(self._context, one, now + ahead)]
        for one in sorted(pending, key=lambda one: one.starts_at):
            has_time = deadline is not None and time.monotonic() < deadline
            if has_time or storing.is_near(self._context, one, now):
                with self._contained(one):
                    self._database.write(storing.make_imminent, self._context, one.uuid)

    @contextlib.contextmanager
    def _contained(self, reservation: Reservation) -> Iterator[None]:
        """Logs a failure that concerns one reservation, so that the others and the line are still served."""
        try:
            yield
        except Unavailable:
            raise
        except Exception:
            LOG.exception("The reservation %s could not be checked. It will be tried again.", reservation.uuid)
            self._rest(reservation.uuid, _SECONDS_AFTER_FAILURE)

    def _rest(self, uuid: str, seconds: float) -> None:
        with self._lock:
            self._rests_until[uuid] = time.monotonic() + seconds

    def _review(self, uuid: str, look: int) -> None:
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(Overtaken):
                if change := self._database.read(reviewing.review, self._context, uuid):
                    self._database.write(storing.move, self._context, change)
                with self._lock:
                    if self._doubted.get(uuid) == look:  # A later look may have seen what this review has not.
                        del self._doubted[uuid]
                return

    def _look(self, tx: Transaction) -> int:
        """Notes which reservations the changes since the last look may concern. Returns the time, if there are any."""
        if not (known := self._context.line.read(tx).reservations):
            self._known, self._snapshot, self._doubted, self._rests_until = known, Snapshot(), {}, {}
            return 0
        snapshot, before, doubted = snapshots.whole_fleet(tx), self._snapshot, set[str]()
        if known is not self._known:
            doubted |= {uuid for uuid, one in known.items() if self._known.get(uuid) is not one}
        if snapshot is not before or known is not self._known:
            doubted |= {uuid for uuid, one in known.items() if one.is_at_risk}
        if snapshot is not before and before.tree_count:
            changed = [(old, new) for old, new in snapshot.changes_since(before) if _hardware(old) != _hardware(new)]
            # Held room is found by its providers, so nothing leads from a provider that is gone to its reservations.
            is_lost = any(old and not (new and set(old.uuids) <= set(new.uuids)) for old, new in changed)
            if is_lost or snapshot.labels is not before.labels:
                doubted.update(known)
            elif changed:
                by_stock = holds.room(tx, [new.root_id for _, new in changed if new]).by_stock
                doubted.update(hold.holder for some in by_stock.values() for hold, _ in some)
        self._known, self._snapshot, self._looks = known, snapshot, self._looks + 1
        looks = self._doubted | dict.fromkeys(doubted, self._looks)
        self._doubted = {uuid: look for uuid, look in looks.items() if uuid in known}
        self._rests_until = {uuid: until for uuid, until in self._rests_until.items() if uuid in known}
        return clock.now(tx)


def _hardware(tree: Tree | None) -> Hashable:
    """Returns a value that differs whenever more than a tree's usage has changed."""
    stocks = (
        ((name, stock._replace(used=0)) for one in tree.providers for name, stock in one.stocks.items()) if tree else ()
    )
    return tree and (tree.structure_version, *stocks)
