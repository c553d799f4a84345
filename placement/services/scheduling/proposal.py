"""Chooses the hosts of one or more claims on one working state, and takes them through the commit together."""

import itertools
import uuid
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from more_itertools import unique_everseen

from placement.db.core.transaction import Transaction
from placement.db.index import new_consumers
from placement.db.store import consumer_details, leases
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.assigning import wider_domains
from placement.engine.scheduler.scheduler import Choice, Scheduler
from placement.engine.scoring import BY_STRATEGY
from placement.engine.state.ordering import Objection, take_steps
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Step, Workload
from placement.model.claims import DEFAULT_STRATEGY, ClaimOrder, ClaimState, StoredClaim
from placement.model.events import Actor
from placement.model.records import Claim, Planned
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree, attributes_in
from placement.services import allocations, constraints
from placement.services.commit import Overtaken, Proposal, as_locked, roots_of
from placement.services.constraints import RuleReader
from placement.services.context import Context
from placement.services.queue import demands
from placement.services.queue.admission import Admission, Ticket
from placement.services.scheduling.refusal import NoCandidate, refusal

_SPARES_FOR_NONE = 4
"""A claim's second attempt locks no runners-up either. It nearly always wins, and costs half as much without them."""
_SPARE_HOSTS = 6
"""For the few claims of a batch that chose the same begun hosts as another worker's batch."""
_SPARES_TO_GIVE_WAY = 64
"""Once so many runners-up have been locked in vain, a soft constraint gives way to the race."""


class Request(NamedTuple):
    """A claim as somebody has asked for it."""

    order: ClaimOrder
    ticket: Ticket
    actor: Actor | None = None
    """Who asked, if another thread may write the claim."""


class _Decision(NamedTuple):
    request: Request
    workload: Workload
    winner: Choice
    penalty: int
    """What the soft constraints had against the winner."""


