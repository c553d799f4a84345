"""Providers as history shows them. Whatever changes one calls `watch` first, under its tree's lock."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.journal import State
from placement.db.core.packed import items, packed
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction
from placement.db.store import attributes
from placement.db.store.catalog import CLASSES, TRAITS
from placement.db.tables import aggregates, cordons, inventories, labels, providers
from placement.model.inventory import Inventory

_parent, _root = providers.alias("parent"), providers.alias("root")


def _listed(table: sa.Table, *columns: str) -> sa.ScalarSelect[str]:
    return packed([table.c[name] for name in columns], table.c.resource_provider_id == providers.c.id)


_PROVIDERS = Prepared(
    sa.select(
        _listed(tables.provider_traits, "trait_id"),
        _listed(tables.provider_aggregates, "aggregate_id"),
        _listed(inventories, "resource_class_id", *Inventory._fields),
        providers.c.uuid,
        providers.c.name,
        _parent.c.uuid,
        _parent.c.name,
        sa.func.coalesce(_root.c.uuid, providers.c.uuid),
        sa.select(cordons.c.reason).where(tables.is_cordon_of_provider).scalar_subquery(),
        attributes.TEXT,
    )
    .outerjoin_from(providers, _parent, _parent.c.id == providers.c.parent_provider_id)
    .outerjoin(_root, _root.c.id == providers.c.root_provider_id)
    .where(providers.c.id.in_(KEYS))
    .order_by(providers.c.id)
)
_AGGREGATES = Prepared(
    sa.select(aggregates.c.id, aggregates.c.uuid, labels.c.label_key, labels.c.label_value)
    .outerjoin_from(aggregates, labels, tables.is_label_of_aggregate)
    .where(aggregates.c.id.in_(KEYS), aggregates.c.uuid.is_not(None))
)


def watch(tx: Transaction, provider_ids: Iterable[int]) -> None:
    fresh = set(provider_ids) - tx.journal.watched_providers
    watch_new(tx, fresh)
    for uuid, state in _states(tx, fresh):
        tx.journal.note("provider", uuid, state, None)


def watch_new(tx: Transaction, provider_ids: Iterable[int]) -> None:
    """For those that this write has made, which have no earlier state."""
    tx.journal.watched_providers.update(provider_ids)


def note_outcome(tx: Transaction) -> None:
    for uuid, state in _states(tx, tx.journal.watched_providers):
        tx.journal.note("provider", uuid, None, state)


def _states(tx: Transaction, provider_ids: set[int]) -> Iterator[tuple[str, State]]:
    if not (rows := tx.rows_in(_PROVIDERS, sorted(provider_ids))):
        return
    trait_names, class_names = TRAITS.names(tx, _ids(rows, 0)), CLASSES.names(tx, _ids(rows, 2))
    known_aggregates = {number: rest for number, *rest in tx.rows_in(_AGGREGATES, _ids(rows, 1))}

    @functools.cache
    def traits_in(text: str | None) -> list[str]:
        return sorted(filter(None, map(trait_names.get, map(int, items(text)))))

    @functools.cache
    def memberships_in(text: str | None) -> dict[str, Any]:
        found = sorted(filter(None, map(known_aggregates.get, map(int, items(text)))))
        return {"aggregates": [uuid for uuid, _, _ in found], "labels": {key: value for _, key, value in found if key}}

    @functools.cache
    def inventories_in(text: str | None) -> dict[str, Any]:
        split = [item.split(":") for item in items(text)]
        return {class_names[int(one[0])]: _inventory(*one[1:]) for one in split if int(one[0]) in class_names}

    for traits, memberships, held, uuid, name, parent_uuid, parent_name, root_uuid, cordon, described in rows:
        facts = {
            "name": name,
            "parent_provider_uuid": parent_uuid,
            "root_provider_uuid": root_uuid,
            "inventories": inventories_in(held),
            "traits": traits_in(traits),
            **memberships_in(memberships),
            "cordon": cordon,
            "attributes": attributes.decoded(described),
        }
        names = {uuid: name or uuid} | ({parent_uuid: parent_name or parent_uuid} if parent_uuid else {})
        yield uuid, State(facts, (root_uuid,), names)


def _ids(rows: Iterable[Row], column: int) -> set[int]:
    return {int(item.partition(":")[0]) for text in {row[column] for row in rows} for item in items(text)}


def _inventory(*fields: str) -> dict[str, float]:
    kinds = Inventory.__annotations__.items()
    return {name: kind(text) for (name, kind), text in zip(kinds, fields, strict=True)}
