"""Gives many new providers the same inventory. The database makes the rows, which is far quicker than sending them."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from placement.db.core.transaction import KEYS, Transaction
from placement.db.store.watching import watch
from placement.db.tables import inventories, providers, stocks
from placement.model.inventory import Inventory

WORTHWHILE = 16
"""For fewer providers, a statement of their own costs more than it saves."""


def clear_stocks(tx: Transaction, new_root_ids: Iterable[int]) -> None:
    """A deleted root may have had the same id."""
    tx.run_in(stocks.delete().where(stocks.c.root_id.in_(KEYS)), new_root_ids)


def add_inventory(tx: Transaction, provider_ids: Collection[int], class_id: int, inventory: Inventory) -> None:
    """Adds its stock too, so the ratio must be as the database will read it back."""
    watch(tx, provider_ids)
    stock = inventory.stock(used=0)
    owner = {"resource_provider_id": providers.c.id, "resource_class_id": class_id}
    key = {"provider_id": providers.c.id, "root_id": providers.c.root_provider_id, "class_id": class_id}
    _insert_for(tx, provider_ids, inventories, owner | inventory._asdict())
    _insert_for(tx, provider_ids, stocks, key | stock._asdict() | {"room": stock.room})


def _insert_for(tx: Transaction, provider_ids: Collection[int], table: sa.Table, row: Mapping[str, Any]) -> None:
    values = (value if isinstance(value, sa.Column) else sa.literal(value) for value in row.values())
    tx.run_in(table.insert().from_select(list(row), sa.select(*values).where(providers.c.id.in_(KEYS))), provider_ids)
