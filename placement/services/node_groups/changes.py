"""Writes changes to groups."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import jobs, node_groups
from placement.engine.state.ordering import Objection
from placement.engine.state.state import State
from placement.engine.state.workloads import Step, Workload
from placement.model.constraints import Violation
from placement.model.jobs import cluster_id
from placement.model.labels import Label
from placement.model.node_groups import GroupState, NodeGroup, NotAdmitted
from placement.model.records import Allocation
from placement.model.snapshot import Snapshot
from placement.services import allocations
from placement.services.commit import Overtaken, Proposal, commit, roots_of
from placement.services.context import Context
from placement.services.node_groups import admission, growth, members
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.planning import GroupChange

Planner = Callable[[Transaction, int], GroupChange]
"""A function that plans a change. It takes the number of spare members to find runners-up for."""


def carry_out(database: Database, context: Context, plan: Planner) -> GroupState:
    """Commits a create or a scale."""
    return commit(database, lambda tx, spares: _GroupProposal(context, plan(tx, spares)))


class _GroupProposal(Proposal[GroupState]):
    def __init__(self, context: Context, change: GroupChange) -> None:
        self._context, self._change = context, change
        self.owner, self.consumer_type, self.gate = change.group.owner, change.consumer_type, change.gate
        self.roots = roots_of(change.added.values()).union(change.runners_up, (one.root_id for one in change.held))

    def lock(self, tx: Transaction) -> None:
        group = self._change.group
        if not self._change.is_new:
            _lock(tx, group.uuid, group.generation)
        elif group.cluster:
            lock_cluster(tx, group.project_id, group.cluster)
            admission.check_cluster_is_open(tx, group)
            if admission.cluster_domain(tx, {"project_id": group.project_id, "cluster": group.cluster}) != group.within:
                raise Overtaken("Another request created or deleted the group's cluster.")

    def steps(self, tx: Transaction, locked: Snapshot) -> Sequence[Step]:
        change = self._change
        held = allocations.lock(tx, [row.consumer_uuid for row in change.rows], ()).held if change.rows else []
        if _amounts(held) != _amounts(change.held):
            raise Overtaken("A member was moved or released.")
        leaving: list[Step] = [(Workload(uuid, change.spec), None) for uuid in sorted(change.leavers)]
        return [*leaving, *((one, change.added[one.uuid]) for one in self._workloads(tx))]

    def revise(self, tx: Transaction, locked: Snapshot, objection: Objection) -> Sequence[Step]:
        if first := self._change.scheduler:
            scheduler, workloads = first.on(State(first.state.fleet, snapshot=locked)), self._workloads(tx)
            if scheduler.place(workloads, growth.members_by_host(self._change.survivors)) == len(workloads):
                return list(scheduler.state.changes.items())
        raise Overtaken("Another request filled or changed the chosen hosts.")

    def record(self, tx: Transaction, steps: Sequence[Step]) -> GroupState:
        return record(tx, self._context, self._change, steps)

    def _workloads(self, tx: Transaction) -> list[Workload]:
        return self._change.workloads(labels_for(tx, [self._change]))


def labels_for(tx: Transaction, changes: Sequence[GroupChange]) -> Mapping[str, Label]:
    """Returns the labels as they are under the locks. It reads none if no rule of these groups goes by a label."""
    return snapshots.labels_now(tx) if any(one.group.spread.label or one.group.within for one in changes) else {}


def record(tx: Transaction, context: Context, change: GroupChange, steps: Sequence[Step]) -> GroupState:
    """Writes a group's rows, once the commit has written these steps. Those of other groups are passed over."""
    group = change.group
    added = change.new_members({one.uuid: binding for one, binding in steps if binding and one.uuid in change.added})
    if change.is_new:
        admission.check_name_is_free(tx, group)
        node_groups.insert(tx, group)
    else:
        group = replace(group, generation=group.generation + 1)
        node_groups.update(tx, group.uuid, node_count=group.node_count, generation=group.generation)
    staying = {member.position for member in change.survivors}
    node_groups.drop_members(tx, group.uuid, [row.position for row in change.rows if row.position not in staying])
    node_groups.add_members(tx, group.uuid, added)
    context.learn(tx, group.request, len(added))
    return change.outcome(added)._replace(group=group)


def update(tx: Transaction, uuid: str, draft: Draft) -> NodeGroup:
    if draft.violations:
        raise NotAdmitted(draft.violations)
    columns = dict(draft.fields)
    group = _lock(tx, uuid, columns.get("generation"))
    if "spread" in columns:
        if not group.spread.label:
            raise NotAdmitted(
                [
                    Violation(
                        "spread.max_skew",
                        "required",
                        "spread.max_skew needs spread.label, and the group has no spread.label.",
                    )
                ]
            )
        columns["spread"] = group.spread._replace(**columns["spread"])
    columns["generation"] = group.generation + 1
    group = replace(group, **columns)
    admission.check_name_is_free(tx, group)
    node_groups.update(tx, uuid, **columns)
    return group


def delete(tx: Transaction, uuid: str, generation: int | None) -> None:
    """Deletes a group and releases its members. A cluster's job ends with its last group."""
    if (group := members.find(tx, uuid)).cluster:
        lock_cluster(tx, group.project_id, group.cluster)
    _lock(tx, uuid, generation)
    allocations.release(tx, node_groups.consumers_of(tx, [uuid]))
    node_groups.delete(tx, uuid)
    if group.cluster and not node_groups.headings(tx, {"project_id": group.project_id, "cluster": group.cluster}):
        jobs.delete(tx, cluster_id(group.project_id, group.cluster))


def lock_cluster(tx: Transaction, project_id: str, name: str) -> None:
    """Locks a cluster's list of groups. Take this lock before the groups' own locks."""
    locks.lock_by_digest(tx, "cluster", project_id, name)


def _lock(tx: Transaction, uuid: str, generation: int | None) -> NodeGroup:
    """Locks a group, checks its generation, and returns it.

    Groups are locked before trees. Whoever takes this lock goes on to change the row, which Galera needs.
    """
    node_groups.lock(tx, uuid)
    group = members.find(tx, uuid)
    admission.check_generation(group.generation, generation)
    return group


def _amounts(held: Iterable[Allocation]) -> set[tuple[str, int, int, int, int]]:
    return {(one.consumer_uuid, one.root_id, one.provider_id, one.class_id, one.used) for one in held}
