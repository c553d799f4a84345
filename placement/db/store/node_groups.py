"""Node group rows and their members' rows."""

import contextlib
import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa

from placement.db.core.journal import State
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, MANY_KEYS, Transaction
from placement.db.tables import allocations, by_class, name_of_class, node_group_members, node_groups, resource_classes
from placement.model.labels import Label, format_label
from placement.model.node_groups import Member, NodeGroup, Spread
from placement.model.records import Owner, Planned, Usage

_groups, _members = node_groups.c, node_group_members.c
_GROUPS = sa.select(node_groups).where(_groups.uuid.in_(KEYS)).order_by(_groups.uuid)
_HEADINGS = sa.select(
    _groups.uuid, _groups.project_id, _groups.user_id, _groups.node_count, _groups.name, _groups.cluster
)
_INSERT, _ADD_MEMBER = Prepared(node_groups.insert().inline()), Prepared(node_group_members.insert().inline())
_UPDATE = node_groups.update().where(_groups.uuid == sa.bindparam("group"))
_LOCK = _UPDATE.values(generation=_groups.generation)
_OF_GROUPS = _members.group_uuid.in_(KEYS)
_MEMBERS = sa.select(
    _members.group_uuid, _members.position, _members.consumer_uuid, _members.root_uuid, _members.planned
).where(_OF_GROUPS)
_CONSUMERS = sa.select(_members.consumer_uuid).where(_OF_GROUPS)
_DROP_MEMBERS = node_group_members.delete().where(
    _members.group_uuid == sa.bindparam("group"), _members.position.in_(KEYS)
)
_HELD = allocations.c.consumer_id.in_(KEYS)
_HOLDERS = sa.select(sa.func.count(allocations.c.consumer_id.distinct())).where(_HELD)
_AMOUNTS = (
    sa.select(name_of_class, sa.func.sum(allocations.c.used))
    .where(_HELD, resource_classes.c.id == allocations.c.resource_class_id)
    .group_by(by_class)
)


class Heading(NamedTuple):
    uuid: str
    owner: Owner
    node_count: int
    name: str
    cluster: str


class MemberRow(NamedTuple):
    """A member as it was placed."""

    position: int
    consumer_uuid: str
    planned: Planned


def by_uuid(tx: Transaction, uuids: Iterable[str]) -> list[NodeGroup]:
    rows = [dict(zip(_groups.keys(), row, strict=True)) for row in tx.rows_in(_GROUPS, uuids)]
    for row in rows:
        row.update(spread=Spread(**orjson.loads(row["spread"])), domains=orjson.loads(row["domains"]))
        texts = ",".join(filter(None, [row.pop("within_label"), row.pop("within_outer")]))
        row.update(within=tuple(Label(*text.split("=")) for text in texts.split(",") if text))
    return [NodeGroup(**row) for row in rows]


def headings(tx: Transaction, equal: Mapping[str, str]) -> list[Heading]:
    """The groups whose columns have these values, by UUID."""
    rows = tx.rows(_headings_by(*equal), **equal)
    return sorted(Heading(uuid, Owner(project, user), *rest) for uuid, project, user, *rest in rows)


@functools.cache
def _headings_by(*columns: str) -> Prepared:
    return Prepared(_HEADINGS.where(*(_groups[name] == sa.bindparam(name) for name in columns)))


def insert(tx: Transaction, group: NodeGroup) -> None:
    encoded = {"spread": _json(group.spread.given), "domains": _json(group.domains)}
    columns = _fields(group) | encoded
    within, *outer = [format_label(*label) for label in columns.pop("within")] or [""]
    tx.run_each(_INSERT, [{**columns, "within_label": within or None, "within_outer": ",".join(outer)}])
    tx.journal.note("node_group", group.uuid, None, _described(group))


def lock(tx: Transaction, uuid: str) -> None:
    tx.run(_LOCK, group=uuid)


