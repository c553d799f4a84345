"""Finds and mends rows that contradict each other. It touches only the shared tables."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.store.consumers import STRANDED
from placement.db.tables import allocations, consumers, inventories, providers, resource_classes
from placement.model.parents import walk_up


class Lineage(NamedTuple):
    """A provider's place, as stored."""

    id: int
    uuid: str
    parent_id: int | None
    root_id: int | None


_LINEAGES = sa.select(providers.c.id, providers.c.uuid, providers.c.parent_provider_id, providers.c.root_provider_id)
_SAME_CONSUMER = allocations.c.consumer_id == consumers.c.uuid
_PROVIDERS_PARTS = inventories, tables.provider_traits, tables.provider_aggregates
_LOST_OWNER_PARTS = {
    "project_id": tables.lacks(tables.projects, consumers.c.project_id),
    "user_id": tables.lacks(tables.users, consumers.c.user_id),
    "consumer_type_id": sa.and_(
        consumers.c.consumer_type_id.is_not(None), tables.lacks(tables.consumer_types, consumers.c.consumer_type_id)
    ),
}
_NAMELESS_PARTS = {
    inventories: tables.lacks(resource_classes, inventories.c.resource_class_id),
    tables.provider_traits: tables.lacks(tables.traits, tables.provider_traits.c.trait_id),
    tables.provider_aggregates: tables.lacks(tables.aggregates, tables.provider_aggregates.c.aggregate_id),
}


def lineages(tx: Transaction) -> dict[int, Lineage]:
    return {row[0]: Lineage._make(row) for row in tx.rows(_LINEAGES)}


def with_ancestors(tx: Transaction, ids: Iterable[int]) -> dict[int, Lineage]:
    found: dict[int, Lineage] = {}
    level = set(ids)
    while level:
        read = list(map(Lineage._make, tx.rows_in(_LINEAGES.where(providers.c.id.in_(KEYS)), level)))
        found |= {one.id: one for one in read}
        level = {one.parent_id for one in read if one.parent_id is not None and one.parent_id not in found}
    return found


def true_roots(known: Mapping[int, Lineage]) -> dict[int, int | None]:
    """Where each provider's parents lead; None in or under a cycle. Each provider is visited once."""
    parents = {one.id: one.parent_id for one in known.values() if one.parent_id in known}
    roots: dict[int, int | None] = {}
    for start in known:
        path, above = walk_up(start, parents.get, roots)
        roots |= dict.fromkeys(path, path[-1] if above is None else roots.get(above))
    return roots


def empty_consumers(tx: Transaction) -> list[str]:
    return sorted(row[0] for row in tx.rows(sa.select(consumers.c.uuid).where(~sa.exists().where(_SAME_CONSUMER))))


def unrecorded_consumers(tx: Transaction) -> list[str]:
    """Those that have allocations but no row."""
    statement = sa.select(allocations.c.consumer_id).where(~sa.exists().where(_SAME_CONSUMER), ~STRANDED)
    return sorted(row[0] for row in tx.rows(statement.distinct()))


def ownerless_consumers(tx: Transaction) -> list[str]:
    """Those whose project, user or type has no row."""
    return sorted(row[0] for row in tx.rows(sa.select(consumers.c.uuid).where(sa.or_(*_LOST_OWNER_PARTS.values()))))


def replace_lost_owners(tx: Transaction, consumer_uuids: Collection[str], **ids: int | None) -> None:
    """`ids` are by column. The parts of an owner that still exist are kept."""
    for column, lost in _LOST_OWNER_PARTS.items():
        tx.run_in(consumers.update().where(consumers.c.uuid.in_(KEYS), lost), consumer_uuids, **{column: ids[column]})


def providers_with_nameless_parts(tx: Transaction) -> list[str]:
    """Those with an inventory, trait or membership whose class, trait or aggregate has no row."""
    owners = [sa.select(table.c.resource_provider_id).where(lost) for table, lost in _NAMELESS_PARTS.items()]
    return sorted(row[0] for row in tx.rows(sa.select(providers.c.uuid).where(providers.c.id.in_(sa.union(*owners)))))


def delete_nameless_parts(tx: Transaction, provider_ids: Collection[int]) -> None:
    for table, lost in _NAMELESS_PARTS.items():
        tx.run_in(table.delete().where(table.c.resource_provider_id.in_(KEYS), lost), provider_ids)


def stranded_consumers(tx: Transaction) -> list[str]:
    """Those with an allocation whose provider or class is gone."""
    # With DISTINCT, MariaDB reads the whole table in the order of the UUIDs, which is random on disk.
    return sorted({row[0] for row in tx.rows(sa.select(allocations.c.consumer_id).where(STRANDED))})


def allocations_without_inventory(tx: Transaction) -> list[Row]:
    """Consumer, class and provider."""
    stocked = sa.exists().where(
        inventories.c.resource_provider_id == allocations.c.resource_provider_id,
        inventories.c.resource_class_id == allocations.c.resource_class_id,
    )
    statement = sa.select(allocations.c.consumer_id, resource_classes.c.name, providers.c.uuid).where(
        providers.c.id == allocations.c.resource_provider_id,
        resource_classes.c.id == allocations.c.resource_class_id,
        ~stocked,
    )
    return sorted(tx.rows(statement))


def deleted_providers_with_parts(tx: Transaction) -> list[int]:
    """Ids that inventories, traits or memberships still name."""
    columns = [table.c.resource_provider_id for table in _PROVIDERS_PARTS]
    return sorted(
        {row[0] for column in columns for row in tx.rows(sa.select(column).where(tables.lacks(providers, column)))}
    )


def delete_parts(tx: Transaction, provider_ids: Collection[int]) -> None:
    for table in _PROVIDERS_PARTS:
        column = table.c.resource_provider_id
        tx.run_in(table.delete().where(column.in_(KEYS), tables.lacks(providers, column)), provider_ids)
