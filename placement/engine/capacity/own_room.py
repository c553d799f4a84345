"""Fills a host as far as its own room decides: greedily, and where that falls short of the bound, exactly."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.capacity.hosts import Host
from placement.engine.capacity.runs import (
    Runs,
    book_fair_shares,
    book_runs,
    book_tightest,
    book_within_bound,
    claims_in,
    take_first,
)
from placement.engine.capacity.upper_bound import UNBOUNDED, Bound, UpperBound, demands_of, lowest
from placement.engine.components.component import Component
from placement.engine.milp import Model
from placement.engine.state.overlay import Balance, Overlay
from placement.engine.state.workloads import Binding
from placement.model.inventory import Stock

_BOUND_COST = 4
"""Units of work for each kind and stock that an upper bound looks at."""


@dataclass(eq=False, slots=True)
class Packing:
    """The claims that one host takes."""

    host: Host
    claims: int
    """The number of claims. Until the pools are divided, it assumes that no pool runs out."""
    runs: list[Runs]
    """The runs of each component, with `claims` claims or more. At first, pooled components have none."""
    bound: Bound
    """The most claims that the host's own room could allow."""

    def bindings(self) -> Iterator[tuple[Binding, int]]:
        """Yields each binding with how many times it is claimed."""
        queues, left = [deque(runs) for runs in self.runs], self.claims
        while left:
            times = min(left, *(queue[0][1] for queue in queues))
            yield self.host.binding([take_first(queue, times)[0][0] for queue in queues]), times
            left -= times


class _Packed(NamedTuple):
    runs: Runs
    claims: int
    at_most: int


class OwnRoom:
    """Packs hosts by their own stocks, and leaves the overlay as it is.

    Hosts that differ only in room that the request could not use are worked out once.
    """

    def __init__(self, overlay: Overlay, budget: Budget) -> None:
        self._stock, self._budget = overlay.stock, budget
        self._demands: dict[Component, list[tuple[int, int]]] = {}
        self._upper_bounds: dict[Hashable, UpperBound] = {}
        self._bounds: dict[Hashable, Bound] = {}
        self._packed: dict[Hashable, _Packed] = {}

    def pack(self, host: Host, thoroughly: bool) -> Packing:
        """Returns the claims that the host's own stocks can take. Raises `GaveUp`."""
        private = []
        for component in host.components:
            if not component.pooled:
                stocks = [self._stock(provider, name) for provider, name in component.own_stocks(host.tree)]
                private.append((component, stocks, self._likeness(component, stocks)))
        bound = lowest([UNBOUNDED, *(self._bound(*one) for one in private)])
        claims, runs = bound.claims, []
        for component, stocks, likeness in private:
            if likeness is None:
                runs.append([(way, claims) for way in component.all_ways or ()])
                continue
            if (likeness, claims, thoroughly) not in self._packed:
                self._packed[likeness, claims, thoroughly] = self._pack(component, stocks, claims, thoroughly)
            packed = self._packed[likeness, claims, thoroughly]
            if packed.at_most < claims:
                bound = Bound(packed.at_most, self._bounds[likeness].resource)
            claims = packed.claims
            runs.append(packed.runs)
        return Packing(host, claims, runs, bound)

    def _likeness(self, component: Component, stocks: Sequence[Stock]) -> Hashable:
        """Returns a key that is equal for stocks which pack alike.

        It is None for a component with one way, which is quicker to work out than to look up.
        """
        if component.all_ways is not None and len(component.all_ways) == 1:
            return None
        if component not in self._demands:
            demands = demands_of(component.compiled.query)
            self._demands[component] = [demands[name] for _, name in component.host_class.stocks]
        sizes = zip(stocks, self._demands[component], strict=True)
        return component, *[(one.free // unit, min(one.max_unit // unit, units)) for one, (unit, units) in sizes]

    def _bound(self, component: Component, stocks: Sequence[Stock], likeness: Hashable) -> Bound:
        host_class = component.host_class
        if likeness is None:
            needs = [need for way in component.all_ways or () for need in way.needs]
            return lowest(
                [UNBOUNDED, *[Bound(stocks[at].free // amount, host_class.stocks[at][1]) for at, amount in needs]]
            )
        if likeness not in self._bounds:
            self._budget.work(_BOUND_COST * (len(component.compiled.kinds) + len(stocks)))
            self._bounds[likeness] = self._upper_bound(component, stocks)(stocks)
        return self._bounds[likeness]

    def _upper_bound(self, component: Component, stocks: Sequence[Stock]) -> UpperBound:
        host_class = component.host_class
        key = component, host_class.levels([stock.room for stock in stocks])
        if key not in self._upper_bounds:
            self._upper_bounds[key] = UpperBound(host_class, host_class.problem(key[1]))
        return self._upper_bounds[key]

    def _pack(self, component: Component, stocks: Sequence[Stock], most: int, thoroughly: bool) -> _Packed:
        runs = self._greedily(component, stocks, most, thoroughly)
        greedy = _Packed(runs, claims_in(runs), most)
        # Half of what the exact solver may spend is kept for the pools, where one answer settles many hosts.
        if greedy.claims == most or not thoroughly or self._budget.optional < self._budget.size // 2:
            return greedy
        return self._exactly(component, list(map(Balance, stocks)), greedy) or greedy

    def _greedily(self, component: Component, stocks: Sequence[Stock], most: int, thoroughly: bool) -> Runs:
        balances = list(map(Balance, stocks))
        if component.alike or component.all_ways is not None:
            return book_runs(component, balances, most, component.providers)
        if claims_in(tightest := book_tightest(component, list(map(Balance, stocks)), most)) == most or not thoroughly:
            return tightest
        if component.compiled.splits:
            return max(tightest, book_fair_shares(component, balances, most), key=claims_in)
        upper_bound = self._upper_bound(component, stocks)

        def bound() -> int:
            self._budget.work(_BOUND_COST * (len(component.compiled.kinds) + len(stocks)))
            return upper_bound([balance.now for balance in balances]).claims

        return max(tightest, book_within_bound(component, balances, most, bound), key=claims_in)

    def _exactly(self, component: Component, balances: Sequence[Balance], greedy: _Packed) -> _Packed | None:
        if (ways := component.fitting_ways(balances)) is None:
            return None
        model = Model()
        variables = [model.variable(way.times(balances, greedy.at_most), gain=1) for way in ways]
        for variable, way in zip(variables, ways, strict=True):
            for index, amount in way.needs:
                model.use(variable, balances[index], amount)
        model.require(dict.fromkeys(variables, 1), most=greedy.at_most)
        if (optimum := model.solve(self._budget)) is None or optimum.gain < greedy.claims:
            return None
        runs = [(way, times) for way, times in zip(ways, optimum.values, strict=True) if times]
        return _Packed(
            runs, optimum.gain, greedy.at_most if component.compiled.splits else min(greedy.at_most, optimum.at_most)
        )
