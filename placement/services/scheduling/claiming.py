"""Takes a decision to the commit, once however often it is asked for."""

import contextlib
import itertools
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumers, leases, placed_claims
from placement.engine.capacity.hosts import Booking
from placement.engine.scheduler.scheduler import Ranked
from placement.model.claims import ClaimState, OtherClaim, StoredClaim, Wish
from placement.model.errors import NotFound
from placement.model.records import Claim, Owner, Planned
from placement.model.snapshot import Snapshot
from placement.query.parameters import Parameters
from placement.services import allocations
from placement.services.commit import Overtaken, Proposal, commit
from placement.services.context import Context
from placement.services.scheduling import apartness, lookup
from placement.services.scheduling.deciding import Decision
from placement.services.scheduling.leases import release_ended

Result = TypeVar("Result")

_RUNNERS_UP = 4


class Order(NamedTuple):
    wish: Wish
    owner: Owner
    consumer_type: str
    consumer_uuid: str | None = None
    ttl: int | None = None


class Preview(NamedTuple):
    state: ClaimState
    ranked: Sequence[Ranked]
    """The winner and the runners-up. Empty if the claim exists."""


class _Exists(Exception):
    def __init__(self, state: ClaimState) -> None:
        self.state = state


def claim(database: Database, context: Context, order: Order) -> tuple[ClaimState, bool]:
    """With whether it is new."""

    def propose(tx: Transaction, spares: int) -> Proposal[ClaimState]:
        if state := _existing(tx, context, order):
            raise _Exists(state)
        return _Attempt(context, order, Decision(tx, context, order.owner.project_id, order.wish)).proposal(spares)

    try:
        return _past_ended_lease(database, order, lambda: commit(database, propose)), True
    except _Exists as found:
        return found.state, False


def preview(database: Database, context: Context, order: Order) -> Preview:
    return _past_ended_lease(database, order, lambda: database.read(_preview, context, order))


def _past_ended_lease(database: Database, order: Order, attempt: Callable[[], Result]) -> Result:
    """The consumer that is in the way may have run out a moment ago."""
    with contextlib.suppress(OtherClaim):
        return attempt()
    release_ended(database, [order.consumer_uuid or ""])
    return attempt()


def _preview(tx: Transaction, context: Context, order: Order) -> Preview:
    if state := _existing(tx, context, order):
        return Preview(state, [])
    decision = Decision(tx, context, order.owner.project_id, order.wish)
    state = _state(order, order.consumer_uuid or "", decision, decision.booking)
    return Preview(state, [decision.winner, *itertools.islice(decision.runners_up(), _RUNNERS_UP)])


def _existing(tx: Transaction, context: Context, order: Order) -> ClaimState | None:
    """A strategy and preferences only guided the choice, so they may differ."""
    if not (order.consumer_uuid and consumers.allocations_of(tx, [order.consumer_uuid])):
        return None
    with contextlib.suppress(NotFound):
        state = lookup.show(tx, context, order.consumer_uuid, lambda one: one.project_id == order.owner.project_id)
        wish = state.claim.wish
        if wish.apart == order.wish.apart and _meaning(wish.request) == _meaning(order.wish.request):
            return state
    raise OtherClaim(
        f"The consumer {order.consumer_uuid} exists, and was not made by this request. Release it, or use another UUID."
    )


def _meaning(request: str) -> Counter[tuple[str, frozenset[str]]]:
    """Whatever the order and the escaping."""
    parameters = Parameters.parse(request).items()
    return Counter((name, frozenset(value.split(","))) for name, values in parameters for value in values)


def _state(order: Order, consumer_uuid: str, decision: Decision, booking: Booking) -> ClaimState:
    preferred = [order.wish.prefer[number] for number in decision.winner.preferred]
    planned = Planned(booking.host.tree.root.uuid, booking.allocations, booking.mappings, preferred)
    shown = {planned.root_uuid, *(one for served in planned.mappings.values() for one in served)}
    names = {one.uuid: one.name for tree in booking.trees for one in tree.providers if one.uuid in shown}
    stored = StoredClaim(consumer_uuid, order.wish, planned, None)
    return ClaimState(stored, order.owner, order.consumer_type, planned, names)


class _Attempt:
    def __init__(self, context: Context, order: Order, decision: Decision) -> None:
        self._context, self._order, self._decision, self._taken = context, order, decision, decision.taken

    def proposal(self, spares: int) -> Proposal[ClaimState]:
        others = self._decision.spare_roots(spares) if spares else ()
        return Proposal([self._decision.booking], others, self._lock_key, self._place_again, self._write)

    def _lock_key(self, tx: Transaction) -> bool:
        project_id, apart = self._order.owner.project_id, self._order.wish.apart
        if apart:
            locks.lock_by_digest(tx, "apart", project_id, apart.key)
            self._taken = apartness.taken(tx, self._context, project_id, apart)
        return self._taken != self._decision.taken

    def _place_again(self, locked: Snapshot) -> Sequence[Booking]:
        if bookings := self._decision.again(locked, self._taken.rules(locked.labels) if self._taken else ()):
            return bookings
        raise Overtaken("The chosen hosts were taken or changed.")

    def _write(self, tx: Transaction, bookings: Sequence[Booking]) -> ClaimState:
        order, consumer_uuid = self._order, self._order.consumer_uuid or str(uuid.uuid4())
        state = _state(order, consumer_uuid, self._decision, bookings[0])
        if order.consumer_uuid and allocations.lock(tx, [consumer_uuid], ()).held:
            raise Overtaken("Another request made the same consumer.")
        allocations.add(tx, [Claim(consumer_uuid, state.now.allocations, order.owner, order.consumer_type)])
        placed_claims.insert(tx, consumer_uuid, order.owner.project_id, order.wish, state.now)
        self._context.learn(tx, order.wish.request)
        leased = order.ttl and leases.renew(tx, state.claim, order.ttl)
        return state._replace(claim=leased or state.claim)