def update(tx: Transaction, uuid: str, **columns: Any) -> None:
    encoded = {"spread": _json(columns["spread"].given)} if "spread" in columns else {}
    with _noted(tx, uuid):
        tx.run(_UPDATE, group=uuid, **columns | encoded)


def delete(tx: Transaction, uuid: str) -> None:
    tx.run_in(node_group_members.delete().where(_OF_GROUPS), [uuid])
    with _noted(tx, uuid):
        tx.run(node_groups.delete().where(_groups.uuid == uuid))


@contextlib.contextmanager
def _noted(tx: Transaction, uuid: str) -> Iterator[None]:
    before = _state(tx, uuid)
    yield
    tx.journal.note("node_group", uuid, before, _state(tx, uuid))


def _state(tx: Transaction, uuid: str) -> State | None:
    return next(map(_described, by_uuid(tx, [uuid])), None)


def _described(group: NodeGroup) -> State:
    within = format_label(*group.within[0]) if group.within else None
    facts = _fields(group) | {"spread": group.spread.given, "within": within}
    del facts["uuid"], facts["generation"]
    return State(facts, names={group.uuid: group.name})


def members_of(tx: Transaction, group_uuids: Collection[str]) -> dict[str, list[MemberRow]]:
    found: dict[str, list[MemberRow]] = {uuid: [] for uuid in group_uuids}
    for group, position, consumer, root, planned in sorted(tx.rows_in(_MEMBERS, group_uuids)):
        found[group].append(MemberRow(position, consumer, Planned(root, **orjson.loads(planned))))
    return found


def groups_of(tx: Transaction, consumer_uuids: Collection[str]) -> dict[str, str]:
    """By consumer."""
    statement = sa.select(_members.consumer_uuid, _members.group_uuid)
    is_listed = _members.consumer_uuid.in_(KEYS)
    many = len(consumer_uuids) > MANY_KEYS
    rows = tx.rows(statement) if many else tx.rows_in(statement.where(is_listed), consumer_uuids)
    return {consumer: group for consumer, group in rows if consumer in consumer_uuids}


def headings_of(tx: Transaction, consumer_uuids: Collection[str]) -> dict[str, Heading]:
    """Returns each member's group, by consumer."""
    groups = groups_of(tx, consumer_uuids)
    rows = tx.rows_in(_HEADINGS.where(_groups.uuid.in_(KEYS)), set(groups.values()))
    found = {uuid: Heading(uuid, Owner(project, user), *rest) for uuid, project, user, *rest in rows}
    return {consumer: found[group] for consumer, group in groups.items() if group in found}


def consumers_of(tx: Transaction, group_uuids: Iterable[str]) -> list[str]:
    return [uuid for (uuid,) in tx.rows_in(_CONSUMERS, group_uuids)]


def add_members(tx: Transaction, group_uuid: str, members: Iterable[Member]) -> None:
    rows = [
        {
            "group_uuid": group_uuid,
            "position": member.position,
            "consumer_uuid": member.consumer_uuid,
            "root_uuid": member.root_uuid,
            "planned": _json({"allocations": member.allocations, "mappings": member.mappings}),
        }
        for member in members
    ]
    tx.run_each(_ADD_MEMBER, rows)


def drop_members(tx: Transaction, group_uuid: str, positions: Iterable[int]) -> None:
    tx.run_in(_DROP_MEMBERS, positions, group=group_uuid)


def usage_of(tx: Transaction, consumer_uuids: Collection[str]) -> Usage:
    amounts: Counter[str] = Counter()
    for name, used in tx.rows_in(_AMOUNTS, consumer_uuids):
        amounts[name] += int(used)
    return Usage(dict(sorted(amounts.items())), sum(count for (count,) in tx.rows_in(_HOLDERS, consumer_uuids)))


def _fields(group: NodeGroup) -> dict[str, Any]:
    return {field.name: getattr(group, field.name) for field in dataclasses.fields(group)}


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
