"""Holds, and the room that each has."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.db.tables import held_room, holds, providers, resource_classes, stocks
from placement.model.holds import RESERVATION_KINDS, Hold, StockKey

_HOLDS = sa.select(*(holds.c[name] for name in Hold._fields))
_ON_PROVIDER = providers.c.uuid == held_room.c.provider_uuid
_ROOM = _HOLDS.add_columns(
    tables.root_of_provider, providers.c.id, held_room.c.resource_class, held_room.c.amount
).where(held_room.c.holder == holds.c.holder, _ON_PROVIDER)
_ROOM_IN_TREES = Prepared(_ROOM.where(providers.c.root_provider_id.in_(KEYS)))
_HELD_BACK = Prepared(
    sa.select(stocks.c.root_id, stocks.c.provider_id, resource_classes.c.name, stocks.c.held).where(
        stocks.c.root_id.in_(KEYS), stocks.c.held.is_not(None), resource_classes.c.id == stocks.c.class_id
    )
)
_ROOTS = sa.select(tables.root_of_provider).where(_ON_PROVIDER, held_room.c.holder.in_(KEYS)).distinct()


class HeldRoom(NamedTuple):
    by_stock: Mapping[StockKey, list[tuple[Hold, int]]]
    counted: Mapping[StockKey, int]
    """What the derived stocks count as used because it is held."""


def everyone(tx: Transaction) -> dict[str, Hold]:
    """Returns the holds of the waiting jobs."""
    return {row[0]: Hold._make(row) for row in tx.rows(_HOLDS.where(holds.c.kind.not_in(RESERVATION_KINDS)))}


def room(tx: Transaction, root_ids: Collection[int] | None = None) -> HeldRoom:
    """Returns the holds on each stock: of these trees, or of the whole fleet."""
    by_stock = defaultdict(list)
    for *hold, root_id, provider_id, name, amount in (
        tx.rows(_ROOM) if root_ids is None else tx.rows_in(_ROOM_IN_TREES, root_ids)
    ):
        by_stock[root_id, provider_id, name].append((Hold._make(hold), amount))
    counted = tx.rows_in(_HELD_BACK, {key[0] for key in by_stock} if root_ids is None else root_ids)
    return HeldRoom(dict(by_stock), {(root, provider, name): held for root, provider, name, held in counted})


def roots_of(tx: Transaction, holders: Collection[str]) -> set[int]:
    return {root for (root,) in tx.rows_in(_ROOTS, holders)}


def add(tx: Transaction, hold: Hold, amounts: Mapping[tuple[str, str], int]) -> None:
    """Stores a hold with its amounts, by provider UUID and class."""
    tx.run(holds.insert(), **hold._asdict())
    rows = [
        {"holder": hold.holder, "provider_uuid": uuid, "resource_class": name, "amount": amount}
        for (uuid, name), amount in amounts.items()
    ]
    tx.run_each(held_room.insert(), rows)
    tx.held_roots |= roots_of(tx, [hold.holder])


def drop(tx: Transaction, holders: Collection[str]) -> None:
    tx.held_roots |= roots_of(tx, holders)
    for table in held_room, holds:
        tx.run_in(table.delete().where(table.c.holder.in_(KEYS)), holders)
