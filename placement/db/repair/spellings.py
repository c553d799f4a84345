"""Brings UUIDs that OpenStack Placement stored as clients wrote them to the one spelling that we look up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store import consumers, labels, providers
from placement.db.store.links import PROVIDER_AGGREGATES
from placement.model.names import canonical_uuid

PROVIDERS = (tables.providers.c.uuid,)
AGGREGATES = (tables.aggregates.c.uuid,)
CONSUMERS = (tables.consumers.c.uuid, tables.allocations.c.consumer_id)

_LAYOUT = "-".join("_" * length for length in (8, 4, 4, 4, 12))


class Misspelt(NamedTuple):
    uuid: str
    """The canonical spelling."""
    spellings: list[str]
    """The others that are stored."""


def find(tx: Transaction, columns: Iterable[sa.Column[Any]]) -> list[Misspelt]:
    found = defaultdict(set)
    for column in columns:
        exact = sa.cast(column, sa.LargeBinary) if tx.dialect == "mysql" else column  # its collation may ignore case
        for (text,) in tx.rows(sa.select(column).where(sa.or_(exact != sa.func.lower(column), ~column.like(_LAYOUT)))):
            if uuid := _canonical(text):
                found[uuid].add(text)
    return [Misspelt(uuid, sorted(found[uuid])) for uuid in sorted(found)]


def respell_providers(tx: Transaction, misspelt: Sequence[Misspelt]) -> None:
    """Twins are left as they are."""
    providers.lock(tx, _every_spelling(misspelt), structure=True)
    stored = _rows(tx, tables.providers, misspelt)
    _respell(tx, tables.providers, {uuid: rows[0] for uuid, rows in stored.items() if len(rows) == 1})


def respell_aggregates(tx: Transaction, misspelt: Sequence[Misspelt]) -> None:
    """Twins become one, with the members of both."""
    locks.lock_catalog(tx)
    tx.relabelled = True  # labels go by the spelling
    stored = _rows(tx, tables.aggregates, misspelt)
    survivors = {uuid: next((row for row in rows if row[1] == uuid), rows[0]) for uuid, rows in stored.items()}
    merged_into = {number: survivors[uuid][0] for uuid, rows in stored.items() for number, _ in rows}
    links = tables.provider_aggregates.c
    memberships = sa.select(links.resource_provider_id, links.aggregate_id).where(links.aggregate_id.in_(KEYS))
    members = providers.by_id(tx, {provider for provider, _ in tx.rows_in(memberships, merged_into)})
    providers.lock(tx, [member.uuid for member in members], structure=True)
    before = set(tx.rows_in(memberships, merged_into))
    after = {(provider, merged_into[aggregate]) for provider, aggregate in before}
    PROVIDER_AGGREGATES.remove(tx, before - after)
    PROVIDER_AGGREGATES.add(tx, sorted(after - before))
    twins = merged_into.keys() - merged_into.values()
    for twin in twins:
        labels.remove(tx, twin)
    _delete(tx, tables.aggregates, twins)
    _respell(tx, tables.aggregates, survivors)


def respell_consumers(tx: Transaction, misspelt: Sequence[Misspelt]) -> None:
    """Twins that both hold allocations are left as they are, since nothing says which is right."""
    spellings, holder = _every_spelling(misspelt), tables.allocations.c.consumer_id
    locks.lock_trees(tx, [held.root_id for held in consumers.allocations_of(tx, spellings)], structure=False)
    holders = defaultdict(list)
    for (text,) in tx.rows_in(sa.select(holder).where(holder.in_(KEYS)).distinct(), spellings):
        holders[_canonical(text)].append(text)
    stored = _rows(tx, tables.consumers, misspelt)
    survivors, empty, renamed = {}, set(), []
    for uuid in (one.uuid for one in misspelt if len(set(holders[one.uuid])) < 2):
        rows = stored.get(uuid, [])
        for text in set(holders[uuid]):
            renamed.append({"old": text, "consumer_id": uuid})
            if rows:
                survivors[uuid] = next((row for row in rows if row[1] == text), rows[0])
        empty |= {row[0] for row in rows if row != survivors.get(uuid)}
    _delete(tx, tables.consumers, empty)
    _respell(tx, tables.consumers, survivors)
    tx.run_each(tables.allocations.update().where(holder == sa.bindparam("old")), renamed)


def _canonical(text: str) -> str | None:
    return canonical_uuid(text.replace("-", ""))


def _every_spelling(misspelt: Iterable[Misspelt]) -> list[str]:
    return [text for one in misspelt for text in (one.uuid, *one.spellings)]


def _rows(tx: Transaction, table: sa.Table, misspelt: Iterable[Misspelt]) -> dict[str, list[tuple[int, str]]]:
    """(id, spelling) pairs by canonical spelling."""
    statement = sa.select(table.c.id, table.c.uuid).where(table.c.uuid.in_(KEYS))
    found = defaultdict(list)
    for number, text in sorted(set(tx.rows_in(statement, _every_spelling(misspelt)))):
        found[_canonical(text) or text].append((number, text))
    return found


def _respell(tx: Transaction, table: sa.Table, rows: dict[str, tuple[int, str]]) -> None:
    changes = [{"row": number, "uuid": uuid} for uuid, (number, text) in rows.items() if text != uuid]
    tx.run_each(table.update().where(table.c.id == sa.bindparam("row")), changes)


def _delete(tx: Transaction, table: sa.Table, ids: Iterable[int]) -> None:
    tx.run_in(table.delete().where(table.c.id.in_(KEYS)), ids)
