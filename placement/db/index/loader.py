"""Turns (root, version) pairs into trees, reading only what this process has not seen. A provider is one row."""

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.cache import Names
from placement.db.core.packed import items, packed
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction, batches
from placement.db.index import digests
from placement.db.store import attributes
from placement.db.store.catalog import CLASSES, TRAITS, Vocabulary
from placement.db.tables import aggregates, cordons, provider_aggregates, provider_traits, providers, stocks, trees
from placement.db.tables import traits as trait_names
from placement.model.inventory import Stock
from placement.model.tree import Provider, Tree, shared

AT_ONCE = 500
"""The trees that one statement reads. Their rows take more memory than they do, and a process keeps its peak."""

_STOCK = stocks.c.class_id, *(stocks.c[field] for field in Stock._fields)
WITH_STOCKS = sa.select(
    trees.c.root_id, trees.c.version, packed([stocks.c.provider_id, *_STOCK], stocks.c.root_id == trees.c.root_id)
)
"""Trees' versions with all their stocks, from which `load` can bring a tree that it knows up to date."""
_WHOLE = sa.select(
    providers.c.id,
    trees.c.root_id,
    packed(_STOCK, stocks.c.root_id == trees.c.root_id, stocks.c.provider_id == providers.c.id),
    providers.c.parent_provider_id,
    providers.c.uuid,
    providers.c.name,
    packed([provider_traits.c.trait_id], provider_traits.c.resource_provider_id == providers.c.id),
    packed(
        [aggregates.c.uuid],
        provider_aggregates.c.resource_provider_id == providers.c.id,
        provider_aggregates.c.aggregate_id == aggregates.c.id,
    ),
    sa.select(cordons.c.reason).where(tables.is_cordon_of_provider).scalar_subquery(),
    attributes.TEXT,
).join_from(trees, providers, providers.c.root_provider_id == trees.c.root_id)
_RESTOCK, _READ = (Prepared(one.where(trees.c.root_id.in_(KEYS))) for one in (WITH_STOCKS, _WHOLE))
_named = providers.alias("named")
_ROOT_OF_NAMED = sa.select(_named.c.root_provider_id).where(_named.c.uuid == sa.bindparam("uuid")).scalar_subquery()
_READ_NAMED = Prepared(_WHOLE.add_columns(trees.c.version).where(trees.c.root_id == _ROOT_OF_NAMED))
_FIRST_TRAITS = sa.select(trait_names.c.id, trait_names.c.name).order_by(trait_names.c.id).limit(1000)
_ID, _ROOT, _STOCKS, _PARENT, _UUID, _NAME, _TRAITS, _AGGREGATES, _CORDON, _ATTRIBUTES = range(10)


def load(tx: Transaction, versions: Sequence[Sequence[int]], stocked: Sequence[Row] = ()) -> list[Tree]:
    """Returns the trees for (root id, version) pairs that were read in this transaction, in their order.

    `stocked` are their rows of `WITH_STOCKS`, if those have been read too.
    """
    cache = tx.memory.trees
    known = cache.find([pair[0] for pair in versions])
    found = [tree if tree and tree.version == pair[1] else None for tree, pair in zip(known, versions, strict=True)]
    missing = {pair[0]: pair[1] for pair, tree in zip(versions, found, strict=True) if tree is None}
    cache.hits += len(found) - len(missing)
    cache.misses += len(missing)
    if missing:
        outdated = {tree.root_id: tree for tree in known if tree and tree.root_id in missing}
        rows = stocked or tx.rows_in(_RESTOCK, outdated)
        restocked = [_restocked(tx, outdated[root], text) for root, _, text in rows if root in outdated]
        fresh = {tree.root_id: tree for tree in restocked if tree.version == missing[tree.root_id]}
        for some in batches(sorted(missing.keys() - fresh.keys()), AT_ONCE):
            fresh |= {tree.root_id: tree for tree in _named_rightly(tx, tx.rows_in(_READ, some), missing)}
        # Each is kept under the digest of what was read, so one that was not whole matches no version later.
        cache.keep(fresh.values())
        found = [tree or fresh.get(pair[0]) for pair, tree in zip(versions, found, strict=True)]
    return list(filter(None, found))


def note_stocks(tx: Transaction, versions: Sequence[tuple[int, int]], stocks: Mapping[int, dict[str, Stock]]) -> None:
    """Gives cached trees the stocks that were read of some of their providers, where that yields these versions."""
    cache = tx.memory.trees
    for known, (_, version) in zip(cache.find([root for root, _ in versions]), versions, strict=True):
        if known and known.version != version:
            tree = _versioned(known.with_stocks(lambda one: stocks.get(one.id, one.stocks)))
            cache.keep([tree] if tree.version == version else [])


def load_tree_with(tx: Transaction, provider_uuid: str) -> list[Tree]:
    """Returns the tree that has this provider, if there is one. One statement reads both its version and its rows."""
    if not (rows := tx.rows(_READ_NAMED, uuid=provider_uuid)):
        return []
    root_id, version, cache = rows[0][_ROOT], rows[0][-1], tx.memory.trees
    [known] = cache.find([root_id])
    if known and known.version == version:
        cache.hits += 1
        return [known]
    cache.misses += 1
    built = _named_rightly(tx, [row[:-1] for row in rows], {root_id: version})
    cache.keep(built)
    return built


