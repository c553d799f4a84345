"""Chooses a host for one claim and takes that to the commit, once however often it is asked for."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumers
from placement.engine.scheduler.scheduler import Choice
from placement.model.claims import ClaimOrder, ClaimState, OtherClaim
from placement.model.constraints import Stated
from placement.model.errors import NotFound
from placement.model.jobs import NO_TERMS
from placement.query.parameters import Parameters
from placement.services.commit import commit
from placement.services.context import Context
from placement.services.queue.admission import Ticket
from placement.services.scheduling import lookup
from placement.services.scheduling.leases import release_ended
from placement.services.scheduling.proposal import ClaimProposal, Request, state_of

Result = TypeVar("Result")

_RUNNERS_UP = 4
_ONLY_GUIDE = ("strategy", "prefer")
"""The fields in which a retry may differ."""


class Preview(NamedTuple):
    state: ClaimState
    choices: Sequence[Choice]
    """The winner and the runners-up. Empty if the claim exists."""


class _Exists(Exception):
    def __init__(self, state: ClaimState) -> None:
        self.state = state


def claim(database: Database, context: Context, order: ClaimOrder, ticket: Ticket) -> tuple[ClaimState, bool]:
    """Chooses and claims a host. Returns the claim, and whether this call created it."""

    def propose(tx: Transaction, spares: int) -> ClaimProposal:
        return _decided(tx, context, Request(order, ticket), spares)

    try:
        return _past_ended_lease(database, order, lambda: commit(database, propose))[0], True
    except _Exists as found:
        return found.state, False


def preview(database: Database, context: Context, order: ClaimOrder, ticket: Ticket) -> Preview:
    """Returns what `claim` would choose, with the runners-up."""

    def decide(tx: Transaction) -> Preview:
        try:
            proposal = _decided(tx, context, Request(order, ticket), None)
        except _Exists as found:
            return Preview(found.state, [])
        state = state_of(order, order.consumer_uuid or "", proposal.winner.binding)
        return Preview(state, [proposal.winner, *itertools.islice(proposal.runners_up, _RUNNERS_UP)])

    return _past_ended_lease(database, order, lambda: database.read(decide))


def _decided(tx: Transaction, context: Context, request: Request, spares: int | None) -> ClaimProposal:
    """Returns the proposal for one claim. Raises `_Exists` if an earlier call made it, and otherwise its refusal."""
    uuid = request.order.consumer_uuid
    if uuid and consumers.allocations_of(tx, [uuid]):
        raise _Exists(_same_claim(tx, context, request.order))
    proposal = ClaimProposal(tx, context, request, spares)
    if uuid and proposal.gate.finds_waiting(uuid):
        raise _Exists(_same_claim(tx, context, request.order))
    if not proposal.decide_first(tx):
        raise proposal.refusal(tx)
    return proposal


def _past_ended_lease(database: Database, order: ClaimOrder, attempt: Callable[[], Result]) -> Result:
    """Tries again if the consumer that is in the way had a lease, which may have ended a moment ago."""
    with contextlib.suppress(OtherClaim):
        return attempt()
    release_ended(database, [order.consumer_uuid or ""])
    return attempt()


def _same_claim(tx: Transaction, context: Context, order: ClaimOrder) -> ClaimState:
    """Returns the claim that an earlier call with the same order made. Raises `OtherClaim` for any other consumer."""
    with contextlib.suppress(NotFound):
        state = lookup.show(
            tx, context, order.consumer_uuid or "", lambda one: one.project_id == order.owner.project_id
        )
        is_same = _meaning(state.claim.request, state.claim.stated) == _meaning(order.request, order.stated)
        if is_same and order.terms == (state.job.terms if state.job else NO_TERMS):
            return state
    raise OtherClaim(
        f"The consumer {order.consumer_uuid} exists, and was not made by this request. "
        "Release that consumer, or use another UUID."
    )


def _meaning(request: str, stated: Stated) -> object:
    """Returns a value that is equal for requests which differ only in order, escaping, or what guides the choice."""
    parameters = Parameters.parse(request).items()
    asked = Counter((name, frozenset(value.split(","))) for name, values in parameters for value in values)
    return asked, {field: value for field, value in stated.items() if field not in _ONLY_GUIDE}
