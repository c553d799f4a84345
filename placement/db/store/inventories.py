"""Inventory rows, with their usage summed from the allocation rows."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.store.watching import watch
from placement.db.tables import allocations, inventories, providers, resource_classes, root_of_provider, stocks
from placement.model.inventory import Inventory, Stock


class StoredInventory(NamedTuple):
    provider_id: int
    root_id: int
    class_id: int
    resource_class: str
    modified: datetime | None
    used: int
    inventory: Inventory
    held: int | None = None
    """How much of the free room is held for later work, if any hold names it."""

    @property
    def stock(self) -> Stock:
        return self.inventory.stock(self.used + (self.held or 0))


_USED = (
    sa.select(sa.func.sum(allocations.c.used))
    .where(
        allocations.c.resource_provider_id == inventories.c.resource_provider_id,
        allocations.c.resource_class_id == inventories.c.resource_class_id,
    )
    .scalar_subquery()
)
_HELD = (
    sa.select(stocks.c.held)
    .where(
        stocks.c.class_id == inventories.c.resource_class_id,
        stocks.c.root_id == providers.c.root_provider_id,
        stocks.c.provider_id == providers.c.id,
    )
    .scalar_subquery()
)
COLUMNS = (
    inventories.c.resource_class_id,
    resource_classes.c.name,
    tables.modified(inventories),
    _USED,
    _HELD,
    *(inventories.c[field] for field in Inventory._fields),
)
"""What `from_rows` takes after a provider's id and its root's id."""
_STORED = (
    sa.select(
        providers.c.id,
        root_of_provider,
        *COLUMNS,
    )
    .join_from(providers, inventories, inventories.c.resource_provider_id == providers.c.id)
    .join(resource_classes, resource_classes.c.id == inventories.c.resource_class_id)
)
_BY_PROVIDER = Prepared(_STORED.where(providers.c.id.in_(KEYS)))
_BY_ROOT = _STORED.where(providers.c.root_provider_id.in_(KEYS))
_IS_ONE = sa.and_(
    inventories.c.resource_provider_id == sa.bindparam("provider"),
    inventories.c.resource_class_id == sa.bindparam("resource_class"),
)
_ROOTS_WITH_CLASS = (
    sa.select(root_of_provider)
    .join_from(providers, inventories, inventories.c.resource_provider_id == providers.c.id)
    .where(inventories.c.resource_class_id == sa.bindparam("resource_class"))
    .distinct()
)


def from_rows(rows: Iterable[Row]) -> list[StoredInventory]:
    """In the order of provider and class ids."""
    found = [
        StoredInventory(provider, root, class_id, name, modified, int(used or 0), Inventory._make(fields), held)
        for provider, root, class_id, name, modified, used, held, *fields in rows
    ]
    return sorted(found, key=lambda stored: stored[:3])


def of_providers(tx: Transaction, provider_ids: Iterable[int]) -> list[StoredInventory]:
    return from_rows(tx.rows_in(_BY_PROVIDER, provider_ids))


def of_trees(tx: Transaction, root_ids: Iterable[int]) -> list[StoredInventory]:
    return from_rows(tx.rows_in(_BY_ROOT, root_ids))


def roots_with_class(tx: Transaction, class_id: int) -> set[int]:
    return {root for (root,) in tx.rows(_ROOTS_WITH_CLASS, resource_class=class_id)}


def insert(tx: Transaction, new: Iterable[tuple[int, int, Inventory]]) -> None:
    """Each is a provider id, a class id and the inventory."""
    rows = [
        {"resource_provider_id": provider, "resource_class_id": class_id, **inventory._asdict()}
        for provider, class_id, inventory in new
    ]
    _write(tx, inventories.insert(), rows, "resource_provider_id")


def update(tx: Transaction, changed: Iterable[tuple[int, int, Inventory]]) -> None:
    rows = [
        {"provider": provider, "resource_class": class_id, **inventory._asdict()}
        for provider, class_id, inventory in changed
    ]
    _write(tx, inventories.update().where(_IS_ONE), rows, "provider")


def delete(tx: Transaction, gone: Iterable[StoredInventory]) -> None:
    rows = [{"provider": stored.provider_id, "resource_class": stored.class_id} for stored in gone]
    _write(tx, inventories.delete().where(_IS_ONE), rows, "provider")


def _write(tx: Transaction, statement: sa.Executable, rows: list[dict[str, Any]], provider_key: str) -> None:
    watch(tx, [row[provider_key] for row in rows])
    tx.run_each(statement, rows)
