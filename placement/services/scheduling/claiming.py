"""Chooses a host for one claim and takes that to the commit, once however often it is asked for."""

import contextlib
import itertools
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from more_itertools import unique_everseen

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import consumer_details, consumers, leases
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.assigning import wider_domains
from placement.engine.scheduler.scheduler import Choice
from placement.engine.state.ordering import Objection
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Step, Workload
from placement.model.claims import DEFAULT_STRATEGY, ClaimOrder, ClaimState, OtherClaim, StoredClaim
from placement.model.constraints import Stated
from placement.model.errors import NotFound
from placement.model.jobs import NO_TERMS
from placement.model.records import Planned
from placement.model.snapshot import Snapshot
from placement.model.tree import attributes_in
from placement.query.parameters import Parameters
from placement.services import allocations, constraints
from placement.services.commit import Overtaken, Proposal, commit, roots_of
from placement.services.constraints import RuleReader
from placement.services.context import Context
from placement.services.queue import demands
from placement.services.queue.admission import Admission, Ticket
from placement.services.scheduling import lookup
from placement.services.scheduling.leases import release_ended
from placement.services.scheduling.refusal import refusal

Result = TypeVar("Result")

_RUNNERS_UP = 4
_ONLY_GUIDE = ("strategy", "prefer")
"""The fields in which a retry may differ."""
_SPARES_TO_GIVE_WAY = 64
"""Once so many runners-up have been locked in vain, a soft constraint gives way to the race."""


class Preview(NamedTuple):
    state: ClaimState
    choices: Sequence[Choice]
    """The winner and the runners-up. Empty if the claim exists."""


class _Exists(Exception):
    def __init__(self, state: ClaimState) -> None:
        self.state = state


def claim(database: Database, context: Context, order: ClaimOrder, ticket: Ticket) -> tuple[ClaimState, bool]:
    """Chooses and claims a host. Returns the claim, and whether this call created it."""

    def propose(tx: Transaction, spares: int) -> Proposal[ClaimState]:
        if state := _existing(tx, context, order):
            raise _Exists(state)
        return _Decision(tx, context, order, ticket, spares)

    try:
        return _past_ended_lease(database, order, lambda: commit(database, propose)), True
    except _Exists as found:
        return found.state, False


def preview(database: Database, context: Context, order: ClaimOrder, ticket: Ticket) -> Preview:
    """Returns what `claim` would choose, with the runners-up."""

    def decide(tx: Transaction) -> Preview:
        if state := _existing(tx, context, order):
            return Preview(state, [])
        try:
            decision = _Decision(tx, context, order, ticket, None)
        except _Exists as found:
            return Preview(found.state, [])
        state = _state(order, order.consumer_uuid or "", decision.winner.binding)
        return Preview(state, [decision.winner, *itertools.islice(decision.runners_up, _RUNNERS_UP)])

    return _past_ended_lease(database, order, lambda: database.read(decide))


