"""The goal `consolidate`: as many hosts hold nothing as possible."""

import itertools
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from placement.engine.planners import moving, neighbourhoods
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state.workloads import Binding, Workload, memory_of
from placement.model.inventory import Stock
from placement.model.tree import Tree

_WEIGHTS_OF_ROOM = (0, 1, 4)
"""Either the moves or the free room run out first, so it tries orders that spare each."""
_FAILURES = 32


class Consolidate(Goal):
    switches_hosts_off = True

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], consumers: Mapping[int, int]) -> None:
        """`consumers` has, by root id, how many hold something of each host."""
        super().__init__(scheduler, hosts)
        self._consumers = consumers
        self._empty = {host for host in hosts if self.state.is_empty(host)}
        self._used = [host for host in hosts if host not in self._empty]
        self._sizes = {host: _summed(host, lambda stock: stock.used + stock.free) for host in hosts}
        self._memory = {host: _summed(host, lambda stock: stock.used)["MEMORY_MB"] for host in self._used}

    def measure(self) -> float:
        changed = self.state.changed_hosts()
        return len(self._empty - changed) + sum(map(self.state.is_empty, changed))

    def bound(self, max_moves: int) -> float:
        """Counts the hosts with fewest consumers, and for each class the smallest hosts that the others can spare."""
        bounds = [len(self._empty) + _how_many((self._consumers.get(one.root_id, 1) for one in self._used), max_moves)]
        pooled = set[str]().union(*self.state.fleet.pool_classes)
        for name, spare in self._spare(self.hosts).items():
            bounds += [_how_many((self._sizes[one][name] for one in self.hosts), spare)] if name not in pooled else []
        return min(bounds)

    def move_greedily(self, max_moves: int) -> None:
        state, bound = self.state, self.bound(max_moves)
        plans: list[tuple[float, int, int, dict[Workload, Binding | None]]] = []
        for weight in _WEIGHTS_OF_ROOM:
            self._empty_in_turn(self._cheapest_first(weight, max_moves), max_moves)
            plans.append((self.measure(), -len(state.changes), -memory_of(state.changes), state.undo(state.changes)))
            if plans[-1][0] == bound:
                break
        state.apply_all(max(plans, key=lambda plan: plan[:3])[3])

    def objective(self, scope: Scope) -> Scope:
        def add_gains(program: Program) -> None:
            is_empty = {host: program.gain() for host in scope.hosts}
            for lot, leaving in program.departures():
                if lot[0].host in is_empty:
                    program.model.require({leaving: 1, is_empty[lot[0].host]: -len(lot)}, least=0)
            for host, variable in is_empty.items():
                for balance in self.state.stocks.balances_on(host):
                    used, most = balance.now.used, max(balance.now.used, balance.stock.capacity)
                    program.model.require({**program.model.change_of(balance), variable: most}, most=most - used)

        return scope._replace(objective=add_gains)

    def proven_by(self, gains: int) -> float:
        return gains

    def promising(self) -> Sequence[Tree]:
        return self._cheapest_first(0, 1)

    def _cheapest_first(self, weight_of_room: float, max_moves: int) -> list[Tree]:
        """Orders the hosts by the share of the moves, and of the fleet's free room, that it takes to empty each."""
        spare = +self._spare(self._used)

        def cost(host: Tree) -> tuple[float, int]:
            room = max([self._sizes[host][name] / spare[name] for name in self._sizes[host] if spare[name]], default=0)
            return self._consumers.get(host.root_id, 1) / max(max_moves, 1) + weight_of_room * room, self._memory[host]

        return sorted(self._used, key=cost)

    def _empty_in_turn(self, hosts: Iterable[Tree], max_moves: int) -> None:
        state, usual, failures = self.state, self.state.closed, 0
        closed: Set[int] = {*usual, *(host.root_id for host in self._empty)}
        for host in hosts:
            if failures == _FAILURES or len(state.changes) == max_moves:
                break
            if len(state.changes) + self._consumers.get(host.root_id, 1) <= max_moves:
                state.closed = {*closed, host.root_id}
                is_emptied = self._move_all_off(host, max_moves)
                closed, failures = (state.closed, 0) if is_emptied else (closed, failures + 1)
        state.closed = usual

    def _move_all_off(self, host: Tree, max_moves: int) -> bool:
        """Empties a host, also of what earlier moves have brought there, or else changes nothing."""
        state = self.state
        arrived = state.undo(one for one in state.changes if state.target_of(one) is host)
        movers = neighbourhoods.largest_first(state, [*arrived, *self.movable_on([host])])
        stuck = moving.move_directly(self.scheduler, movers, BestFit, may_take_others=False)
        if not stuck and state.is_empty(host) and len(state.changes) <= max_moves:
            return True
        state.undo(movers)
        state.apply_all(arrived)
        return False

    def _spare(self, hosts: Iterable[Tree]) -> Counter[str]:
        spare: Counter[str] = Counter()
        for host in hosts:
            for provider in host.providers:
                for name, stock in provider.stocks.items():
                    spare[name] += stock.free
        return spare


def _summed(host: Tree, amount: Callable[[Stock], int]) -> Counter[str]:
    found: Counter[str] = Counter()
    for provider in host.providers:
        for name, stock in provider.stocks.items():
            found[name] += amount(stock)
    return found


def _how_many(costs: Iterable[int], budget: int) -> int:
    """Returns the most of these costs that a budget can pay."""
    return bisect_right(list(itertools.accumulate(sorted(costs))), budget)
