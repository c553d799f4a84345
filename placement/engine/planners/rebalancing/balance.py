"""The goal `balance`: the highest load of a host is as low as possible, and then the next highest."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from placement.engine.planners.rebalancing.fewest import fewest_to_free
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.lowest_load import lowest_load_of
from placement.engine.state import ordering
from placement.engine.state.overlay import Balance as StockBalance
from placement.engine.state.overlay import totals_of
from placement.engine.state.workloads import Binding, Workload, memory_of, own_amounts
from placement.model.tree import Tree

DEFAULT_CLASSES = ("VCPU", "MEMORY_MB")
_LEAST_GAIN = 0.01
"""Below the highest load, a move must gain this much. So a fleet that is even enough is left alone."""
_ATTEMPTS, _LEVELS, _AT_ONCE = 10, 16, 4
_PRECISION = 0.002


class Balance(Goal):
    """A host's load is the used share of its most used class, among `classes`."""

    is_minimized = True

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], classes: Sequence[str]) -> None:
        super().__init__(scheduler, hosts)
        self._classes, self._score = classes, lowest_load_of(tuple(classes))
        self._at_first = {host: self._load(host) for host in hosts}
        self._fullest = sorted(hosts, key=lambda host: -self._at_first[host])
        self._lowest, self._levels = 0.0, [0.0]

    def measure(self) -> float:
        changed = self.state.changed_hosts()
        highest = next((self._at_first[host] for host in self._fullest if host not in changed), 0)
        return max([highest, *map(self._load, changed)])

    def merit(self) -> tuple[float, ...]:
        return tuple(sorted([-load for load in self._loads().values()]))

    def bound(self, max_moves: int) -> float:
        """Finds the lowest load to which so many departures could bring all hosts. No load ends below the mean."""
        fullest = self._fullest[: max_moves + 1]
        self.state.workloads.on(fullest)
        steps = sorted((load for host in fullest for load in self._lowest_after_departures(host)), reverse=True)
        stays = max((self._lowest_after_departures(host)[-1] for host in fullest), default=0)
        pooled, capacity, used = set[str]().union(*self.state.fleet.pool_classes), Counter[str](), Counter[str]()
        for name, (its_used, its_capacity) in (one for host in self.hosts for one in self._usage(host).items()):
            used[name], capacity[name] = used[name] + its_used, capacity[name] + its_capacity
        mean = max((used[name] / capacity[name] for name in capacity.keys() - pooled), default=0)
        self._lowest = max(steps[max_moves] if max_moves < len(steps) else 0, stays, mean)
        return self._lowest

    def move_greedily(self, max_moves: int) -> None:
        """Searches for the lowest limit under which it can bring every host, and then goes on host by host."""
        state, low, limit = self.state, self._lowest, self._lowest
        self.finish(max_moves)
        best, high = (self.merit(), dict(state.changes)), self.measure()
        for _ in range(_ATTEMPTS):
            if high <= self._lowest or (low > self._lowest and high - low < _PRECISION):
                break
            state.undo(state.changes)
            if self._bring_under(limit, max_moves):
                self.finish(max_moves)
                best = max(best, (self.merit(), dict(state.changes)), key=lambda plan: plan[0])
                high = min(high, self.measure())
            else:
                low = limit
            limit = (low + high) / 2
        state.undo(state.changes)
        state.apply_all(best[1])

    def finish(self, max_moves: int) -> None:
        """Takes the best single move off the fullest host that has one, again and again."""
        waiting = [(-load, host.root_id, host) for host, load in self._loads().items() if load]
        heapq.heapify(waiting)
        least_gain, fruitless = 0.0, 0
        while waiting and len(self.state.changes) < max_moves and fruitless < max_moves + 32:
            _, _, host = heapq.heappop(waiting)
            if self._relieve(host, least_gain):
                heapq.heappush(waiting, (-self._load(host), host.root_id, host))
            else:
                least_gain, fruitless = _LEAST_GAIN, fruitless + 1
        while sum(map(self._drop_if_needless, list(self.state.changes))):
            pass

    def aim_above(self) -> None:
        highest = self.measure()
        below = [highest - (highest - self._lowest) * step / _LEVELS for step in range(1, _LEVELS + 1)]
        self._levels = [highest, math.nextafter(highest, 0), *(level for level in below if level < highest)]

    def objective(self, scope: Scope) -> Scope:
        def add_gains(program: Program) -> None:
            model, reached = program.model, [program.gain() for _ in self._levels[1:]]
            for higher, lower in itertools.pairwise(reached):
                model.require({higher: 1, lower: -1}, least=0)
            for host in scope.hosts:
                for name, (used, capacity) in self._usage(host).items():
                    most, terms = [_most_used(capacity, level) for level in self._levels], Counter[int]()
                    for balance in self._balances(host, name):
                        terms.update(model.change_of(balance))
                    terms.update({one: a - b for one, (a, b) in zip(reached, itertools.pairwise(most), strict=True)})
                    model.require(terms, most=most[0] - used)

        return scope._replace(objective=add_gains)

    def proven_by(self, gains: int) -> float:
        return self._levels[0] if not gains else self._levels[min(gains + 1, len(self._levels) - 1)]

    def promising(self) -> Sequence[Tree]:
        """Returns the hosts that have the highest load, unless they are too many to relieve at once."""
        highest = self.measure()
        fullest = [host for host, load in self._loads().items() if load == highest]
        return fullest if len(fullest) <= _AT_ONCE else ()

    def _loads(self) -> dict[Tree, float]:
        return self._at_first | {host: self._load(host) for host in self.state.changed_hosts()}

    def _drop_if_needless(self, workload: Workload) -> bool:
        """Takes a move back if later moves have made it needless, and returns whether it did."""
        state = self.state
        hosts = [host for host in (workload.host, state.target_of(workload)) if host]
        with_it, undone = sorted(map(self._load, hosts), reverse=True), state.undo([workload])
        if sorted(map(self._load, hosts), reverse=True) <= with_it and ordering.has_an_order(state):
            return True
        state.apply_all(undone)
        return False

    def _bring_under(self, limit: float, max_moves: int) -> bool:
        for host in itertools.takewhile(lambda host: self._at_first[host] > limit, self._fullest):
            movable = self.movable_on([host])
            while self._load(host) > limit:
                leaving = self._fewest_leaving(host, movable, limit)
                if not leaving or len(self.state.changes) + len(leaving) > max_moves:
                    return False
                for one in sorted(leaving, key=lambda one: self._load(host, [one])):
                    if not (found := self._best_target(one)) or found[0] > limit:
                        self.state.undo(leaving)
                        movable = [other for other in movable if other.kind != one.kind]
                        break
                    self.state.apply(one, found[1])
        return True

    def _fewest_leaving(self, host: Tree, movable: Sequence[Workload], limit: float) -> list[Workload] | None:
        usage = self._usage(host)
        over = {name: used - _most_used(capacity, limit) for name, (used, capacity) in usage.items()}
        return fewest_to_free(movable, lambda one: own_amounts([one]), {name: n for name, n in over.items() if n > 0})

    def _relieve(self, host: Tree, least_gain: float) -> bool:
        """Makes the move after which the fuller of its two hosts has the lowest load, if that is a gain."""
        samples = {one.kind: one for one in sorted(self.movable_on([host]), key=lambda one: -memory_of([one]))}
        options = sorted(((self._load(host, [one]), one) for one in samples.values()), key=lambda one: one[0])
        best: tuple[float, Workload, Binding] | None = None
        to_beat = self._load(host) - least_gain
        for left, workload in options:
            if left < to_beat and (found := self._best_target(workload)) and max(left, found[0]) < to_beat:
                best = (to_beat := max(left, found[0])), workload, found[1]
        if best:
            self.state.apply(*best[1:])
        return best is not None

    def _best_target(self, workload: Workload) -> tuple[float, Binding] | None:
        """Returns the binding after which its host has the lowest load, with that load."""
        choice = next(self.scheduler.choices(workload, self._score), None)
        if not choice:
            return None
        arriving = totals_of(take for take in choice.binding.takes if not take[0].is_pool)
        return _highest(self._usage(choice.binding.host), arriving), choice.binding

    def _lowest_after_departures(self, host: Tree) -> list[float]:
        """Returns a bound on a host's load after none, one, two and so on of its workloads have left."""
        held, usage = [own_amounts([one]) for one in self.movable_on([host])], self._usage(host)
        freed = {name: [0, *itertools.accumulate(sorted([one[name] for one in held])[::-1])] for name in usage}
        return [_highest(usage, {name: -freed[name][count] for name in usage}) for count in range(len(held) + 1)]

    def _load(self, host: Tree, leaving: Iterable[Workload] = ()) -> float:
        return _highest(self._usage(host), {name: -amount for name, amount in own_amounts(leaving).items()})

    def _usage(self, host: Tree) -> dict[str, tuple[int, int]]:
        """Returns the usage and the capacity of each class that counts."""
        stock, found = self.state.stocks.stock, {}
        for name in self._classes:
            stocks = [stock(one, name) for one in host.providers if name in one.stocks and not one.is_pool]
            if (capacity := sum([one.capacity for one in stocks])) > 0:
                found[name] = sum([one.used for one in stocks]), capacity
        return found

    def _balances(self, host: Tree, name: str) -> list[StockBalance]:
        stocks = self.state.stocks
        return [stocks.balance(one, name) for one in host.providers if name in one.stocks and not one.is_pool]


def _highest(usage: Mapping[str, tuple[int, int]], change: Mapping[str, int]) -> float:
    return max([(used + change.get(name, 0)) / capacity for name, (used, capacity) in usage.items()], default=0.0)


def _most_used(capacity: int, load: float) -> int:
    """Returns the most that may be used of a capacity at this load."""
    near = int(load * capacity)
    return near + 1 if (near + 1) / capacity <= load else near if near / capacity <= load else near - 1
