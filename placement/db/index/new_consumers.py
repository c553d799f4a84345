"""Locks the trees that one new consumer takes from, and reads in the same round trip all that its checks need."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.prepared import MAX_KEYS, Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.db.index import loader, shards
from placement.db.store import consumers, inventories, providers
from placement.model.inventory import Stock
from placement.model.records import Claim, ProviderRecord
from placement.model.tree import Tree

_CONSUMER = sa.bindparam("consumer", type_=sa.String)
_IS_KNOWN = sa.or_(
    sa.exists().where(tables.consumers.c.uuid == _CONSUMER),
    sa.exists().where(tables.allocations.c.consumer_id == _CONSUMER),
)
_READ = Prepared(
    providers.RECORDS.join(tables.trees, tables.trees.c.root_id == tables.providers.c.root_provider_id)
    .join(tables.inventories, tables.inventories.c.resource_provider_id == tables.providers.c.id)
    .join(tables.resource_classes, tables.resource_classes.c.id == tables.inventories.c.resource_class_id)
    .add_columns(*inventories.COLUMNS, tables.trees.c.version, tables.trees.c.lock_token)
    .add_columns(_IS_KNOWN, *shards.LINE_MARK, *consumers.OWNER_IDS.values())
    .where(tables.providers.c.uuid.in_(KEYS))
)
_INVENTORY = len(ProviderRecord._fields)
_VERSION = _INVENTORY + len(inventories.COLUMNS)
_TOKEN, _COMMON = _VERSION + 1, _VERSION + 2
"""Where each part of a row begins. The last part is the same in every row."""


class Reading(NamedTuple):
    providers: dict[str, ProviderRecord]
    inventories: list[inventories.StoredInventory]
    """Their usage is summed from the allocation rows."""
    versions: list[tuple[int, int]]
    """The root id and the version of each tree."""
    owner_ids: consumers.OwnerIds


def locked_trees(tx: Transaction, reading: Reading) -> list[Tree]:
    """Returns the trees of a reading. If only the stocks that it has read have changed, that needs no statement."""
    stocks: defaultdict[int, dict[str, Stock]] = defaultdict(dict)
    for one in reading.inventories:
        stocks[one.provider_id][one.resource_class] = one.stock
    loader.note_stocks(tx, reading.versions, stocks)
    return loader.load(tx, reading.versions)


def lock_and_read(tx: Transaction, claim: Claim) -> Reading | None:
    """Returns what a claim concerns, as it is under the locks. It also reads the line's mark.

    Returns None for any unusual claim: its consumer exists, it has many providers, or one of them is unknown, has no
    inventory or has changed trees meanwhile. The caller then locks and reads step by step.
    """
    uuids, names = list(claim.allocations), (*claim.owner, claim.consumer_type)
    if not 0 < len(uuids) <= MAX_KEYS:
        return None
    token = locks.send_lock_of_providers(tx, uuids)
    rows = tx.rows(
        _READ, keys=uuids, consumer=claim.consumer_uuid, **dict(zip(consumers.OWNER_IDS, names, strict=True))
    )
    records = [ProviderRecord._make(row[:_INVENTORY]) for row in rows]
    by_uuid = {record.uuid: record for record in records}
    if by_uuid.keys() != claim.allocations.keys() or any(row[_TOKEN] != token for row in rows):
        return None
    is_known, counter, checksum, *ids = rows[0][_COMMON:]
    if is_known:
        return None
    versions = {record.root_id: row[_VERSION] for record, row in zip(records, rows, strict=True)}
    tx.locked_roots.update(versions)
    tx.line_mark = counter or 0, checksum or 0
    stored = [(one.id, one.root_id, *row[_INVENTORY:_VERSION]) for one, row in zip(records, rows, strict=True)]
    has_all_ids = ids.count(None) == names.count(None)
    owner_ids = {names: dict(zip(consumers.OWNER_IDS, ids, strict=True))} if has_all_ids else {}
    return Reading(by_uuid, inventories.from_rows(stored), sorted(versions.items()), owner_ids)
