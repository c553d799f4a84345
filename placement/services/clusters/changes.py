"""Makes, shows and deletes clusters. A cluster is the groups of one project that have its name."""

import itertools
from collections.abc import Sequence

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import node_groups
from placement.engine.budget import Budget
from placement.engine.scheduler.gangs import place_gang
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.ordering import Objection
from placement.engine.state.state import State
from placement.engine.state.workloads import Step
from placement.model.errors import NotFound
from placement.model.node_groups import CONSUMER_TYPE, GroupState
from placement.model.records import Visible
from placement.model.snapshot import Snapshot
from placement.services import allocations
from placement.services.clusters import planning
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner
from placement.services.commit import Overtaken, Proposal, commit, roots_of
from placement.services.context import Context
from placement.services.node_groups import changes, growth, members
from placement.services.node_groups.planning import GroupChange, with_spares

_MAX_SPARE_DOMAINS = 16


def create(database: Database, context: Context, draft: ClusterDraft) -> list[GroupState]:
    return commit(database, lambda tx, spares: _ClusterProposal(tx, context, draft, spares))


def preview(tx: Transaction, context: Context, draft: ClusterDraft) -> list[GroupState]:
    [plan] = _best_plans(tx, context, context.scheduler(tx, snapshots.whole_fleet(tx)), draft, 1)
    return [change.preview() for change in plan]


def show(tx: Transaction, context: Context, project_id: str, name: str, visible: Visible) -> list[GroupState]:
    groups = node_groups.by_uuid(tx, _uuids(tx, project_id, name, visible))
    return members.states(tx, context, sorted(groups, key=lambda group: group.name))


def delete(tx: Transaction, project_id: str, name: str, visible: Visible) -> None:
    changes.lock_cluster(tx, project_id, name)
    uuids = _uuids(tx, project_id, name, visible)
    for uuid in uuids:
        node_groups.lock(tx, uuid)
    allocations.release(tx, node_groups.consumers_of(tx, uuids))
    for uuid in uuids:
        node_groups.delete(tx, uuid)


def _uuids(tx: Transaction, project_id: str, name: str, visible: Visible) -> list[str]:
    headings = node_groups.headings(tx, {"project_id": project_id, "cluster": name})
    if not (headings and all(visible(heading.owner) for heading in headings)):
        raise NotFound(f"The project {project_id[:80]!r} has no cluster named {name[:80]!r}.")
    return [heading.uuid for heading in headings]


def _best_plans(
    tx: Transaction, context: Context, scheduler: Scheduler, draft: ClusterDraft, count: int
) -> list[list[GroupChange]]:
    """Returns the cluster's groups in each of the best domains, or raises the refusal."""
    planner = ClusterPlanner(tx.read, scheduler, draft.within, planning.admit(tx, context, draft, scheduler))
    planning.check_name_is_free(tx, draft)
    if found := list(itertools.islice(planner.placements(), count)):
        return found
    raise planner.refusal()


class _ClusterProposal(Proposal[list[GroupState]]):
    """A cluster in its best domain. Its runners-up are more hosts there, and the next domains."""

    def __init__(self, tx: Transaction, context: Context, draft: ClusterDraft, spares: int) -> None:
        self._context, self._draft = context, draft
        self.owner, self.consumer_type = draft.owner, CONSUMER_TYPE
        self._scheduler = context.scheduler(tx, snapshots.whole_fleet(tx))
        self._plans = _best_plans(tx, context, self._scheduler, draft, 1 + min(spares, _MAX_SPARE_DOMAINS))
        self.roots = roots = roots_of(one for plan in self._plans for change in plan for one in change.added.values())
        for change in self._plans[0] if spares else ():
            roots |= growth.runners_up(self._scheduler, with_spares(change.group, spares), change.spec, ())

    def lock(self, tx: Transaction) -> None:
        changes.lock_cluster(tx, self._draft.owner.project_id, self._draft.name)
        planning.check_name_is_free(tx, self._draft)

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        named = snapshots.labels_now(tx)
        return [(one, change.added[one.uuid]) for change in self._plans[0] for one in change.workloads(named)]

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        named, exact = snapshots.labels_now(tx), Budget(self._context.budget)
        for plan in self._plans:
            scheduler = self._scheduler.on(State(self._scheduler.state.fleet, snapshot=locked))
            if not place_gang(scheduler, {change.group.name: change.workloads(named) for change in plan}, exact):
                return list(scheduler.state.changes.items())
        raise Overtaken("The chosen hosts were taken or changed.")

    def record(self, tx: Transaction, steps: Sequence[Step]) -> list[GroupState]:
        plan = next(plan for plan in self._plans if any(steps[0][0].uuid in change.added for change in plan))
        return [changes.record(tx, self._context, change, steps) for change in plan]
