"""Counts how many more claims of one query fit: a number that can be claimed, and one that cannot be exceeded."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.capacity.filling import Filler, Filling
from placement.engine.capacity.own_room import Packing
from placement.engine.capacity.upper_bound import UpperBound
from placement.engine.search.host_class import HostClass, Levels
from placement.engine.search.search import Search
from placement.engine.state.overlay import Overlay
from placement.model.inventory import MAX_CAPACITY
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree


class Count(NamedTuple):
    fits: int
    at_most: int


class Capacity(NamedTuple):
    total: Count
    limiting_resource: str | None
    by: Mapping[str, Count]
    packings: Sequence[Packing]
    """The claims that `fits` counts."""
    truncated: bool


def capacity(
    query: Query, snapshot: Snapshot, budget: Budget, value_of: Callable[[Tree], str] | None = None
) -> Capacity:
    """Counts how many more claims fit. With `value_of`, it also counts them for each value that a host has."""
    filler = Filler(query, Overlay(snapshot), budget)
    filling = filler.fill()
    packings = filling.packings
    doubts = {tree: filler.sum_bound(tree, its_class).claims for tree, its_class in filler.undecided}
    at_most = sum(bound.claims for _, bound in filling.competing) + sum(doubts.values())

    by: dict[str, Count] = {}
    if value_of:
        by_value: dict[str, list[Packing]] = {value: [] for value in sorted(set(map(value_of, snapshot.trees)))}
        for packing in packings:
            by_value[value_of(packing.host.tree)].append(packing)
        doubted: Counter[str] = Counter()
        for tree, claims in doubts.items():
            doubted[value_of(tree)] += claims
        for value, some in by_value.items():
            alone = sum(filler.pool_bound(competitors).claims for competitors in filler.pool_bound.competing(some))
            by[value] = Count(sum(one.claims for one in some), min(alone + doubted[value], at_most))
    scarce = Counter(_scarce_classes(filling) if packings else _exhausted_classes(filler.search, snapshot.trees))
    limiting = scarce.most_common(1)[0][0] if scarce else None
    return Capacity(Count(sum(one.claims for one in packings), at_most), limiting, by, packings, budget.exhausted)


def _scarce_classes(filling: Filling) -> Iterator[str]:
    """Yields, for each host that has room, the resource class that runs out first."""
    for packings, bound in filling.competing:
        yield from filter(None, (bound.resource or packing.bound.resource for packing in packings))


def _exhausted_classes(search: Search, trees: Iterable[Tree]) -> Iterator[str]:
    """Yields, for each host that lacks nothing but room, the resource classes that it is shortest of."""
    if search.budget.exhausted:
        return
    short: defaultdict[HostClass, dict[Levels, list[str]]] = defaultdict(dict)
    with contextlib.suppress(GaveUp):
        for tree in trees:
            host_class = search.host_class(tree)
            levels = host_class.levels(host_class.own_rooms(tree))
            if levels not in short[host_class]:
                search.budget.work(len(host_class.stocks) * len(search.compiled.kinds))
                boundless = search.solutions(host_class, [MAX_CAPACITY] * len(host_class.stocks))
                stocks = [host_class.provider(tree, at).stocks[name] for at, name in host_class.stocks]
                scarcest = UpperBound(host_class, boundless.problem).scarcest(stocks) if boundless.first else []
                short[host_class][levels] = scarcest
            yield from short[host_class][levels]
