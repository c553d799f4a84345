"""Makes, shows and deletes clusters. A cluster is the groups of one project that have its name."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import jobs, node_groups
from placement.engine.budget import Budget
from placement.engine.scheduler.gangs import place_gang
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.ordering import Objection
from placement.engine.state.state import State
from placement.engine.state.workloads import Step
from placement.model.claims import Renewal
from placement.model.errors import DuplicateName, NotFound
from placement.model.jobs import NO_TERMS, Job, Standing, cluster_id
from placement.model.node_groups import GroupState
from placement.model.records import Visible
from placement.model.snapshot import Snapshot
from placement.services import allocations
from placement.services.clusters import planning
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner
from placement.services.commit import Overtaken, Proposal, commit, roots_of
from placement.services.context import Context
from placement.services.node_groups import changes, growth, members
from placement.services.node_groups.planning import GroupChange, with_spares
from placement.services.queue import waiting
from placement.services.queue.admission import Admission, Ticket, job_for

_MAX_SPARE_DOMAINS = 16


class ClusterState(NamedTuple):
    groups: Sequence[GroupState]
    """Empty while it waits."""
    job: Job | None = None
    standing: Standing | None = None


def create(database: Database, context: Context, draft: ClusterDraft, ticket: Ticket) -> ClusterState:
    return commit(database, lambda tx, spares: _ClusterProposal(tx, context, draft, ticket, spares))


def preview(tx: Transaction, context: Context, draft: ClusterDraft, ticket: Ticket) -> ClusterState:
    gate = Admission(tx, context, draft.owner, draft.terms, ticket)
    [plan] = _best_plans(tx, context, context.scheduler(tx, gate.fleet), draft, gate, 1)
    return ClusterState([change.preview() for change in plan], job_for(draft, {})._replace(state="running"))


def show(tx: Transaction, context: Context, project_id: str, name: str, visible: Visible) -> ClusterState:
    job_id = cluster_id(project_id, name)
    if found := waiting.find(tx, context, job_id, visible):
        return ClusterState([], found.job, found.standing)
    groups = node_groups.by_uuid(tx, _uuids(tx, project_id, name, visible))
    states = members.states(tx, context, sorted(groups, key=lambda group: group.name))
    return ClusterState(states, jobs.by_id(tx, [job_id]).get(job_id))


def renew(tx: Transaction, project_id: str, name: str, visible: Visible, renewal: Renewal) -> None:
    """Makes a cluster's lease end so many seconds from now. A cluster that had none gets one."""
    # A start locks the job before the cluster, so the cluster is locked only if it has no job yet.
    if not (job := jobs.lock(tx, job_id := cluster_id(project_id, name))):
        changes.lock_cluster(tx, project_id, name)
    if not (job := job or jobs.lock(tx, job_id)):
        [group] = node_groups.by_uuid(tx, _uuids(tx, project_id, name, visible)[:1])
        jobs.insert(tx, job := Job(job_id, "cluster", name, group.owner, NO_TERMS, {}, "running"))
    if not (visible(job.owner) and waiting.renew(tx, job, *renewal)):
        raise _no_such_cluster(project_id, name)


def delete(tx: Transaction, project_id: str, name: str, visible: Visible, lease_id: str | None = None) -> None:
    """Releases a cluster, if its lease has this `lease_id` or none is given. One that waits is withdrawn."""
    if waiting.withdraw(tx, job_id := cluster_id(project_id, name), visible, lease_id):
        return
    lock(tx, project_id, name)
    uuids, job = _uuids(tx, project_id, name, visible), jobs.lock(tx, job_id)
    if lease_id and lease_id != (job and job.lease_id):
        raise _no_such_cluster(project_id, name)
    if job:
        jobs.learn_run_time(tx, job, clock.now(tx))
        jobs.delete(tx, job_id)
    release(tx, uuids)


def lock(tx: Transaction, project_id: str, name: str) -> list[str]:
    """Locks a cluster, its groups and its members' trees. Returns the UUIDs of the groups."""
    changes.lock_cluster(tx, project_id, name)
    uuids = [heading.uuid for heading in node_groups.headings(tx, {"project_id": project_id, "cluster": name})]
    for uuid in uuids:
        node_groups.lock(tx, uuid)
    allocations.lock(tx, node_groups.consumers_of(tx, uuids), ())
    return uuids


