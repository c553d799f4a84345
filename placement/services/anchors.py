"""Loads what a search needs: the pools, and the anchors, which are the trees that a candidate may start from."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence, Set

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing
from placement.db.index.conditions import conditions_for
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.search import Search
from placement.engine.state import sieve
from placement.engine.state.fleet import FleetIndex
from placement.model.names import STANDARD_CLASSES, STANDARD_TRAITS
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import Pools, Provider, Tree, pools_in
from placement.services import labels, vocabulary

_LOAD_AHEAD = 128
_MAX_LOAD = 2000
_UNKNOWN_CLASS = "Invalid resource class in resources parameter"


def checked(tx: Transaction, query: Query) -> Query:
    """Checks that every name in a query exists, and returns the query with aggregates in place of its labels."""
    check_names(tx, query)
    return labels.resolved(tx, query)


def check_names(tx: Transaction, query: Query, assumed: Set[str] = frozenset()) -> None:
    """Refuses a query that names a class or trait that does not exist. The standard ones always do."""
    vocabulary.class_ids(tx, query.class_names.difference(STANDARD_CLASSES, assumed), _UNKNOWN_CLASS)
    vocabulary.trait_ids(tx, query.trait_names - STANDARD_TRAITS - assumed)


def check_names_beside(tx: Transaction, query: Query, providers: Sequence[Provider]) -> None:
    """Does what `check_names` does, and takes a name that one of these stored providers has as proof that it exists."""
    classes = query.class_names.difference(STANDARD_CLASSES)
    vocabulary.class_ids(tx, classes and classes.difference(*[one.stocks for one in providers]), _UNKNOWN_CLASS)
    traits = query.trait_names - STANDARD_TRAITS
    vocabulary.trait_ids(tx, traits and traits.difference(*[one.traits for one in providers]))


def load_pools(tx: Transaction) -> Pools:
    return pools_in(loader.load(tx, narrowing.versions_with_pools(tx)))


def may_use_pools(query: Query) -> bool:
    """An unsuffixed group with `in_tree` takes nothing from outside the tree."""
    return not all(group.suffix == UNSUFFIXED and group.in_tree for group in query.groups)


def narrowed(
    tx: Transaction, query: Query, pools: Pools, wanted: int | None = None, shuffle: bool = False
) -> Iterator[Tree]:
    """Yields every tree that may be an anchor of `query`, loaded as it is read. `wanted` hints at how many will be."""
    if uuid := query.named_anchor(pools):
        check_names(tx, query)
        return iter(loader.load_tree_with(tx, uuid))
    class_ids = vocabulary.class_ids(tx, query.class_names, _UNKNOWN_CLASS)
    conditions = conditions_for(query, pools, class_ids, vocabulary.trait_ids(tx, query.trait_names))
    pages: Iterable[Sequence[Sequence[int]]] = narrowing.pages(tx, conditions, None if shuffle else wanted)
    if shuffle:
        everything = list(itertools.chain.from_iterable(pages))
        random.shuffle(everything)
        pages = [everything]
    return _loaded(tx, pages, wanted)


def sifted(tx: Transaction, fleet: FleetIndex, search: Search, wanted: int, shuffle: bool) -> Iterator[Tree]:
    """Yields the trees as `narrowed` does, but from a snapshot in memory."""
    compiled, query = search.compiled, search.compiled.query
    if uuid := query.named_anchor(search.pools):
        tree = fleet.snapshot.tree_with(uuid)
        tx.memory.trees.hits += tree is not None
        return iter([tree] if tree else [])
    if query.names_a_tree:  # It is a pool's, which other trees reach.
        compiled = CompiledQuery(query.in_any_tree())

    def counted(trees: list[Tree]) -> list[Tree]:
        tx.memory.trees.hits += len(trees)
        return trees

    batches = sieve.worth_a_search(fleet, compiled, min(wanted + _LOAD_AHEAD, _MAX_LOAD), shuffle)
    return itertools.chain.from_iterable(map(counted, batches))


def _loaded(tx: Transaction, pages: Iterable[Sequence[Sequence[int]]], wanted: int | None) -> Iterator[Tree]:
    def parts() -> Iterator[Sequence[Sequence[int]]]:
        """Yields as many rows as are wanted at first, and then ever larger batches."""
        size, top_up = min(wanted or _MAX_LOAD, _MAX_LOAD), _LOAD_AHEAD if wanted else _MAX_LOAD
        for page in pages:
            start = 0
            while start < len(page):
                yield page[start : start + size]
                start, size, top_up = start + size, top_up, min(top_up * 2, _MAX_LOAD)

    return itertools.chain.from_iterable(loader.load(tx, part) for part in parts())