def read(tx: Transaction, root_ids: Iterable[int]) -> list[Tree]:
    """The trees as the tables have them, whatever their versions say."""
    return list(_build(tx, tx.rows_in(_READ, root_ids), Names({}, {})))


def _named_rightly(tx: Transaction, rows: Sequence[Row], versions: Mapping[int, int]) -> list[Tree]:
    """Builds trees with the names that this process remembers, or with fresh names if that gives a wrong version."""
    if not tx.memory.names.traits:  # so that each new sort of host does not cost a statement
        tx.memory.names.traits.update(tx.rows(_FIRST_TRAITS))
    built = list(_build(tx, rows, tx.memory.names))
    if any(tree.version != versions[tree.root_id] for tree in built):
        names = Names({}, {})  # a class may have been renamed, or another database restored
        built, tx.memory.names = list(_build(tx, rows, names)), names
    return built


def _restocked(tx: Transaction, tree: Tree, text: str | None) -> Tree:
    """Returns a tree as it is if nothing but its stocks has changed. Stocks that are the same stay shared."""
    rows, names = sorted([list(map(int, item.split(":"))) for item in items(text)]), tx.memory.names.classes
    _learn(tx, CLASSES, names, {row[1] for row in rows})
    held: defaultdict[int, dict[str, Stock]] = defaultdict(dict)
    for provider_id, class_id, *fields in rows:
        if class_id in names:
            held[provider_id][names[class_id]] = Stock._make(fields)
    return _versioned(tree.with_stocks(lambda one: one.stocks if one.stocks == held[one.id] else held[one.id]))


def _versioned(tree: Tree) -> Tree:
    tree.version = digests.version(tree.structure_version, tree.providers)
    return tree


def _build(tx: Transaction, rows: Iterable[Row], names: Names) -> Iterator[Tree]:
    """Walks down from each root, so providers in a cycle or filed under a wrong root are left out."""
    rows = sorted(rows, key=operator.itemgetter(_ID))
    held, traits = _unpack_stocks(tx, rows, names.classes), _unpack_traits(tx, rows, names.traits)
    memberships = {text: shared(frozenset(items(text))) for text in {row[_AGGREGATES] for row in rows}}
    children: defaultdict[tuple[int, int | None], list[Row]] = defaultdict(list)
    for row in rows:
        children[row[_ROOT], row[_PARENT]].append(row)
    for root in (row for row in rows if row[_ID] == row[_ROOT] and row[_PARENT] is None):
        members: list[Provider] = []
        child_cordons: dict[int, str] = {}
        waiting: list[tuple[int | None, Row]] = [(None, root)]
        for parent, (number, root_id, stock_text, _, uuid, name, trait_text, aggregate_text, cordon, _) in waiting:
            if cordon is not None and parent is not None:
                child_cordons[number] = cordon
            if (root_id, number) in children:
                waiting += [(len(members), child) for child in children[root_id, number]]
            members.append(
                Provider(number, uuid, name, parent, traits[trait_text], memberships[aggregate_text], held[stock_text])
            )
        described = {row[_UUID]: attributes.decoded(row[_ATTRIBUTES]) for _, row in waiting if row[_ATTRIBUTES]}
        structure = digests.structure_version(members, root[_CORDON], child_cordons, described)
        yield _versioned(Tree(members, 0, structure, root[_CORDON], child_cordons, described))


def _unpack_stocks(tx: Transaction, rows: Iterable[Row], names: dict[int, str]) -> dict[str | None, dict[str, Stock]]:
    """Equal stocks are one object, and so are equal numbers. They would be a quarter of a flat fleet's memory."""
    listed = {text: items(text) for text in {row[_STOCKS] for row in rows}}
    number, unpacked = functools.cache(int), {}
    for item in set[str]().union(*listed.values()):
        class_id, *fields = map(number, item.split(":"))
        unpacked[item] = class_id, Stock._make(fields)
    _learn(tx, CLASSES, names, {class_id for class_id, _ in unpacked.values()})
    return {
        text: {
            names[class_id]: stock for class_id, stock in sorted(map(unpacked.__getitem__, some)) if class_id in names
        }
        for text, some in listed.items()
    }


def _unpack_traits(tx: Transaction, rows: Iterable[Row], names: dict[int, str]) -> dict[str | None, frozenset[str]]:
    unpacked = {text: list(map(int, items(text))) for text in {row[_TRAITS] for row in rows}}
    _learn(tx, TRAITS, names, set[int]().union(*unpacked.values()))
    return {text: shared(frozenset(filter(None, map(names.get, ids)))) for text, ids in unpacked.items()}


def _learn(tx: Transaction, vocabulary: Vocabulary, names: dict[int, str], ids: set[int]) -> None:
    if unknown := ids.difference(names):
        names |= vocabulary.names(tx, unknown)
