"""Writes changes to groups."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import node_groups
from placement.engine.capacity.hosts import Booking
from placement.engine.state.overlay import Overlay
from placement.model.node_groups import CONSUMER_TYPE, GroupState, NodeGroup, NotAdmitted, Violation
from placement.model.records import Allocation, Claim
from placement.model.snapshot import Snapshot
from placement.services import allocations
from placement.services.commit import Overtaken, Proposal, commit
from placement.services.node_groups import admission, members
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.planning import GroupChange

Planner = Callable[[Transaction, int], GroupChange]
"""Takes the number of spare members to find runners-up for."""


def carry_out(database: Database, plan: Planner) -> GroupState:
    def propose(tx: Transaction, spares: int) -> Proposal[GroupState]:
        change = plan(tx, spares)
        return Proposal(
            change.bookings,
            [*change.runners_up, *(allocation.root_id for allocation in change.held)],
            functools.partial(_lock_first, change),
            functools.partial(_place_again, change),
            functools.partial(write, change),
        )

    return commit(database, propose)


def update(tx: Transaction, uuid: str, draft: Draft) -> NodeGroup:
    if draft.violations:
        raise NotAdmitted(draft.violations)
    columns = dict(draft.fields)
    group = _lock(tx, uuid, columns.get("generation"))
    if "spread" in columns:
        if not group.spread.label:
            raise NotAdmitted(
                [Violation("spread.max_skew", "required", "The group has no spread.label to be skewed over.")]
            )
        columns["spread"] = group.spread._replace(**columns["spread"])
    columns["generation"] = group.generation + 1
    group = replace(group, **columns)
    admission.check_name_is_free(tx, group)
    node_groups.update(tx, uuid, **columns)
    return group


def delete(tx: Transaction, uuid: str, generation: int | None) -> None:
    _lock(tx, uuid, generation)
    allocations.release(tx, node_groups.consumers_of(tx, [uuid]))
    node_groups.delete(tx, uuid)


def lock_cluster(tx: Transaction, project_id: str, name: str) -> None:
    """Orders the changes to which groups a cluster has. It goes before their own locks."""
    locks.lock_by_digest(tx, "cluster", project_id, name)


def _lock_first(change: GroupChange, tx: Transaction) -> bool:
    group = change.group
    if not change.is_new:
        _lock(tx, group.uuid, group.generation)
    elif group.cluster:
        lock_cluster(tx, group.project_id, group.cluster)
        if admission.cluster_domain(tx, {"project_id": group.project_id, "cluster": group.cluster}) != group.within:
            raise Overtaken("Its cluster was made or deleted.")
    return False


def _lock(tx: Transaction, uuid: str, generation: int | None) -> NodeGroup:
    """Groups are locked before trees. Whoever takes this lock goes on to change the row, which Galera needs."""
    node_groups.lock(tx, uuid)
    group = members.find(tx, uuid)
    admission.check_generation(group.generation, generation)
    return group


def _place_again(change: GroupChange, locked: Snapshot) -> Sequence[Booking]:
    if first := change.growth:
        again = first.on_locked(change.group, Overlay(locked))
        if len(bookings := again.place(change.group, change.survivors).bookings) == len(change.bookings):
            return bookings
    raise Overtaken("The chosen hosts were taken or changed.")


def write(change: GroupChange, tx: Transaction, bookings: Sequence[Booking]) -> GroupState:
    added = change.new_members(bookings)
    group = change.group
    if change.is_new:
        admission.check_name_is_free(tx, group)
        node_groups.insert(tx, group)
    else:
        group = replace(group, generation=group.generation + 1)
        node_groups.update(tx, group.uuid, node_count=group.node_count, generation=group.generation)

    new = [Claim(member.consumer_uuid, member.allocations, group.owner, CONSUMER_TYPE) for member in added]
    locked = allocations.lock(tx, [row.consumer_uuid for row in change.rows], ())
    if _amounts(locked.held) != _amounts(change.held):
        raise Overtaken("A member was moved or released.")

    staying = {member.position for member in change.survivors}
    if gone := [row for row in change.rows if row.position not in staying]:
        # A member that was missing is let go, even if its consumer has just come back.
        allocations.release(tx, [row.consumer_uuid for row in gone if row.consumer_uuid in locked.consumers])
        node_groups.drop_members(tx, group.uuid, [row.position for row in gone])
    allocations.add(tx, new)
    node_groups.add_members(tx, group.uuid, added)
    return change.outcome(added)._replace(group=group)


def _amounts(held: Iterable[Allocation]) -> set[tuple[str, int, int, int, int]]:
    return {(one.consumer_uuid, one.root_id, one.provider_id, one.class_id, one.used) for one in held}
