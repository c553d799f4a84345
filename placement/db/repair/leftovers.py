"""Finds and mends our rows whose record another service, or a restore, has deleted or replaced."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.transaction import KEYS, Retry, Transaction
from placement.db.store import consumer_details, labels, providers
from placement.db.tables import aggregates, claims, consumers
from placement.model.names import canonical_uuid

CORDONS, ATTRIBUTES = tables.cordons, tables.attributes
_IS_OF_PROVIDER = {CORDONS: tables.is_cordon_of_provider, ATTRIBUTES: tables.are_attributes_of_provider}
_IS_MADE_ANEW = sa.and_(consumers.c.id == claims.c.consumer_id, consumers.c.created_at > claims.c.created_at)
_MADE_ANEW = sa.select(claims.c.consumer_uuid, claims.c.created_at, consumers.c.created_at).where(_IS_MADE_ANEW)
_AGGREGATE_IDS = sa.select(aggregates.c.uuid, aggregates.c.id).where(aggregates.c.uuid.in_(KEYS))


def mend_labels(tx: Transaction) -> None:
    """Gives each stray label to the aggregate that has its UUID now, or deletes it if there is no such aggregate."""
    locks.lock_catalog(tx)
    strays = labels.strays(tx)
    labels.delete(tx, strays)
    wanted = {canonical_uuid(uuid.replace("-", "")) or uuid: label for uuid, label in strays.values()}
    unlabelled = wanted.keys() - labels.by_aggregate(tx, wanted).keys()
    found = sorted(tx.rows_in(_AGGREGATE_IDS, unlabelled))
    labels.add(tx, [(number, wanted[uuid]) for uuid, number in found if uuid in unlabelled])


def strays_in(tx: Transaction, table: sa.Table) -> dict[int, str]:
    """Returns, by the id that it names, the provider's UUID in each row whose provider no longer has that id.

    The table is that of cordons or of attributes.
    """
    return dict(tx.rows(_strays_in(table).with_only_columns(table.c.provider_id, table.c.provider_uuid)))


def mend_strays_in(tx: Transaction, table: sa.Table) -> None:
    """Gives each stray row to the provider that has its UUID now, or deletes it if there is no such provider."""
    strays = strays_in(tx, table)
    roots = {*strays, *(one.root_id for one in providers.by_id(tx, strays))}
    found = providers.lock(tx, list(strays.values()), structure=True, other_roots=roots)
    if strays_in(tx, table) != strays:
        raise Retry
    rows = [dict(zip(table.c.keys(), row, strict=True)) for row in tx.rows(_strays_in(table))]
    tx.run_in(table.delete().where(table.c.provider_id.in_(KEYS)), strays)
    taken = {number for (number,) in tx.rows(sa.select(table.c.provider_id))}
    ids = {uuid: one.id for uuid, one in found.items() if one.id not in taken}
    moved = {ids[row["provider_uuid"]]: row for row in rows if row["provider_uuid"] in ids}
    tx.run_each(table.insert(), [row | {"provider_id": number} for number, row in moved.items()])


def _strays_in(table: sa.Table) -> sa.Select[Any]:
    return sa.select(table).where(~sa.exists().where(_IS_OF_PROVIDER[table])).order_by(table.c.provider_id)


def stray_claims(tx: Transaction) -> list[str]:
    """Returns the UUID of each claim whose consumer is gone, or was made anew, even with the same id."""
    return sorted({*consumer_details.without_consumers(tx), *_made_anew(tx)})


def delete_stray_claims(tx: Transaction, uuids: Collection[str]) -> None:
    """Deletes the rows of those claims that are still stray. A consumer that was made anew stays, with no lease."""
    consumer_details.delete_without_consumers(tx, uuids)
    statement = claims.delete().where(claims.c.consumer_uuid.in_(KEYS), sa.exists().where(_IS_MADE_ANEW))
    tx.run_in(statement, _made_anew(tx).intersection(uuids))
    consumer_details.delete_stray_keys(tx, uuids)


def _made_anew(tx: Transaction) -> set[str]:
    # SQLite compares times as text, in which one time has two spellings.
    return {uuid for uuid, claimed, made in tx.rows(_MADE_ANEW) if made > claimed}