class _Decision(Proposal[ClaimState]):
    """The best host of the whole fleet for one claim. Making one raises `NoCandidate` if there is none."""

    gate: Admission

    def __init__(
        self, tx: Transaction, context: Context, order: ClaimOrder, ticket: Ticket, spares: int | None
    ) -> None:
        """Without `spares` it is a dry run."""
        self._context, self._order, self._spares = context, order, spares or 0
        self.owner, self.consumer_type = order.owner, order.consumer_type
        self.gate = gate = Admission(tx, context, order.owner, order.terms, ticket, spares)
        if gate.finds_waiting(order.consumer_uuid or ""):
            raise _Exists(_same_claim(tx, context, order))
        workload = demands.workload_for(tx, context, gate.snapshot, order)
        self._workload = workload = replace(workload, uuid=order.consumer_uuid or str(uuid.uuid4()))
        self._scheduler = context.scheduler(tx, gate.snapshot)
        gate.check_quota(tx, workload.spec.amounts, self._could_ever_fit)
        for fleet in gate.fleets(workload.spec.amounts, bool(workload.spec.preferences or workload.constraints)):
            if fleet is not self._scheduler.state.snapshot:
                self._scheduler = context.scheduler(tx, fleet)
            self.runners_up = self._scheduler.choices(workload)
            if winner := next(self.runners_up, None):
                break
        else:
            gate.wait_if(self._could_ever_fit, workload.spec.amounts)
            raise refusal(tx, context, self._scheduler, workload, gate.asker, gate.about_room)
        self.winner = winner
        self.roots = roots_of([winner.binding, *itertools.islice(self._spare_bindings(), self._spares)])

    def lock(self, tx: Transaction) -> None:
        constraints.lock(tx, consumer_details.keys_in(self.owner.project_id, self._order.stated))

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        if self._order.consumer_uuid and allocations.lock(tx, [self._workload.uuid], ()).held:
            raise Overtaken("Another request made the same consumer.")
        now = RuleReader(self._context).for_new(tx, self.owner.project_id, self._order.stated)
        workload, binding = replace(self._workload, constraints=now), self.winner.binding
        if self._ranks_lower(workload, binding):
            return self.revise(tx, locked, Objection(workload, None))
        return [(workload, binding)]

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        """Chooses again among the locked hosts that meet the same preferences."""
        spec = Spec(self.winner.score.query, self._workload.spec.strategy)
        workload, scheduler = replace(objection.workload, spec=spec), self._scheduler
        choice = next(scheduler.on(State(scheduler.state.fleet, snapshot=locked)).choices(workload), None)
        if not choice or self._ranks_lower(workload, choice.binding):
            raise Overtaken("The chosen hosts were taken or changed.")
        return [(workload, choice.binding._replace(preferred=self.winner.binding.preferred))]

    def record(self, tx: Transaction, steps: Sequence[Step]) -> ClaimState:
        [(workload, binding)], order = steps, self._order
        assert binding
        state = _state(order, workload.uuid, binding)
        job = self.gate.record(tx, order._replace(consumer_uuid=workload.uuid), workload.spec.amounts)
        stored = state.claim._replace(is_job=job is not None, lease_id=job.lease_id if job else None)
        consumer_details.insert_claim(tx, stored)
        self._context.learn(tx, order.request)
        ttl = job.ttl // 1000 if job and job.ttl else order.ttl
        return state._replace(claim=(ttl and leases.renew(tx, stored, ttl, is_first=True)) or stored, job=job)

    def _could_ever_fit(self) -> bool:
        return Proofs(self._scheduler).first_empty_host_for(self._workload) is not None

    def _spare_bindings(self) -> Iterator[Binding]:
        """Yields runners-up that meet the same preferences. Under `apart`, each is in another domain."""
        alike = itertools.takewhile(lambda one: one.score is self.winner.score, self.runners_up)
        bindings, workload = (one.binding for one in alike), self._workload.without_ties()
        return unique_everseen(bindings, lambda one: wider_domains(workload, one.host) or one.host)

    def _ranks_lower(self, workload: Workload, binding: Binding) -> bool:
        """Returns whether a soft constraint now likes this host less than it liked the winner."""
        is_lower = _penalty(workload, binding) > _penalty(self._workload, self.winner.binding)
        return is_lower and self._spares < _SPARES_TO_GIVE_WAY


def _penalty(workload: Workload, binding: Binding) -> int:
    return sum([sum(one.penalty(None, binding.host)) for one in workload.constraints])


def _past_ended_lease(database: Database, order: ClaimOrder, attempt: Callable[[], Result]) -> Result:
    """Tries again if the consumer that is in the way had a lease, which may have ended a moment ago."""
    with contextlib.suppress(OtherClaim):
        return attempt()
    release_ended(database, [order.consumer_uuid or ""])
    return attempt()


def _existing(tx: Transaction, context: Context, order: ClaimOrder) -> ClaimState | None:
    """Returns the claim that an earlier call with the same order made. Raises `OtherClaim` for any other consumer."""
    if not (order.consumer_uuid and consumers.allocations_of(tx, [order.consumer_uuid])):
        return None
    return _same_claim(tx, context, order)


def _same_claim(tx: Transaction, context: Context, order: ClaimOrder) -> ClaimState:
    with contextlib.suppress(NotFound):
        state = lookup.show(
            tx, context, order.consumer_uuid or "", lambda one: one.project_id == order.owner.project_id
        )
        is_same = _meaning(state.claim.request, state.claim.stated) == _meaning(order.request, order.stated)
        if is_same and order.terms == (state.job.terms if state.job else NO_TERMS):
            return state
    raise OtherClaim(
        f"The consumer {order.consumer_uuid} exists, and was not made by this request. Release it, or use another UUID."
    )


def _meaning(request: str, stated: Stated) -> object:
    """Returns a value that is equal for requests which differ only in order, escaping, or what guides the choice."""
    parameters = Parameters.parse(request).items()
    asked = Counter((name, frozenset(value.split(","))) for name, values in parameters for value in values)
    return asked, {field: value for field, value in stated.items() if field not in _ONLY_GUIDE}


def _state(order: ClaimOrder, consumer_uuid: str, binding: Binding) -> ClaimState:
    preferred = [order.stated["prefer"][number] for number in binding.preferred]
    planned = Planned(binding.host.root.uuid, binding.allocations, binding.mappings, preferred)
    shown = {planned.root_uuid, *(one for served in planned.mappings.values() for one in served)}
    names = {one.uuid: one.name for tree in binding.trees for one in tree.providers if one.uuid in shown}
    stated = {"strategy": DEFAULT_STRATEGY, **order.stated}
    stored = StoredClaim(consumer_uuid, order.request, stated, planned, project_id=order.owner.project_id)
    described = attributes_in(binding.trees, shown)
    return ClaimState(stored, order.owner, order.consumer_type, planned, names, provider_attributes=described)
