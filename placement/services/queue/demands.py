"""Tries a waiting claim or cluster on a fleet, with the scheduler that would place it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from placement.db.core.transaction import Transaction
from placement.db.store import jobs
from placement.engine.budget import Budget
from placement.engine.planners import neighbourhoods
from placement.engine.queue.demand import Demand, Place, room_of
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.state import State
from placement.engine.state.workloads import Spec, Workload
from placement.model.claims import DEFAULT_STRATEGY, ClaimOrder
from placement.model.errors import Invalid, TooComplex
from placement.model.holds import Room
from placement.model.jobs import Job
from placement.model.snapshot import Snapshot
from placement.services import anchors, constraints
from placement.services.clusters import planning as clusters
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner
from placement.services.constraints import RuleReader
from placement.services.context import Context
from placement.services.node_groups.admission import Draft


def workload_for(
    tx: Transaction, context: Context, snapshot: Snapshot, order: ClaimOrder, rules: RuleReader | None = None
) -> Workload:
    """Returns a claim as a workload that is still to be placed. Claims that are placed together share their `rules`."""
    needs = constraints.parse_needs(tx, context, anchors.checked(tx, context.parse(tx, order.request)), order.stated)
    constraints.check_labels(order.stated, snapshot.labels)
    return Workload(
        order.consumer_uuid or "",
        Spec(needs.query.on_enabled_hosts(), needs.strategy or DEFAULT_STRATEGY, needs.preferences),
        (rules or RuleReader(context, snapshot)).for_new(tx, order.owner.project_id, order.stated),
    )


def body_of(asked: ClaimOrder | ClusterDraft) -> dict[str, Any]:
    """Returns what must be stored to place a job later. Jobs with equal bodies fit the same room."""
    if isinstance(asked, ClaimOrder):
        return {"request": asked.request, "stated": asked.stated, "consumer_type": asked.consumer_type}
    groups = [one.fields for one in asked.groups]
    return {"within": asked.within, "node_groups": groups, "consumer_type": asked.consumer_type}


def asked_by(job: Job, body: Mapping[str, Any]) -> ClaimOrder | ClusterDraft:
    ttl = job.ttl and job.ttl // 1000
    if job.kind == "claim":
        return ClaimOrder(body["request"], body["stated"], job.owner, body["consumer_type"], job.id, ttl, job.terms)
    groups = [Draft(fields, []) for fields in body["node_groups"]]
    return ClusterDraft(job.name, job.owner, body["within"], groups, body["consumer_type"], ttl, job.terms)


def demand_of(tx: Transaction, context: Context, snapshot: Snapshot, job: Job) -> Demand:
    """Returns a job's demand. One that names something which no longer exists fits nowhere."""
    try:
        return checked_demand_of(tx, context, snapshot, job)
    except (Invalid, TooComplex):
        return _Nowhere()


def checked_demand_of(tx: Transaction, context: Context, snapshot: Snapshot, job: Job) -> Demand:
    if (body := jobs.body_of(tx, job.id)) is None:
        return _Nowhere()
    if isinstance(asked := asked_by(job, body), ClaimOrder):
        return ClaimDemand(context, workload_for(tx, context, snapshot, asked))
    groups = clusters.admit(tx, context, asked, context.scheduler(tx, snapshot))
    return _ClusterDemand(tx, context, asked, groups)


class _Nowhere:
    def place(self, fleet: Snapshot, among: Place | None = None, strategy: str | None = None) -> Room | None:
        return None

    def places(self, fleet: Snapshot) -> Iterable[Place]:
        return ()


class ClaimDemand:
    def __init__(self, context: Context, workload: Workload) -> None:
        self._context, self._workload = context, workload

    def place(self, fleet: Snapshot, among: Place | None = None, strategy: str | None = None) -> Room | None:
        workload = replace(self._workload, spec=replace(self._workload.spec, strategy=strategy or "pack"))
        try:
            choice = next(_scheduler(self._context, fleet, among).choices(workload), None)
        except TooComplex:  # which must not stop the line for everyone else
            return None
        return room_of([choice.binding]) if choice else None

    def places(self, fleet: Snapshot) -> Iterator[Place]:
        hosts = neighbourhoods.nearest(State(self._context.fleet(fleet)), self._workload.spec)
        return ([host] for host in hosts if all(one.allows(None, host) for one in self._workload.constraints))


class _ClusterDemand:
    def __init__(self, tx: Transaction, context: Context, draft: ClusterDraft, groups: clusters.Groups) -> None:
        self._read, self._context, self._within, self._groups = tx.read, context, draft.within, groups

    def place(self, fleet: Snapshot, among: Place | None = None, strategy: str | None = None) -> Room | None:
        groups = [(group, replace(spec, strategy=strategy or spec.strategy)) for group, spec in self._groups]
        planner = ClusterPlanner(self._read, _scheduler(self._context, fleet, among), self._within, groups)
        try:
            changes = next(planner.placements(), None)
        except TooComplex:
            return None
        return room_of(one for change in changes for one in change.added.values()) if changes else None

    def places(self, fleet: Snapshot) -> Iterable[Place]:
        """Takes the domains of the loosest label, since the cluster may start in any of them."""
        planner = ClusterPlanner(self._read, _scheduler(self._context, fleet, None), self._within, self._groups)
        if not self._within:
            return [fleet.trees]
        level = len(self._within) - 1
        try:
            large_enough = {one.labels for one in planner.emptied().domains(level) if one.may_hold_it}
            roomiest = reversed(planner.domains(level, "emptied"))
        except TooComplex:
            return ()
        return (fleet.trees_of(one.root_ids.tolist()) for one in roomiest if one.labels in large_enough)


def _scheduler(context: Context, fleet: Snapshot, among: Place | None) -> Scheduler:
    is_part = among is not None and len(among) < fleet.tree_count
    hosts = fleet.trees_of(host.root_id for host in among or ()) if is_part else None
    return Scheduler(State(context.fleet(fleet), hosts=hosts), Budget(context.budget))
