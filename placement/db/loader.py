"""Turns (root, version) pairs into trees, reading only what this process has not seen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.catalog import CLASSES, TRAITS
from placement.db.tables import aggregates, provider_aggregates, provider_traits, providers, stocks, trees
from placement.db.transaction import KEYS, Row, Transaction
from placement.model.inventory import Stock
from placement.model.tree import Provider, Tree, shared

Stocks = Mapping[int, Mapping[str, Stock]]
"""By provider id."""


def _listed(column: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[str]:
    """One text instead of many rows, since drivers spend their time per row."""
    return sa.select(sa.func.aggregate_strings(column, ",")).where(*conditions).scalar_subquery()


_PROVIDERS = sa.select(
    providers.c.id,
    providers.c.root_provider_id,
    providers.c.parent_provider_id,
    providers.c.uuid,
    providers.c.name,
    _listed(sa.cast(provider_traits.c.trait_id, sa.String), provider_traits.c.resource_provider_id == providers.c.id),
    _listed(
        aggregates.c.uuid,
        provider_aggregates.c.resource_provider_id == providers.c.id,
        provider_aggregates.c.aggregate_id == aggregates.c.id,
    ),
).where(providers.c.root_provider_id.in_(KEYS))
_STOCKS = sa.select(stocks.c.provider_id, stocks.c.class_id, *(stocks.c[field] for field in Stock._fields)).where(
    stocks.c.root_id.in_(KEYS)
)
_VERSIONS = sa.select(tables.trees).where(trees.c.root_id.in_(KEYS))
_NO_STOCKS: Mapping[str, Stock] = {}


def load(tx: Transaction, versions: Sequence[Sequence[int]]) -> list[Tree]:
    """The trees for (root id, version) pairs that were read in this transaction, in their order."""
    cache = tx.memory.trees
    cached = cache.get
    found = [tree if (tree := cached(root)) and tree.version == version else None for root, version in versions]
    missing = [pair[0] for pair, tree in zip(versions, found, strict=True) if tree is None] if None in found else []
    cache.hits += len(found) - len(missing)
    cache.misses += len(missing)
    if missing:
        fresh = read_trees(tx, missing)
        found = [tree or fresh.get(pair[0]) for pair, tree in zip(versions, found, strict=True)]
    return list(filter(None, found))


def read_trees(tx: Transaction, root_ids: Collection[int]) -> dict[int, Tree]:
    """Reads the stocks of these trees, and the rest of those whose structure is not cached."""
    held = _read_stocks(tx, root_ids)
    fresh: dict[int, Tree] = {}
    unknown: dict[int, tuple[int, int]] = {}
    for root, version, structure in tx.rows_in(_VERSIONS, root_ids):
        if (known := tx.memory.trees.get(root)) and known.structure_version == structure:
            restocked = [Provider(*provider[:-1], held.get(provider.id, _NO_STOCKS)) for provider in known.providers]
            fresh[root] = Tree(restocked, version, structure)
        else:
            unknown[root] = version, structure
    for root, members in _read_providers(tx, unknown, held).items():
        fresh[root] = Tree(members, *unknown[root])
    # A writer's versions are not yet true of what it will commit, and it reads no snapshot.
    if not tx.writes:
        tx.memory.trees.keep(fresh.values())
    return fresh


def _read_stocks(tx: Transaction, root_ids: Iterable[int]) -> Stocks:
    rows = sorted(tx.rows_in(_STOCKS, root_ids))
    class_names = CLASSES.names(tx, {row[1] for row in rows})
    alike = {values: Stock._make(values) for values in {row[2:] for row in rows}}
    held: defaultdict[int, dict[str, Stock]] = defaultdict(dict)
    for row in rows:
        if row[1] in class_names:
            held[row[0]][class_names[row[1]]] = alike[row[2:]]
    return held


def _read_providers(tx: Transaction, root_ids: Collection[int], held: Stocks) -> dict[int, list[Provider]]:
    """Walks down from each root, so providers in a cycle or filed under a wrong root are left out."""
    rows = sorted(tx.rows_in(_PROVIDERS, root_ids))
    trait_ids = {text: [int(number) for number in _split(text)] for text in {row[5] for row in rows}}
    trait_names = TRAITS.names(tx, set[int]().union(*trait_ids.values()))
    traits = {text: shared(frozenset(filter(None, map(trait_names.get, ids)))) for text, ids in trait_ids.items()}
    memberships = {text: shared(frozenset(_split(text))) for text in {row[6] for row in rows}}
    children: defaultdict[tuple[int, int | None], list[Row]] = defaultdict(list)
    for row in rows:
        children[row[1], row[2]].append(row)

    found = {}
    for root in root_ids:
        members: list[Provider] = []
        waiting: list[tuple[int | None, Row]] = [(None, row) for row in children[root, None] if row[0] == root]
        for parent, (number, _, _, uuid, name, trait_text, aggregate_text) in waiting:
            if (root, number) in children:
                waiting += [(len(members), child) for child in children[root, number]]
            stocked = held.get(number, _NO_STOCKS)
            members.append(
                Provider(number, uuid, name, parent, traits[trait_text], memberships[aggregate_text], stocked)
            )
        if members:
            found[root] = members
    return found


def _split(text: str | None) -> list[str]:
    return text.split(",") if text else []
