"""The one way from a placer's bookings to allocations: lock what they rest on, check them there, and write.

Bookings are made on a snapshot, so another writer may get in first. The loser places all its claims again, among the
trees that it has locked. If those lack the room it proposes anew, and this time locks runners-up too.
"""

import itertools
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Generic, NamedTuple, TypeVar

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.engine.capacity.hosts import Booking
from placement.engine.state.overlay import Overlay
from placement.model.errors import NoRoom, Unavailable
from placement.model.snapshot import Snapshot

LOG = logging.getLogger(__name__)
Result = TypeVar("Result")

_SPARES = (0, *(4 * 2**doublings for doublings in range(11)))
"""For each attempt, how many more claims the locked runners-up should have room for."""
_PLACED_PER_SECOND = 200
"""On a slow and busy machine."""


class Overtaken(Exception):
    """Something that a proposal rests on has changed. Nothing of it is written."""


class Proposal(NamedTuple, Generic[Result]):
    bookings: Sequence[Booking]
    other_roots: Collection[int]
    """More trees to lock: runners-up, and those that `write` releases from."""
    lock_first: Callable[[Transaction], bool]
    """Takes the locks that go before those of trees, and says whether what it found there outdates the bookings."""
    place_again: Callable[[Snapshot], Sequence[Booking]]
    """On the locked trees alone. Raises `Overtaken` if they lack the room."""
    write: Callable[[Transaction, Sequence[Booking]], Result]


def commit(database: Database, propose: Callable[[Transaction, int], Proposal[Result]]) -> Result:
    """`propose` reads a snapshot, and is told how many claims to spare its runners-up should have room for.

    Only it refuses for lack of room, so such a refusal always comes from a snapshot of the whole fleet.
    """
    for spares in _SPARES:
        proposal = database.read(propose, spares)
        try:
            return database.write(_check_and_write, proposal)
        except Overtaken as error:
            cause = error
        except NoRoom as error:
            LOG.error("The derived tables show room that the allocations do not: %s", error)
            raise Unavailable(
                "The room that was found is not there by the allocations, and nothing was claimed. "
                "If another service has written to this database, run placement-manage db sync."
            ) from None
    raise Unavailable(f"Other writes got in first {len(_SPARES)} times, and nothing was claimed. {cause}")


def lost_bookings(bookings: Sequence[Booking], locked: Snapshot) -> list[Booking]:
    """Those that no longer hold, when all are booked in their order."""
    overlay, lost = Overlay(locked), []
    structures = {tree.root_id: tree.structure_version for tree in locked.trees}
    providers = {provider.id: provider for tree in locked.trees for provider in tree.providers}
    for booking in bookings:
        if all(structures.get(tree.root_id) == tree.structure_version for tree in booking.trees):
            takes = [(providers[provider.id], name, amount) for provider, name, amount in booking.takes]
            if overlay.fits(takes):
                overlay.book(takes)
                continue
        lost.append(booking)
    return lost


def _check_and_write(tx: Transaction, proposal: Proposal[Result]) -> Result:
    bookings = proposal.bookings
    chosen = (tree.root_id for booking in bookings for tree in booking.trees)
    is_outdated = proposal.lock_first(tx)
    locks.lock_trees(tx, itertools.chain(chosen, proposal.other_roots), structure=False)
    locked = snapshots.locked_trees(tx)
    tx.expect_pause(len(bookings) / _PLACED_PER_SECOND)
    if is_outdated or lost_bookings(bookings, Snapshot(locked)):
        bookings = proposal.place_again(snapshots.of_trees(tx, locked))
    return proposal.write(tx, bookings)
