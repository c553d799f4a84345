"""Cuts a query, for one host class, into components that cannot get in each other's way.

A claim is any one way of each component, so N claims fit exactly when each component fits N times. Four cells and 300
pools make 304 ways to consider, not 1,200.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.overlay import Balance
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.search.solutions import Lazy, Solutions
from placement.engine.upper_bound import Share
from placement.model.inventory import MAX_CAPACITY
from placement.model.query import UNSUFFIXED, Query
from placement.model.tree import NO_POOLS, Provider, Tree

MANY_PROVIDERS = 32
"""Past this many, a claim does not weigh them all again."""
_ALTERNATIVES = 16
_MAX_LISTED = 64
_MAX_ENUMERATED = 2000


class Way(NamedTuple):
    """One solution of a component."""

    assignment: Assignment
    needs: tuple[tuple[int, int], ...]
    """Amounts, by index into the component's stocks."""

    def times(self, balances: Sequence[Balance], most: int) -> int:
        for index, amount in self.needs:
            most = min(most, balances[index].times(amount))
        return most

    def book(self, balances: Sequence[Balance], times: int) -> None:
        for index, amount in self.needs:
            balances[index].free -= amount * times


class Component:
    """Its methods take `balances` that follow `host_class.stocks`."""

    def __init__(self, search: Search, host_class: HostClass, only: Assignment | None = None) -> None:
        """With `only`, no other way is looked for."""
        self.search, self.host_class = search, host_class
        self.partial = only is not None
        """Whether it lacks ways, so that what it cannot fit proves nothing."""
        self.compiled = compiled = search.compiled
        self.providers = sorted(set[int]().union(*host_class.eligible))
        self.private_providers = [at for at in self.providers if at not in host_class.sharing]
        self.shared_providers = [at for at in self.providers if at in host_class.sharing]
        self.pooled_indexes = frozenset(
            at for at, stock in enumerate(host_class.stocks) if stock[0] in host_class.sharing
        )
        self.pooled = bool(self.pooled_indexes)
        """Whether other hosts can take its room."""
        self.alike = not only and len(compiled.kinds) == 1 and bool(host_class.stocks) and not _is_tied(compiled)
        """Whether any providers with room will do for its slots, so that they can be counted without a search."""
        self._index = {stock: index for index, stock in enumerate(host_class.stocks)}
        self._ways: dict[Assignment, Way] = {}
        self._last: Way | None = None
        self._preferred: dict[tuple[object, ...], Lazy] = {}
        self.all_ways = [self.way(only)] if only else None
        """All its ways, whatever the room, unless they are too many or a division depends on the room."""
        if not only and not self.alike and not compiled.splits:
            self.all_ways = self._ways_within([MAX_CAPACITY] * len(self._index), _MAX_LISTED)

    def own_stocks(self, tree: Tree) -> list[tuple[Provider, str]]:
        return [(tree.providers[at], name) for at, name in self.host_class.stocks[: self.host_class.own_stocks]]

    def pool_stocks(self) -> list[tuple[Provider, str]]:
        host_class = self.host_class
        return [
            (host_class.provider(host_class.anchor, at), name)
            for at, name in host_class.stocks[host_class.own_stocks :]
        ]

    def provider_id(self, shared_position: int) -> int:
        return self.host_class.provider(self.host_class.anchor, shared_position).id

    def way(self, assignment: Assignment) -> Way:
        if (way := self._ways.get(assignment)) is None:
            given = self.compiled.allocations(assignment)
            needs = sorted((self._index[at, name], amount) for at in given for name, amount in given[at].items())
            way = self._ways[assignment] = Way(assignment, tuple(needs))
        return way

    def share(self, position: int, balances: Sequence[Balance]) -> Share:
        """How many `alike` slots a provider can fill."""
        total, per_claim = MAX_CAPACITY, 1 if self.compiled.kinds[0].isolations else MAX_CAPACITY
        for name, amount in self.compiled.kinds[0].resources:
            balance = balances[self._index[position, name]]
            total, per_claim = min(total, balance.times(amount)), min(per_claim, balance.stock.max_unit // amount)
        return Share(total, per_claim)

    def fitting_ways(self, balances: Sequence[Balance]) -> list[Way] | None:
        """All that fit now, unless they are too many. Of a split group's divisions, only a few."""
        if self.all_ways is not None:
            return [way for way in self.all_ways if way.times(balances, 1)]
        most = _MAX_LISTED if self.compiled.splits else _MAX_ENUMERATED
        if (ways := self._ways_within([balance.room for balance in balances], most)) and self.spares_pools:
            with self.search.budget.attempt():
                ways = list(dict.fromkeys([*ways, *filter(None, [self.way_sparing_pools(balances)])]))
        return ways

    @property
    def spares_pools(self) -> bool:
        """Whether a division could take more from the host and less from a pool."""
        return bool(self.compiled.splits and self.pooled and self.private_providers)

    def way_sparing_pools(self, balances: Sequence[Balance]) -> Way | None:
        """It takes from a pool little more than the host lacks. Raises `GaveUp`."""
        rooms, stocks = [balance.room for balance in balances], self.host_class.stocks
        lacking = Counter({name: steps[-1] for name, steps in self.compiled.steps.items()})
        for index, (_, name) in enumerate(stocks):
            lacking[name] -= 0 if index in self.pooled_indexes else rooms[index]
        for factor in 1, 2, MAX_CAPACITY:
            spared = [
                min(room, factor * max(lacking[name], 1)) if index in self.pooled_indexes else room
                for index, (room, (_, name)) in enumerate(zip(rooms, stocks, strict=True))
            ]
            if way := self.way_within(spared):
                return way
        return None

    def way_within(self, rooms: Sequence[int]) -> Way | None:
        """Raises `GaveUp`."""
        first = self._solutions(rooms).first
        return self.way(first) if first else None

    def ways_in_order(self, balances: Sequence[Balance], prefer: Callable[[], Sequence[int]] = list) -> Iterator[Way]:
        """A few that fit now, from the providers that `prefer` lists first, or else the tightest. Raises `GaveUp`.

        Among many providers a search is dear, so the way given last is given again for as long as it fits.
        """
        may_repeat = len(self.providers) > MANY_PROVIDERS and not (self.private_providers and self.pooled)
        if may_repeat and self._last and self._last.times(balances, 1):
            yield self._last
        for way in self._searched(balances, prefer()):
            self._last = way
            yield way

    def _searched(self, balances: Sequence[Balance], preference: Sequence[int]) -> Iterator[Way]:
        self.search.budget.work(len(preference))
        solutions = self._solutions([balance.room for balance in balances])
        if solutions.first and preference:
            key = solutions, *preference
            if key not in self._preferred:
                self._preferred[key] = Lazy(self.search.solver(solutions.problem, preference))
            for index in range(_ALTERNATIVES):
                with self.search.budget.attempt():
                    assignment = self._preferred[key].get(index)
                if assignment is None:
                    break
                yield self.way(assignment)
        # The solver's own order finds a tight packing where a preferred one may give up.
        if solutions.first:
            yield self.way(solutions.first)

    def _solutions(self, rooms: Sequence[int]) -> Solutions:
        self.search.budget.work(len(rooms))
        solutions = self.search.solutions(self.host_class, rooms)
        if solutions.first is None and solutions.distinct.gave_up:
            raise GaveUp
        return solutions

    def _ways_within(self, rooms: Sequence[int], most: int) -> list[Way] | None:
        solver = self.search.solver(self.host_class.problem(self.host_class.levels(rooms)))
        with self.search.budget.attempt():
            if len(found := list(itertools.islice(solver, most + 1))) <= most:
                return list({way.needs: way for way in map(self.way, found)}.values())
        return None


def _is_tied(compiled: CompiledQuery) -> bool:
    return bool(compiled.clauses or compiled.query.same_subtree or compiled.splits)


class Splitter:
    """Host classes that are cut alike share their searches."""

    def __init__(self, compiled: CompiledQuery, budget: Budget) -> None:
        self._compiled, self._budget = compiled, budget
        self._searches: dict[Query, Search] = {}
        self._known: dict[HostClass, list[Component]] = {}

    def components(self, whole: HostClass) -> list[Component]:
        """Those that only the host's own room limits come first."""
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
    import networkx

    compiled = whole.compiled
    joined: networkx.utils.UnionFind[int] = networkx.utils.UnionFind(range(len(compiled.kinds)))
    contenders: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
    for number, kind in enumerate(compiled.kinds):
        for stock in itertools.product(whole.eligible[number], kind.takes):
            contenders[stock].append(number)
    for kinds in {*map(tuple, contenders.values()), *map(tuple, _open_lists(whole))}:
        joined.union(*kinds)
    for _, tied in _open_clauses(whole):
        joined.union(*tied)
    # Where there is nothing to choose, one component is cheaper than several.
    forced = [kinds for kinds in joined.to_sets() if all(_is_forced(whole, kind) for kind in kinds)]
    joined.union(*itertools.chain.from_iterable(forced))
    return sorted(map(sorted, joined.to_sets()))


def _is_forced(whole: HostClass, kind: int) -> bool:
    return len(whole.eligible[kind]) == 1 and whole.eligible[kind][0] not in whole.sharing


def _open_lists(whole: HostClass) -> Iterator[list[int]]:
    """The kinds of each `same_subtree` list, unless the only provider for one of them is above any for the others."""
    for kinds in whole.compiled.listed:
        assert whole.ancestry
        anyone = sum(1 << at for at in set[int]().union(*(whole.eligible[kind] for kind in kinds)))
        tops = (whole.eligible[kind][0] for kind in kinds if _is_forced(whole, kind))
        if all(anyone & ~whole.ancestry.below[top] for top in tops):
            yield kinds


def _open_clauses(whole: HostClass) -> Iterator[tuple[frozenset[str], list[int]]]:
    """The unsuffixed group's trait clauses that some choice would fail, each with the kinds that could meet it."""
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
