"""Gives a claim another request on its host. Only what it gains is subject to the quota and the line."""

import contextlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import consumer_details, consumers, jobs
from placement.engine.scheduler.resizing import Resizer
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.ordering import Objection
from placement.engine.state.overlay import Take
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Spec, Step, Workload
from placement.model.claims import ClaimState
from placement.model.errors import Conflict, Invalid, NoRoom
from placement.model.jobs import NO_TERMS, Job, Terms
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.records import Claim, Owner, Planned, Visible
from placement.model.snapshot import Snapshot
from placement.services import allocations, anchors, constraints
from placement.services.commit import Overtaken, Proposal, commit, roots_of
from placement.services.context import Context
from placement.services.locating import mappings_for
from placement.services.queue.admission import Admission, Ticket
from placement.services.scheduling import lookup


class NotResizable(Conflict):
    code = "placement.claim.not_resizable"


def resize(
    database: Database, context: Context, uuid: str, request: str, visible: Visible, ticket: Callable[[Owner], Ticket]
) -> ClaimState:
    """Changes a claim's request, allocations and mappings, and returns the claim. `ticket` is given its owner."""

    def propose(tx: Transaction, spares: int) -> Proposal[ClaimState]:
        state = lookup.show(tx, context, uuid, visible)
        return _Resize(tx, context, state, request, ticket(state.owner), spares)

    return commit(database, propose)


class _Growth(Admission):
    """Admits what a claim gains. What it holds already is in its project's usage."""

    amounts: Mapping[str, int]

    def check(self, tx: Transaction, steps: Sequence[Step]) -> None:
        [(workload, binding)] = steps
        assert binding
        gained = [(binding.host.root, name, amount) for name, amount in self.amounts.items()]
        super().check(tx, [(workload, binding._replace(takes=gained))])