def release(tx: Transaction, group_uuids: Sequence[str], verb: str | None = None) -> None:
    allocations.release(tx, node_groups.consumers_of(tx, group_uuids), verb)
    for uuid in group_uuids:
        node_groups.delete(tx, uuid)


def _uuids(tx: Transaction, project_id: str, name: str, visible: Visible) -> list[str]:
    headings = node_groups.headings(tx, {"project_id": project_id, "cluster": name})
    if not (headings and all(visible(heading.owner) for heading in headings)):
        raise _no_such_cluster(project_id, name)
    return [heading.uuid for heading in headings]


def _no_such_cluster(project_id: str, name: str) -> NotFound:
    return NotFound(
        f"The project {project_id[:80]!r} has no cluster named {name[:80]!r}. "
        "A cluster is also gone once its time is over, or it has been preempted."
    )


def _best_plans(
    tx: Transaction, context: Context, scheduler: Scheduler, draft: ClusterDraft, gate: Admission, count: int
) -> list[list[GroupChange]]:
    """Returns the cluster's groups in each of the best domains, or raises the refusal."""
    planner = ClusterPlanner(tx.read, scheduler, draft.within, planning.admit(tx, context, draft, scheduler))
    planning.check_name_is_free(tx, draft)
    if gate.finds_waiting(cluster_id(draft.owner.project_id, draft.name)):
        raise DuplicateName(
            f"A cluster of the project {draft.owner.project_id!r} named {draft.name!r} is already waiting in the line."
        )
    amounts = planning.amounts_asked(planner.groups)
    gate.check_quota(tx, amounts, lambda: planner.verdict() == "full")
    if found := list(itertools.islice(planner.placements(), count)):
        return found
    gate.wait_if(lambda: planner.verdict() == "full", amounts)
    raise planner.refusal()


class _ClusterProposal(Proposal[ClusterState]):
    """A cluster in its best domain. Its runners-up are more hosts there, and the next domains."""

    gate: Admission

    def __init__(self, tx: Transaction, context: Context, draft: ClusterDraft, ticket: Ticket, spares: int) -> None:
        self._context, self._draft = context, draft
        self.owner, self.consumer_type = draft.owner, draft.consumer_type
        self.gate = Admission(tx, context, draft.owner, draft.terms, ticket, spares)
        self._scheduler = context.scheduler(tx, self.gate.fleet)
        self._plans = _best_plans(tx, context, self._scheduler, draft, self.gate, 1 + min(spares, _MAX_SPARE_DOMAINS))
        self.roots = roots = roots_of(one for plan in self._plans for change in plan for one in change.added.values())
        for change in self._plans[0] if spares else ():
            roots |= growth.runners_up(self._scheduler, with_spares(change.group, spares), change.spec, ())

    def lock(self, tx: Transaction) -> None:
        changes.lock_cluster(tx, self._draft.owner.project_id, self._draft.name)
        planning.check_name_is_free(tx, self._draft)

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        named = changes.labels_for(tx, self._plans[0])
        return [(one, change.added[one.uuid]) for change in self._plans[0] for one in change.workloads(named)]

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        named, exact = snapshots.labels_now(tx), Budget(self._context.budget)
        for plan in self._plans:
            scheduler = self._scheduler.on(State(self._scheduler.state.fleet, snapshot=locked))
            if not place_gang(scheduler, {change.group.name: change.workloads(named) for change in plan}, exact):
                return list(scheduler.state.changes.items())
        raise Overtaken("Another request filled or changed the chosen hosts.")

    def record(self, tx: Transaction, steps: Sequence[Step]) -> ClusterState:
        plan = next(plan for plan in self._plans if any(steps[0][0].uuid in change.added for change in plan))
        job = self.gate.record(tx, self._draft, planning.amounts_asked([(one.group, one.spec) for one in plan]))
        return ClusterState([changes.record(tx, self._context, change, steps) for change in plan], job)
