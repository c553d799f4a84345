"""Cuts a query, for one host class, into components that cannot get in each other's way.

A claim is any one way of each component, so N claims fit exactly when each component fits N times. Four cells and 300
pools make 304 ways to consider, not 1,200.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from placement.engine.budget import Budget
from placement.engine.components.component import Component
from placement.engine.components.joining import distinct, joined
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.search.search import Search
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import NO_POOLS


class Cutter:
    """Cuts one query into components. Host classes that are cut alike share their searches."""

    def __init__(self, compiled: CompiledQuery, budget: Budget) -> None:
        self._compiled, self._budget = compiled, budget
        self._searches: dict[Query, Search] = {}
        self._known: dict[HostClass, list[Component]] = {}

    def components(self, whole: HostClass) -> list[Component]:
        """Returns the components on a host class. Those that use no pool come first."""
        if whole not in self._known:
            found = [self._component(whole, kinds) for kinds in _independent_kinds(whole)]
            self._known[whole] = sorted(found, key=lambda component: component.pooled)
        return self._known[whole]

    def _component(self, whole: HostClass, kinds: Sequence[int]) -> Component:
        clauses = [clause for clause, tied in _open_clauses(whole) if tied[0] in kinds]
        query = _subquery(self._compiled, kinds, clauses)
        if query not in self._searches:
            self._searches[query] = Search(query, NO_POOLS, self._budget)
        search = self._searches[query]
        self._budget.work(3 * len(kinds) * whole.size)
        uses_pools = any(whole.eligible[kind][-1] >= whole.own_size for kind in kinds)
        return Component(search, HostClass(search.compiled, whole.anchor, whole.pools if uses_pools else ()))


def _independent_kinds(whole: HostClass) -> Iterable[list[int]]:
    compiled = whole.compiled
    contenders: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for number, kind in enumerate(compiled.kinds):
        for stock in itertools.product(whole.eligible[number], kind.takes):
            contenders[stock].append(number)
    links = [*{*map(tuple, contenders.values())}, *_open_lists(whole), *(tied for _, tied in _open_clauses(whole))]
    parts = distinct(joined([*([kind] for kind in range(len(compiled.kinds))), *links]).values())
    # Where there is nothing to choose, one component is cheaper than several.
    forced = [kind for kinds in parts if all(_is_forced(whole, kind) for kind in kinds) for kind in kinds]
    return sorted(map(sorted, distinct(joined([*parts, forced]).values())))


def _is_forced(whole: HostClass, kind: int) -> bool:
    return len(whole.eligible[kind]) == 1 and whole.eligible[kind][0] not in whole.sharing


def _open_lists(whole: HostClass) -> Iterator[list[int]]:
    """Yields the kinds of each `same_subtree` list that some choice could break.

    A list always holds if the only provider for one kind is above every provider for the others.
    """
    for kinds in whole.compiled.listed:
        assert whole.ancestry
        anyone = sum(1 << at for at in set[int]().union(*(whole.eligible[kind] for kind in kinds)))
        tops = (whole.eligible[kind][0] for kind in kinds if _is_forced(whole, kind))
        if all(anyone & ~whole.ancestry.below[top] for top in tops):
            yield kinds


def _open_clauses(whole: HostClass) -> Iterator[tuple[frozenset[str], list[int]]]:
    """Yields the unsuffixed group's trait clauses that some choice would fail, each with the kinds that can meet it."""
    unsuffixed = [number for number, kind in enumerate(whole.compiled.kinds) if kind.unsuffixed]
    for clause, mask in zip(whole.compiled.clauses, whole.clauses, strict=True):
        meets = {number: [mask >> at & 1 for at in whole.eligible[number]] for number in unsuffixed}
        if not any(map(all, meets.values())):
            yield clause, [number for number in unsuffixed if any(meets[number])]


def _subquery(compiled: CompiledQuery, numbers: Sequence[int], clauses: Sequence[frozenset[str]]) -> Query:
    query, kinds = compiled.query, [compiled.kinds[number] for number in numbers]
    suffixes = {suffix for kind in kinds for suffix in kind.suffixes}
    unsuffixed = tuple(kind.resources[0] for kind in kinds if kind.unsuffixed)
    groups = tuple(
        replace(group, resources=unsuffixed, traits=replace(group.traits, clauses=tuple(clauses)))
        if group.suffix == UNSUFFIXED
        else group
        for group in query.groups
        if group.suffix in suffixes
    )
    same_subtree = tuple(one for one in query.same_subtree if one <= suffixes)
    isolated = tuple(one & suffixes for one in query.isolated if len(one & suffixes) > 1)
    return replace(query, groups=groups, same_subtree=same_subtree, isolated=isolated)
