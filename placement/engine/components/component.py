"""Finds the ways in which one independent part of a query fits on a host class."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from placement.engine.budget import GaveUp
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, Levels
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.search.solutions import Lazy, Solutions
from placement.engine.state.overlay import Balance, Overlay, Take
from placement.engine.state.workloads import Binding
from placement.model.inventory import MAX_CAPACITY
from placement.model.tree import Provider, Tree

MANY_PROVIDERS = 32
"""The number of providers above which a claim does not compare them all again."""
_ALTERNATIVES = 16
_MAX_LISTED = 64
_MAX_ENUMERATED = 2000


class Share(NamedTuple):
    """How many pieces a provider can give."""

    total: int
    per_claim: int


class Way(NamedTuple):
    """One solution of a component."""

    assignment: Assignment
    needs: tuple[tuple[int, int], ...]
    """The amounts that it takes, each after an index into the component's stocks."""

    def times(self, balances: Sequence[Balance], most: int) -> int:
        """Returns how many times this way fits, up to `most`."""
        for index, amount in self.needs:
            most = min(most, balances[index].times(amount))
        return most

    def book(self, balances: Sequence[Balance], times: int) -> None:
        """Subtracts this way's amounts from the balances, so many times."""
        for index, amount in self.needs:
            balances[index].free -= amount * times


class Component:
    """A part of a query that can be placed independently of the rest, on one host class.

    Its methods take `balances` in the order of `host_class.stocks`.
    """

    def __init__(self, search: Search, host_class: HostClass, only: Assignment | None = None) -> None:
        """Prepares the component. With `only`, that assignment is its one way, and no other is looked for."""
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
        self._listed: dict[tuple[Levels, int], list[Way] | None] = {}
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
        """Returns how many `alike` slots a provider can fill."""
        total, per_claim = MAX_CAPACITY, 1 if self.compiled.kinds[0].isolations else MAX_CAPACITY
        for name, amount in self.compiled.kinds[0].resources:
            balance = balances[self._index[position, name]]
            total, per_claim = min(total, balance.times(amount)), min(per_claim, balance.stock.max_unit // amount)
        return Share(total, per_claim)

    def fitting_ways(self, balances: Sequence[Balance]) -> list[Way] | None:
        """Returns all the ways that fit now, or None if they are too many. A split group gets only a few divisions."""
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
        """Returns a way that takes from a pool little more than the host lacks, or None. Raises `GaveUp`."""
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
        """Returns the first way that fits in these rooms, or None. Raises `GaveUp`."""
        first = self._solutions(rooms).first
        return self.way(first) if first else None

    def ways_in_order(self, balances: Sequence[Balance], prefer: Callable[[], Sequence[int]] = list) -> Iterator[Way]:
        """Yields a few ways that fit now, on the providers that `prefer` lists first or the tightest. Raises `GaveUp`.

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
        if (key := (self.host_class.levels(rooms), most)) not in self._listed:
            solver, self._listed[key] = self.search.solver(self.host_class.problem(key[0])), None
            with self.search.budget.attempt():
                if len(found := list(itertools.islice(solver, most + 1))) <= most:
                    self._listed[key] = list({way.needs: way for way in map(self.way, found)}.values())
        return self._listed[key]


class Balances:
    """Finds each component's balances on one overlay. Those of the pools are looked up once for a whole host class."""

    def __init__(self, overlay: Overlay) -> None:
        self._balance = overlay.balance
        self._of_pools: dict[Component, list[Balance]] = {}
        self._of_wide_hosts: dict[tuple[Component, Tree], list[Balance]] = {}

    def __call__(self, component: Component, tree: Tree) -> list[Balance]:
        if component not in self._of_pools:
            self._of_pools[component] = list(itertools.starmap(self._balance, component.pool_stocks()))
        if not component.host_class.own_stocks:
            return self._of_pools[component]
        if (found := self._of_wide_hosts.get((component, tree))) is None:
            found = [*itertools.starmap(self._balance, component.own_stocks(tree)), *self._of_pools[component]]
            if len(found) > MANY_PROVIDERS:
                self._of_wide_hosts[component, tree] = found
        return found


def binding_of(host: Tree, whole: HostClass, solved: Iterable[tuple[CompiledQuery, Assignment]]) -> Binding:
    """Joins the solutions of a query's components, or the one solution of the whole query, into a binding."""
    takes: dict[tuple[int, str], Take] = {}
    served: dict[str, list[str]] = {group.suffix: [] for group in whole.compiled.query.groups}
    pools: dict[Tree, None] = {}
    for compiled, assignment in solved:
        for at, (suffix, resources) in compiled.filled(assignment):
            provider = whole.provider(host, at)
            if provider.uuid not in served[suffix]:
                served[suffix].append(provider.uuid)
            if at >= whole.own_size:
                pools[whole.tree_at(host, at)] = None
            for name, amount in resources:
                takes[at, name] = provider, name, amount + takes[at, name][2] if (at, name) in takes else amount
    return Binding(host, list(takes.values()), served, tuple(pools))


def _is_tied(compiled: CompiledQuery) -> bool:
    return bool(compiled.clauses or compiled.query.same_subtree or compiled.splits)
