"""Provider rows."""

from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Retry, Row, Transaction
from placement.db.store import attributes, cordons
from placement.db.store.watching import watch, watch_new
from placement.db.tables import providers, root_of_provider
from placement.model.records import ProviderRecord

_parent, _root = providers.alias("parent"), providers.alias("root")
RECORDS = (
    sa.select(
        providers.c.id,
        providers.c.uuid,
        providers.c.name,
        sa.func.coalesce(providers.c.generation, sa.literal_column("0")),
        providers.c.parent_provider_id,
        root_of_provider,
        _parent.c.uuid,
        sa.func.coalesce(_root.c.uuid, providers.c.uuid),
        tables.modified(providers),
    )
    .outerjoin_from(providers, _parent, _parent.c.id == providers.c.parent_provider_id)
    .outerjoin(_root, _root.c.id == providers.c.root_provider_id)
)
_BY_UUID = Prepared(RECORDS.where(providers.c.uuid.in_(KEYS)))
_BY_NAME = RECORDS.where(providers.c.name.in_(KEYS))
_BY_ID = RECORDS.where(providers.c.id.in_(KEYS))
_BY_ROOT = Prepared(RECORDS.where(providers.c.root_provider_id.in_(KEYS)))
_BY_PARENT = RECORDS.where(providers.c.parent_provider_id.in_(KEYS))
_ROOTS = Prepared(sa.select(providers.c.uuid, root_of_provider).where(providers.c.uuid.in_(KEYS)))
_UPDATE = providers.update().where(providers.c.id.in_(KEYS))
_ADVANCE = Prepared(_UPDATE.values(generation=sa.func.coalesce(providers.c.generation, 0) + 1))


def _records(rows: Iterable[Row]) -> list[ProviderRecord]:
    return sorted(map(ProviderRecord._make, rows))


def everyone(tx: Transaction) -> list[ProviderRecord]:
    return _records(tx.rows(RECORDS))


def count(tx: Transaction) -> int:
    return int(tx.rows(sa.select(sa.func.count()).select_from(providers))[0][0])


def by_uuid(tx: Transaction, uuids: Iterable[str]) -> dict[str, ProviderRecord]:
    return {record.uuid: record for record in _records(tx.rows_in(_BY_UUID, uuids))}


def named(tx: Transaction, names: Iterable[str]) -> list[ProviderRecord]:
    """Equality is the database's, which on an adopted MySQL database ignores case."""
    return _records(tx.rows_in(_BY_NAME, names))


def by_id(tx: Transaction, ids: Iterable[int]) -> list[ProviderRecord]:
    return _records(tx.rows_in(_BY_ID, ids))


def in_trees(tx: Transaction, root_ids: Iterable[int]) -> list[ProviderRecord]:
    return _records(tx.rows_in(_BY_ROOT, root_ids))


def children_of(tx: Transaction, ids: Iterable[int]) -> list[ProviderRecord]:
    return _records(tx.rows_in(_BY_PARENT, ids))


def roots_of(tx: Transaction, uuids: Iterable[str]) -> dict[str, int]:
    return dict(tx.rows_in(_ROOTS, uuids))


def lock(
    tx: Transaction, uuids: Collection[str], *, structure: bool, other_roots: Iterable[int] = ()
) -> dict[str, ProviderRecord]:
    """Locks these providers' trees, and returns those of the providers that exist as they are under the lock."""
    locks.lock_trees(tx, [*roots_of(tx, uuids).values(), *other_roots], structure=structure)
    records = by_uuid(tx, uuids)
    if any(record.root_id not in tx.locked_roots for record in records.values()):
        raise Retry
    return records


def insert(tx: Transaction, new: Sequence[tuple[str, str, ProviderRecord | None]]) -> dict[str, ProviderRecord]:
    """Adds providers, each given as UUID, name and parent. The parents' trees must be locked."""
    rows = [
        {
            "uuid": uuid,
            "name": name,
            "generation": 0,
            "parent_provider_id": parent and parent.id,
            "root_provider_id": parent and parent.root_id,
        }
        for uuid, name, parent in new
    ]
    tx.run_each(providers.insert(), rows)
    records = by_uuid(tx, [uuid for uuid, _, _ in new])
    watch_new(tx, [record.id for record in records.values()])
    roots = [record.id for record in records.values() if record.parent_id is None]
    tx.run_in(_UPDATE.values(root_provider_id=providers.c.id), roots)
    locks.drop_trees(tx, roots)  # OpenStack Placement may have deleted an earlier root with the same id
    locks.add_trees(tx, roots)
    return records


def rename(tx: Transaction, provider_id: int, name: str) -> None:
    _update(tx, [provider_id], name=name)


def set_parent(tx: Transaction, provider_id: int, parent_id: int | None) -> None:
    _update(tx, [provider_id], parent_provider_id=parent_id)


def set_root(tx: Transaction, ids: Collection[int], root_id: int) -> None:
    _update(tx, ids, root_provider_id=root_id)


def detach(tx: Transaction, ids: Collection[int]) -> None:
    """Leaves providers referring to no other, until they are attached again or deleted."""
    _update(tx, ids, root_provider_id=None, parent_provider_id=None)


def _update(tx: Transaction, ids: Collection[int], **columns: str | int | None) -> None:
    watch(tx, ids)
    tx.run_in(_UPDATE, ids, **columns)


def attach(tx: Transaction, records: Collection[ProviderRecord]) -> None:
    """Stores the parent and root of each."""
    watch(tx, [one.id for one in records])
    rows = [
        {"provider": one.id, "parent_provider_id": one.parent_id, "root_provider_id": one.root_id} for one in records
    ]
    tx.run_each(providers.update().where(providers.c.id == sa.bindparam("provider")), rows)


def advance_generations(tx: Transaction, ids: Iterable[int]) -> None:
    tx.send_in(_ADVANCE, sorted(set(ids)))


def delete(tx: Transaction, records: Collection[ProviderRecord]) -> None:
    """Removes providers with their inventories and all else that is theirs. No other may refer to them."""
    ids = [record.id for record in records]
    watch(tx, ids)
    for table in tables.inventories, tables.provider_traits, tables.provider_aggregates:
        tx.run_in(table.delete().where(table.c.resource_provider_id.in_(KEYS)), ids)
    cordons.remove(tx, ids)
    attributes.remove(tx, ids)
    # MySQL will not delete a row that refers to itself.
    detach(tx, ids)
    tx.run_in(providers.delete().where(providers.c.id.in_(KEYS)), ids)
    locks.drop_trees(tx, [record.id for record in records if record.id == record.root_id])
