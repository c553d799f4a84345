"""Writes changes to groups.

A plan is made on a snapshot and checked again under the trees' locks. One that lost a race is made again, so a refusal
only ever comes from a snapshot without room. A planner that keeps losing locks every tree that it could choose first.
"""

import logging
from collections.abc import Callable, Iterable
from dataclasses import replace

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.index import loader, narrowing
from placement.db.store import node_groups
from placement.model.errors import NoRoom, Unavailable
from placement.model.node_groups import CONSUMER_TYPE, GroupState, NodeGroup, NotAdmitted
from placement.model.records import Allocation, Claim
from placement.services import claims
from placement.services.node_groups import admission, members
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.planning import GroupChange

LOG = logging.getLogger(__name__)
Planner = Callable[[Transaction], GroupChange]

_HOPEFUL_ROUNDS = 2
_MAX_ROUNDS = 12
_PLANNING_SECONDS = 60


class _Outdated(Exception):
    """Something that a plan rests on has changed."""


def carry_out(database: Database, plan: Planner) -> GroupState:
    for lost in range(_MAX_ROUNDS):
        change = database.read(plan)
        try:
            if lost < _HOPEFUL_ROUNDS:
                return database.write(_write_planned, change)
            return database.write(_plan_and_write, change, plan)
        except (_Outdated, NoRoom) as error:
            cause = error
    LOG.error("A node group's plan failed its check %d times, last with: %s", _MAX_ROUNDS, cause)
    raise Unavailable(
        f"The plan failed its check against the allocations {_MAX_ROUNDS} times, and nothing was claimed. "
        "If another service has written to this database, run placement-manage db sync."
    )


def update(tx: Transaction, uuid: str, draft: Draft) -> NodeGroup:
    if draft.violations:
        raise NotAdmitted(draft.violations)
    columns = dict(draft.fields)
    group = _lock(tx, uuid, columns.get("generation"))
    columns["generation"] = group.generation + 1
    group = replace(group, **columns)
    admission.check_name_is_free(tx, group)
    node_groups.update(tx, uuid, **columns)
    return group


def delete(tx: Transaction, uuid: str, generation: int | None) -> None:
    _lock(tx, uuid, generation)
    claims.release(tx, node_groups.consumers_of(tx, [uuid]))
    node_groups.delete(tx, uuid)


def _lock(tx: Transaction, uuid: str, generation: int | None) -> NodeGroup:
    """Groups are locked before trees. Whoever takes this lock goes on to change the row, which Galera needs."""
    node_groups.lock(tx, uuid)
    group = members.find(tx, uuid)
    admission.check_generation(group.generation, generation)
    return group


def _write_planned(tx: Transaction, change: GroupChange) -> GroupState:
    if not change.is_new:
        _lock(tx, change.group.uuid, change.group.generation)
    return _write(tx, change)


def _plan_and_write(tx: Transaction, earlier: GroupChange, plan: Planner) -> GroupState:
    """Nothing that `earlier` could choose from can change between the plan and its write."""
    if not earlier.is_new:
        _lock(tx, earlier.group.uuid, earlier.group.generation)
    tx.expect_pause(_PLANNING_SECONDS)
    locks.lock_trees(tx, [*earlier.considered, *(one.root_id for one in earlier.held)], structure=False)
    return _write_planned(tx, plan(tx))


def _write(tx: Transaction, change: GroupChange) -> GroupState:
    group = change.group
    if change.is_new:
        admission.check_name_is_free(tx, group)
        node_groups.insert(tx, group)
    else:
        group = replace(group, generation=group.generation + 1)
        node_groups.update(tx, group.uuid, node_count=group.node_count, generation=group.generation)

    new = [Claim(member.consumer_uuid, member.allocations, group.owner, CONSUMER_TYPE) for member in change.added]
    locked = claims.lock(tx, [row.consumer_uuid for row in change.rows], claims.providers_named(new))
    if _amounts(locked.held) != _amounts(change.held):
        raise _Outdated("A member was moved or released.")
    chosen = loader.load(tx, narrowing.versions_of(tx, change.structures))
    if {tree.root_id: tree.structure_version for tree in chosen} != change.structures:
        raise _Outdated("A chosen tree was changed.")

    staying = {member.position for member in change.survivors}
    if gone := [row for row in change.rows if row.position not in staying]:
        # A member that was missing is let go, even if its consumer has just come back.
        claims.release(tx, [row.consumer_uuid for row in gone if row.consumer_uuid in locked.consumers])
        node_groups.drop_members(tx, group.uuid, [row.position for row in gone])
    claims.apply(tx, new, claims.Locked(locked.providers, {}, []))
    node_groups.add_members(tx, group.uuid, change.added)
    return change.outcome._replace(group=group)


def _amounts(held: Iterable[Allocation]) -> set[tuple[str, int, int, int, int]]:
    return {(one.consumer_uuid, one.root_id, one.provider_id, one.class_id, one.used) for one in held}