class ClaimProposal(Proposal[list[ClaimState]]):
    """The best hosts of the whole fleet for some claims. Each is chosen as if those before it had been written.

    If other writers get in first, it writes only the claims before the first that finds no place under the locks.
    """

    gate: Admission
    runners_up: Iterator[Choice]
    """Those of the first claim."""

    def __init__(self, tx: Transaction, context: Context, first: Request, spares: int | None) -> None:
        """Without `spares` it is a dry run."""
        self._context, self._first, self._spares = context, first, spares or 0
        self.owner, self.consumer_type = first.order.owner, first.order.consumer_type
        self.gate = Admission(tx, context, self.owner, first.order.terms, first.ticket, spares)
        self.roots: set[int] = set()
        self._rules = RuleReader(context, self.gate.snapshot)
        self._scheduler = context.scheduler(tx, self.gate.snapshot)
        self._decisions: list[_Decision] = []
        self._amounts: Counter[str] = Counter()
        self._keyed: dict[consumer_details.Key, object] = {}
        self._writes = self.gate.snapshot.writes
        self._locked: allocations.Locked | None = None

    @property
    def winner(self) -> Choice:
        """The choice for the first claim."""
        return self._decisions[0].winner

    def decide_first(self, tx: Transaction) -> bool:
        """Chooses a host for the first claim, and returns whether there is one. The quota may raise an error."""
        self._workload = workload = self._workload_for(tx, self._first.order)
        gate, spec = self.gate, workload.spec
        gate.check_quota(tx, spec.amounts, self._could_ever_fit)
        for fleet in gate.fleets(spec.amounts, bool(spec.preferences or workload.constraints)):
            if fleet is not self._scheduler.state.snapshot:
                self._scheduler = self._context.scheduler(tx, fleet)
            self.runners_up = self._scheduler.choices(workload)
            if winner := next(self.runners_up, None):
                self._add(self._first, workload, winner)
                if self._spares > _SPARES_FOR_NONE:
                    self.roots |= roots_of(itertools.islice(self._spare_bindings(), self._spares))
                return True
        return False

    def refusal(self, tx: Transaction) -> NoCandidate:
        """Says why the first claim has found no host. Raises `MustWait` if that claim should join the line."""
        gate, workload = self.gate, self._workload
        gate.wait_if(self._could_ever_fit, workload.spec.amounts)
        return refusal(tx, self._context, self._scheduler, workload, gate.asker, gate.about_room)

    def decide_next(self, tx: Transaction, request: Request) -> bool:
        """Chooses a host for one more claim. If that is not certain to be what it would get alone, returns false.

        After that, or after an error, no further claim may be added.
        """
        order, scheduler, last = request.order, self._scheduler, self._decisions[-1]
        if scheduler.budget.exhausted or any(self._keyed.get(key, how) != how for key, how in _keyed(order).items()):
            return False
        workload = self._workload_for(tx, order)
        if BY_STRATEGY[workload.spec.strategy].reads_mix and self._context.is_mix_due(self._writes):
            return False
        if not self.gate.admits_too(tx, order, request.ticket, self._amounts + workload.spec.amounts):
            return False
        scheduler.state.apply(last.workload, last.winner.binding)
        scheduler.state.touched += last.winner.binding.pools  # A pool can be the next claim's host.
        scheduler.budget.renew()
        if not (winner := next(scheduler.choices(workload), None)) or scheduler.budget.exhausted:
            return False
        self._add(request, workload, winner)
        return True

    def add_spares(self) -> None:
        """Has a few more hosts locked if this worker is losing races, for the claims whose own hosts will be taken."""
        if self._scheduler.rotation and len(self._decisions) > 1:
            largest = max(self._decisions, key=lambda one: one.workload.spec.amounts.total()).workload
            others = (one.binding for one in self._scheduler.choices(largest.unconstrained()))
            unlocked = (one for one in others if one.host.root_id not in self.roots)
            self.roots |= roots_of(itertools.islice(unlocked, _SPARE_HOSTS))

    def lock(self, tx: Transaction) -> None:
        constraints.lock(tx, self._keyed)

    def lock_trees(self, tx: Transaction, root_ids: Collection[int]) -> list[Tree]:
        """Takes one round trip for the usual claim, which is alone and locks only the trees that it takes from."""
        first, binding, self._locked = self._decisions[0], self.winner.binding, None
        if len(self._decisions) == 1 and _roots_taken_from(binding) == set(root_ids):
            locked = allocations.lock_new(tx, _claim(first, binding))
            if locked and locked.ahead and tx.locked_roots == set(root_ids):
                self._locked = locked
                return new_consumers.locked_trees(tx, locked.ahead)
        return super().lock_trees(tx, root_ids)

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        named = [one.workload.uuid for one in self._decisions if one.request.order.consumer_uuid]
        if named and not self._locked and allocations.lock(tx, named, ()).held:
            raise Overtaken("Another request made the same consumer.")
        rules = RuleReader(self._context)
        self._steps: list[tuple[Workload, Binding]] = []
        for (order, _, _), workload, winner, _ in self._decisions:
            now = rules.for_new(tx, order.owner.project_id, order.stated)
            self._steps.append((replace(workload, constraints=now) if now else workload, winner.binding))
        is_constrained = any(workload.constraints for workload, _ in self._steps)
        return self._confirmed(locked) if is_constrained else self._steps

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        return self._confirmed(locked)

    def write_new(self, tx: Transaction, placed: Sequence[tuple[Workload, Binding]]) -> None:
        claims = [_claim(one, binding) for one, (_, binding) in zip(self._decisions, placed, strict=False)]
        is_as_read = self._locked and self._locked.providers.keys() >= claims[0].allocations.keys()
        allocations.add(tx, claims, self._locked if is_as_read else None)

    def record(self, tx: Transaction, steps: Sequence[Step]) -> list[ClaimState]:
        states = []
        for ((order, _, actor), *_), (workload, binding) in zip(self._decisions, steps, strict=False):
            assert binding
            state = state_of(order, workload.uuid, binding)
            job = self.gate.record(tx, order._replace(consumer_uuid=workload.uuid), workload.spec.amounts)
            stored = state.claim._replace(is_job=True, lease_id=job.lease_id) if job else state.claim
            consumer_details.insert_claim(tx, stored)
            self._context.learn(tx, order.request)
            if ttl := job.ttl // 1000 if job and job.ttl else order.ttl:
                stored = leases.renew(tx, stored, ttl, is_first=True) or stored
            if actor:
                tx.journal.actors[workload.uuid] = actor
            states.append(state._replace(claim=stored, job=job))
        return states

    def _workload_for(self, tx: Transaction, order: ClaimOrder) -> Workload:
        workload = demands.workload_for(tx, self._context, self.gate.snapshot, order, self._rules)
        workload.uuid = workload.uuid or str(uuid.uuid4())
        return workload

    def _add(self, request: Request, workload: Workload, winner: Choice) -> None:
        self._decisions.append(_Decision(request, workload, winner, _penalty(workload, winner.binding)))
        self.roots |= roots_of([winner.binding])
        self._amounts.update(workload.spec.amounts)
        self._keyed |= _keyed(request.order)
        self._writes += len(_roots_taken_from(winner.binding))

    def _confirmed(self, locked: Snapshot) -> list[Step]:
        """Takes the steps that still hold on the locked trees, and then chooses again for the others."""
        state = State(self._scheduler.state.fleet, snapshot=locked)
        scheduler, failed = self._scheduler.on(state), []
        for at, (decision, (workload, planned)) in enumerate(zip(self._decisions, self._steps, strict=True)):
            binding = as_locked(planned, locked)
            is_good = binding and not self._ranks_lower(decision, workload, binding)
            if not is_good or take_steps(state, [(workload, binding)]):
                failed.append(at)
        if failed and len(self._steps) > 1:
            self._context.note_lost_race()
        workloads = [workload for workload, _ in self._steps]
        for at in failed:
            if not (binding := self._chosen_again(scheduler, self._decisions[at], workloads[at])):
                del workloads[at:]
                break
            state.apply(workloads[at], binding)
        bindings = state.undo(state.changes)  # The constraints count what has been applied.
        if not workloads:
            raise Overtaken("Another request filled or changed the chosen hosts.")
        return [(workload, bindings[workload]) for workload in workloads]

    def _chosen_again(self, scheduler: Scheduler, decision: _Decision, workload: Workload) -> Binding | None:
        """Chooses among the locked hosts that meet the same preferences."""
        spec = Spec(decision.winner.score.query, workload.spec.strategy)
        choice = next(scheduler.choices(replace(workload, spec=spec)), None)
        if not choice or self._ranks_lower(decision, workload, choice.binding):
            return None
        return choice.binding._replace(preferred=decision.winner.binding.preferred)

    def _could_ever_fit(self) -> bool:
        return Proofs(self._scheduler).first_empty_host_for(self._workload) is not None

    def _spare_bindings(self) -> Iterator[Binding]:
        """Yields runners-up that meet the same preferences. Under `apart`, each is in another domain."""
        alike = itertools.takewhile(lambda one: one.score is self.winner.score, self.runners_up)
        bindings, workload = (one.binding for one in alike), self._workload.without_ties()
        yield from unique_everseen(bindings, lambda one: wider_domains(workload, one.host) or one.host)

    def _ranks_lower(self, decision: _Decision, workload: Workload, binding: Binding) -> bool:
        """Returns whether a soft constraint now likes this host less than it liked the winner."""
        return _penalty(workload, binding) > decision.penalty and self._spares < _SPARES_TO_GIVE_WAY