class _Resize(Proposal[ClaimState]):
    def __init__(
        self, tx: Transaction, context: Context, state: ClaimState, request: str, ticket: Ticket, spares: int
    ) -> None:
        self._context, self._state, self._request = context, state, request
        self._uuid, self.owner = state.claim.consumer_uuid, state.owner
        self._check_state(tx, state.job)
        self._asked = anchors.checked(tx, context.parse(tx, request))
        requires = {field: value for field, value in state.claim.stated.items() if field == "requires"}
        query = constraints.parse_needs(tx, context, self._asked, requires).query
        self._spec = Spec(replace(query, heeds_cordons=False))
        held = sum(map(Counter, state.now.allocations.values()), Counter[str]())
        self._about_room = ""
        if growth := self._spec.amounts - held:
            self.gate = gate = _Growth(tx, context, self.owner, _remaining_terms(tx, state.job), ticket, spares)
            gate.amounts, self._about_room = growth, gate.about_room
            gate.check_quota(tx, growth)
        self._scheduler = context.scheduler(tx, self.gate.fleet if self.gate else snapshots.whole_fleet(tx))
        workload = self._workload_on(self._scheduler.state.snapshot)
        resizer = Resizer(self._scheduler, workload)
        if not (binding := resizer.binding()):
            raise self._refusal(workload, resizer)
        self._step, self._generation = (workload, binding), consumers.by_uuid(tx, [self._uuid])[self._uuid].generation
        self.roots = roots_of([binding]) | {one.root_id for one in consumers.allocations_of(tx, [self._uuid])}

    def lock(self, tx: Transaction) -> None:
        """Takes no lock, since a claim that keeps its host changes nothing that a constraint counts."""

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        consumer = allocations.lock(tx, [self._uuid], ()).consumers.get(self._uuid)
        stored, before = consumer_details.claims_among(tx, [self._uuid]).get(self._uuid), self._state.claim
        if not (consumer and stored) or (consumer.generation, consumer.owner) != (self._generation, self.owner):
            raise Overtaken("The claim was changed or released.")
        if (stored.request, stored.stated, stored.planned) != (before.request, before.stated, before.planned):
            raise Overtaken("The claim was changed.")
        self._check_state(tx, jobs.lock(tx, self._uuid) if stored.is_job else None)
        return [self._step]

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        scheduler: Scheduler = self._scheduler.on(State(self._scheduler.state.fleet, snapshot=locked))
        workload = self._workload_on(locked)
        if not (binding := Resizer(scheduler, workload).binding()):
            raise Overtaken("The room on the claim's host was taken.")
        return [(workload, binding)]

    def write_moves(self, tx: Transaction, moves: Sequence[tuple[Workload, Binding]]) -> None:
        """The commit has judged the held room, of which this claim may be allowed more than a plain write is."""
        [(_, binding)] = moves
        claim = Claim(self._uuid, binding.allocations, self.owner, checks_generation=False)
        allocations.apply(tx, [claim], allocations.lock(tx, [self._uuid], binding.allocations), are_placed=True)

    def record(self, tx: Transaction, steps: Sequence[Step]) -> ClaimState:
        [(_, binding)], now = steps, self._state.now
        assert binding
        is_same = (self._request, binding.allocations) == (self._state.claim.request, now.allocations)
        mappings = (is_same and now.mappings) or binding.mappings
        preferred = [text for text in now.preferred if self._meets(tx, binding, text)]
        planned = Planned(now.root_uuid, binding.allocations, mappings, preferred)
        consumer_details.replace_request(tx, self._uuid, self._request, planned)
        return lookup.show(tx, self._context, self._uuid, lambda _: True)

    def _check_state(self, tx: Transaction, job: Job | None) -> None:
        if job and job.state == "waiting":
            raise NotResizable("The claim still waits in the line. Withdraw it, and claim again with the new request.")
        if job and job.state == "preempted":
            raise NotResizable("The claim has been preempted, and its room is promised to other work.")
        if self._state.claim.project_id not in (None, self.owner.project_id):
            raise NotResizable("Another project made the claim. Release it, and claim again with the new request.")
        if (details := consumer_details.of(tx, [self._uuid]).get(self._uuid)) and details.move:
            raise NotResizable(
                "The claim is being moved, and holds room on both the source and the target. "
                "Confirm or revert the move first."
            )

    def _workload_on(self, snapshot: Snapshot) -> Workload:
        now, takes = self._state.now, list[Take]()
        host = snapshot.tree_with(now.root_uuid)
        for uuid, amounts in now.allocations.items():
            tree = snapshot.tree_with(uuid)
            provider = tree.providers[tree.uuids.index(uuid)] if tree else None
            if not tree and self.gate and self._state.job and self._state.job.terms.reservation:
                raise NotResizable("The claim cannot grow, because its reservation no longer has room on its host.")
            if not (host and provider and (tree is host or provider.is_pool)):
                raise NotResizable("The claim holds room on several hosts, as in the middle of a move.")
            takes += [(provider, name, amount) for name, amount in amounts.items() if name in provider.stocks]
        assert host
        return Workload(self._uuid, self._spec).at(Binding(host, takes, {}))

    def _meets(self, tx: Transaction, binding: Binding, preference: str) -> bool:
        """Returns whether the new binding meets a preference. One that names a group which is gone is not met."""
        both: Query | None = None
        with contextlib.suppress(Invalid):
            [wanted] = constraints.parse_needs(tx, self._context, self._asked, {"prefer": [preference]}).preferences
            both = self._asked.joined(wanted)
        return bool(both and mappings_for(both, binding.host, binding.pools, binding.allocations, self._context.budget))

    def _refusal(self, workload: Workload, resizer: Resizer) -> NoRoom:
        could_fit, host = resizer.could_fit(), workload.host
        self._scheduler.budget.check("whether the claim can be resized")
        assert host
        reason = "has no room for the request" if could_fit else "could never serve the request"
        reason += " on the providers that the claim has, even with more providers added"
        if could_fit and (host.cordons or DISABLED_TRAIT in host.root.traits):
            reason += "; a claim cannot grow on a cordoned or disabled provider"
        if could_fit and self._about_room:
            reason += f"; {self._about_room}"
        verdict = "full" if could_fit else "impossible"
        return NoRoom(f"The claim is unchanged: its host {reason}.", "placement.no_room", {"verdict": verdict})


def _remaining_terms(tx: Transaction, job: Job | None) -> Terms:
    """Returns a job's terms, with the time that it has left as its duration."""
    if not (job and job.ends_at):
        return job.terms if job else NO_TERMS
    return job.terms._replace(duration=max(1, -((clock.now(tx) - job.ends_at) // 1000)))
