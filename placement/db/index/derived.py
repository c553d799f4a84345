"""Keeps the derived tables equal to the rows that they follow. The trees concerned must be locked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.transaction import KEYS, Transaction, upsert
from placement.db.index import digests, sealing, shards
from placement.db.store import inventories, labels
from placement.db.store.inventories import StoredInventory
from placement.db.tables import allocations, providers, stocks, trees
from placement.model.inventory import Inventory, Stock

_KEY_COLUMNS = ("class_id", "root_id", "provider_id")
_VALUE_COLUMNS = (*Stock._fields, "room", "held")
_BY_ROOT = sa.select(*(stocks.c[name] for name in _KEY_COLUMNS + _VALUE_COLUMNS)).where(stocks.c.root_id.in_(KEYS))
_KEY_PARAMETERS = tuple(f"key_{name}" for name in _KEY_COLUMNS)
_IS_ONE = sa.and_(*(stocks.c[name] == sa.bindparam(f"key_{name}") for name in _KEY_COLUMNS))
_DELETE = stocks.delete().where(_IS_ONE)
_ROOTS = sa.select(providers.c.root_provider_id).where(providers.c.root_provider_id.is_not(None)).distinct()
_SEALED = sa.select(trees.c.root_id, trees.c.version, trees.c.structure_version).where(
    trees.c.root_id.in_(KEYS), trees.c.stamp.is_not(None)
)
_COUNT = sa.select(sa.func.count()).where(stocks.c.root_id.in_(KEYS))
_ALLOCATED = (
    sa.select(sa.func.sum(allocations.c.used))
    .where(
        *(allocations.c[name] == tables.inventories.c[name] for name in ("resource_provider_id", "resource_class_id"))
    )
    .scalar_subquery()
)
_pairs = (
    sa.select(
        *(tables.inventories.c[name] for name in Inventory._fields),
        _ALLOCATED.label("allocated"),
        *(stocks.c[name].label(f"stock_{name}") for name in _VALUE_COLUMNS),
    )
    .join_from(providers, tables.inventories, tables.inventories.c.resource_provider_id == providers.c.id)
    .outerjoin(
        stocks,
        sa.and_(
            stocks.c.class_id == tables.inventories.c.resource_class_id,
            stocks.c.root_id == providers.c.root_provider_id,
            stocks.c.provider_id == providers.c.id,
            ~tables.lacks(tables.resource_classes, tables.inventories.c.resource_class_id),
        ),
    )
    .where(providers.c.root_provider_id.in_(KEYS))
    .subquery()
)
_BESIDE_STOCKS = sa.select(sa.func.count(), *_pairs.c).group_by(*_pairs.c)

Key = tuple[int, ...]
"""Class, root and provider id."""


class Drift(NamedTuple):
    """The rows that would make the stocks equal to a rebuild."""

    missing: dict[Key, tuple[int | None, ...]]
    wrong: dict[Key, tuple[int | None, ...]]
    surplus: list[Key]


def _rows_for(stored: Iterable[StoredInventory]) -> dict[Key, tuple[int | None, ...]]:
    return {
        (one.class_id, one.root_id, one.provider_id): (*stock, stock.room, one.held)
        for one in stored
        for stock in [one.stock]
    }


def _put(tx: Transaction, rows: dict[Key, tuple[int | None, ...]]) -> None:
    columns, statement = _KEY_COLUMNS + _VALUE_COLUMNS, upsert(tx.dialect, stocks, _KEY_COLUMNS, _VALUE_COLUMNS)
    tx.run_each(statement, [dict(zip(columns, key + rows[key], strict=True)) for key in sorted(rows)])


def drift(tx: Transaction, root_ids: Collection[int]) -> Drift:
    right = _rows_for(inventories.of_trees(tx, root_ids))
    stored = {tuple(row[:3]): tuple(row[3:]) for row in tx.rows_in(_BY_ROOT, root_ids)}
    return Drift(
        missing={key: values for key, values in right.items() if key not in stored},
        wrong={key: values for key, values in right.items() if stored.get(key, values) != values},
        surplus=[key for key in stored if key not in right],
    )


def refresh(tx: Transaction, root_ids: Collection[int]) -> None:
    """Works from what the database reads back, so a column that rounds a ratio rounds it for queries too."""
    missing, wrong, surplus = drift(tx, root_ids)
    tx.run_each(_DELETE, [dict(zip(_KEY_PARAMETERS, key, strict=True)) for key in surplus])
    _put(tx, missing | wrong)
    tx.rewritten_roots.update(root for rows in (missing, wrong, surplus) for _, root, _ in rows)


def record_usage(tx: Transaction, changes: Iterable[tuple[StoredInventory, int]]) -> None:
    """Each is an inventory as it was, and the amount that has been added to its usage."""
    record(tx, [(before, before._replace(used=before.used + added)) for before, added in changes])


def record_holders(tx: Transaction, root_ids: Iterable[int]) -> None:
    """Has these locked trees stamped even if their usage stays, because their consumers or their constraints change."""
    tx.version_shifts.update(dict.fromkeys(root_ids, 0))


def record(tx: Transaction, changes: Sequence[tuple[StoredInventory, StoredInventory]]) -> None:
    """Writes changes of usage, or of held room. Each is an inventory before and after."""
    for before, after in changes:
        old, new = (digests.of_stock(one.provider_id, one.resource_class, one.stock) for one in (before, after))
        tx.version_shifts[before.root_id] += new - old
        # More work that stays for ever leaves what is held back as it is. Whoever adds other work says so.
        if before.held is not None and not before.used < after.used <= after.inventory.capacity - before.held:
            tx.held_roots.add(before.root_id)
    _put(tx, _rows_for(after for _, after in changes))


def true_roots(tx: Transaction) -> set[int]:
    return {root for (root,) in tx.rows(_ROOTS)}


def versioned_roots(tx: Transaction) -> set[int]:
    return {root for (root,) in tx.rows(sa.select(trees.c.root_id))}


def drifted(tx: Transaction, root_ids: Collection[int]) -> set[int]:
    """Returns those of these root ids for which `rebuild` would change something. It needs no lock."""
    alive = _alive(tx, root_ids)
    stored = {root: (version, structure) for root, version, structure in tx.rows_in(_SEALED, root_ids)}
    found = set(root_ids) - (alive & stored.keys())
    rest = sorted(set(root_ids) - found)
    found |= {root for root, versions in sealing.true_versions(tx, rest).items() if versions != stored[root]}
    if not _stocks_agree(tx, rest):
        found |= {root for rows in drift(tx, rest) for _, root, _ in rows}
    return found


def _stocks_agree(tx: Transaction, root_ids: Collection[int]) -> bool:
    """Returns true only if `drift` would find nothing. It is far quicker, since equal inventories are compared once."""
    matched, split = 0, len(Inventory._fields)
    for count, *row in tx.rows_in(_BESIDE_STOCKS, root_ids):
        stock = Inventory._make(row[:split]).stock(int(row[split] or 0) + (row[-1] or 0))
        if (*stock, stock.room) != tuple(row[split + 1 : -1]):
            return False
        matched += count
    return matched == sum(count for (count,) in tx.rows_in(_COUNT, root_ids))


def _alive(tx: Transaction, root_ids: Collection[int]) -> set[int]:
    return {root for (root,) in tx.rows_in(_ROOTS.where(providers.c.root_provider_id.in_(KEYS)), root_ids)}


def miscounted_shards(tx: Transaction) -> list[int]:
    """Those whose checksum is missing, or is not that of their trees or of the labels."""
    versions = defaultdict(list)
    for root, version in tx.rows(sa.select(trees.c.root_id, trees.c.version)):
        versions[shards.shard_of(root)].append(version)
    right = {shard: shards.checksum_of(versions[shard]) for shard in range(shards.SHARDS)}
    right[shards.LABELS] = digests.of_labels(labels.by_aggregate(tx))
    marks = shards.marks(tx)
    return [shard for shard, checksum in right.items() if shard not in marks or marks[shard].checksum != checksum]


def recount(tx: Transaction, numbers: Collection[int]) -> None:
    if shards.LABELS in numbers:
        locks.lock_catalog(tx)
        tx.relabelled = True
    shards.add_missing(tx)
    if of_trees := set(numbers) - {shards.LABELS}:
        shards.advance(tx, Counter(dict.fromkeys(of_trees, 0)), {})
        shards.add_up(tx, of_trees)


def all_roots(tx: Transaction) -> list[int]:
    """Every root id that the providers or the derived tables mention."""
    stocked = {root for (root,) in tx.rows(sa.select(stocks.c.root_id).distinct())}
    return sorted(true_roots(tx) | versioned_roots(tx) | stocked)


def rebuild(tx: Transaction, root_ids: Collection[int]) -> None:
    """Takes its own locks, so it is safe beside a running service."""
    locks.lock_trees(tx, root_ids, structure=True)
    refresh(tx, root_ids)
    locks.drop_trees(tx, tx.locked_roots.intersection(root_ids) - _alive(tx, root_ids))