def state_of(order: ClaimOrder, consumer_uuid: str, binding: Binding) -> ClaimState:
    """Returns a claim as it is with this binding."""
    preferred = [order.stated["prefer"][number] for number in binding.preferred]
    planned = Planned(binding.host.root.uuid, binding.allocations, binding.mappings, preferred)
    shown = {planned.root_uuid, *(one for served in planned.mappings.values() for one in served)}
    names = {one.uuid: one.name for tree in binding.trees for one in tree.providers if one.uuid in shown}
    stated = {"strategy": DEFAULT_STRATEGY, **order.stated}
    stored = StoredClaim(consumer_uuid, order.request, stated, planned, project_id=order.owner.project_id)
    described = attributes_in(binding.trees, shown)
    return ClaimState(stored, order.owner, order.consumer_type, planned, names, provider_attributes=described)


def _claim(decision: _Decision, binding: Binding) -> Claim:
    order = decision.request.order
    return Claim(decision.workload.uuid, binding.allocations, order.owner, order.consumer_type)


def _keyed(order: ClaimOrder) -> dict[consumer_details.Key, object]:
    """Returns how a claim states each of its constraints that have a key."""
    return {key: order.stated[key.field] for key in consumer_details.keys_in(order.owner.project_id, order.stated)}


def _penalty(workload: Workload, binding: Binding) -> int:
    return sum([sum(one.penalty(None, binding.host)) for one in workload.constraints])


def _roots_taken_from(binding: Binding) -> set[int]:
    uuids = {provider.uuid for provider, _, _ in binding.takes}
    return {tree.root_id for tree in binding.trees if not uuids.isdisjoint(tree.uuids)}
