"""The filter: runs the search for one workload on one host, with the room that the working state has now."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.components.component import Balances, Component, Way, binding_of
from placement.engine.components.cutting import Cutter
from placement.engine.search.candidates import EARNING
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.engine.search.search import Search
from placement.engine.state.overlay import Balance, Take
from placement.engine.state.state import State
from placement.engine.state.workloads import Amounts, Binding, Workload, amounts_of
from placement.model.query import Query, is_internal
from placement.model.tree import Provider, Tree

EVERYTHING: Amounts = {}
"""As `freed`, this object counts every stock as empty."""
MAX_WAYS = 128
_WORK_PER_SEARCH, _WORK_PER_LOOK = 2000, 50


class Options(NamedTuple):
    """The ways in which a workload fits one host. It takes one way of each component."""

    ways: Sequence[tuple[Component, Sequence[Way]]]
    is_complete: bool


class Matcher:
    """Matches one query against hosts. `freed` is room that a method counts as free besides what is.

    What a moving workload holds of a pool stays there if the new host reaches that pool. On its own
    host it keeps what it holds, unless `freed` is given.
    """

    def __init__(self, query: Query, state: State, budget: Budget) -> None:
        budget.earn(_WORK_PER_SEARCH)
        self.search, self.state = Search(query, state.snapshot.pools, budget, EARNING), state
        self.cutter = Cutter(self.search.compiled, budget)
        self.balances = Balances(state.stocks)

    def first(self, workload: Workload, host: Tree, freed: Amounts | None = None) -> Binding | None:
        """Returns the first binding that the search finds, which no score has chosen."""
        host_class, assignment = self.solve(workload, host, freed)
        return self.binding(workload, host, [(host_class.compiled, assignment)]) if assignment else None

    def solve(
        self, workload: Workload, host: Tree, freed: Amounts | None = None
    ) -> tuple[HostClass, Assignment | None]:
        state, search = self.state, self.search
        if not (state.touched or state.is_emptied or self._is_special(workload, host, freed)):
            host_class, solutions = search.solve(host)
            return host_class, solutions.first
        host_class = search.host_class(host)
        stocks = [(host_class.provider(host, at), name) for at, name in host_class.stocks]
        search.budget.earn(_WORK_PER_LOOK + EARNING * len(stocks))
        balances = [state.stocks.balance(provider, name) for provider, name in stocks]
        if self._is_special(workload, host, freed):
            balances = self._adjusted(stocks, balances, workload, host, freed)
        return host_class, search.solutions(host_class, [balance.room for balance in balances]).first

    def available(
        self, component: Component, workload: Workload, host: Tree, freed: Amounts | None = None
    ) -> Sequence[Balance]:
        """Returns the balances of a component as this workload may use them."""
        balances = self.balances(component, host)
        if not self._is_special(workload, host, freed):
            return balances
        return self._adjusted([*component.own_stocks(host), *component.pool_stocks()], balances, workload, host, freed)

    def options(self, workload: Workload, host: Tree, freed: Amounts | None, most: int = MAX_WAYS) -> Options | None:
        """Lists up to `most` ways for each component, or returns None if there are none. Raises `GaveUp`."""
        host_class, assignment = self.solve(workload, host, freed)
        if not assignment:
            if self.search.budget.exhausted:
                raise GaveUp
            return None
        found, is_complete = [], not self.search.compiled.splits
        for component in self.cutter.components(host_class):
            balances = self.available(component, workload, host, freed)
            if (ways := component.fitting_ways(balances)) is None or len(ways) > most:
                ways, is_complete = ways[:most] if ways else list(component.ways_in_order(balances)), False
            found.append((component, ways))
        return Options(found, is_complete)

    def binding(self, workload: Workload, host: Tree, solved: Iterable[tuple[CompiledQuery, Assignment]]) -> Binding:
        """Joins solutions into a binding. Its mappings have only the groups that the consumer asked for."""
        binding = binding_of(host, self.search.host_class(host), solved)
        if workload.spec.is_shape:
            return binding._replace(mappings={"": list(binding.allocations)})
        if any(map(is_internal, binding.mappings)):
            return binding._replace(
                mappings={key: one for key, one in binding.mappings.items() if not is_internal(key)}
            )
        return binding

    def staying(self, workload: Workload, host: Tree) -> list[Take]:
        """Returns what a workload holds of the pools that this host reaches too."""
        if not workload.pooled:
            return []
        reached = {pool.provider.id for pool in self.state.snapshot.pools.reached_from(host)}
        reached.update(one.id for one in host.providers)
        return [take for take in workload.pooled if take[0].id in reached and take[0].id not in self.state.lost]

    def _is_special(self, workload: Workload, host: Tree, freed: Amounts | None) -> bool:
        """Returns whether the workload may use anything other than exactly the free room."""
        return freed is not None or bool(workload.pooled or host is workload.host or self.state.closed)

    def _adjusted(
        self,
        stocks: Sequence[tuple[Provider, str]],
        balances: Sequence[Balance],
        workload: Workload,
        host: Tree,
        freed: Amounts | None,
    ) -> list[Balance]:
        closed, kept = self.state.closed, self.staying(workload, host)
        if host is workload.host and freed is None:
            kept += [take for take in workload.own if take[0].id not in closed]
        staying = amounts_of(kept) if kept else {}
        # No other provider may give more of such a class than is still needed, so the search must use what stays.
        still_needed: Counter[str] = Counter()
        for _, name, amount in kept:
            still_needed[name] = still_needed.get(name, workload.spec.amounts[name]) - amount
        found = []
        for (provider, name), balance in zip(stocks, balances, strict=True):
            if (key := (provider.id, name)) in staying:
                free = staying[key]
            elif provider.id in closed:
                free = 0
            else:
                free = balance.stock.capacity if freed is EVERYTHING else balance.free + (freed or {}).get(key, 0)
                free = min(free, still_needed.get(name, free))
            found.append(balance if free == balance.free else balance.with_free(free))
        return found
