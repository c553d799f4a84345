"""The goal `defragment`: as many more of one request fit as possible."""

import heapq
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from more_itertools import unique_everseen

from placement.engine.budget import Budget
from placement.engine.capacity.filling import Filler
from placement.engine.capacity.own_room import Packing
from placement.engine.planners import neighbourhoods
from placement.engine.planners.rebalancing.fewest import fewest
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.scheduler.exact import Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats
from placement.engine.state.workloads import Spec, Workload, amounts_of, keys_of, memory_of
from placement.model.tree import Tree

_TARGETS_TRIED = 24
_MAX_NEWCOMERS = 2000


class Defragment(Goal):
    most_for_solver = 1000

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], spec: Spec) -> None:
        super().__init__(scheduler, hosts)
        self._newcomer, self._packed = Workload("", spec), dict[Hashable, Sequence[Packing]]()
        filler = self._filler(hosts)
        packings = filler.fill().packings
        self._most_at_first = Counter({one.host.tree.root_id: one.bound.claims for one in packings})
        self._most_at_first.update({one.root_id: filler.sum_bound(one, its).claims for one, its in filler.undecided})
        self._at_first = Counter({one.host.tree.root_id: one.claims for one in packings})
        self._ceiling = neighbourhoods.times_free(self.state, hosts, spec.amounts)
        self._uses_pools = any(part.pooled for one in packings for part in one.host.components)

    def measure(self) -> float:
        if self._uses_pools and self.state.changes:
            return sum([one.claims for one in self._fill(self.hosts)])
        return self.merit()[0]

    def merit(self) -> tuple[float, ...]:
        """Counts again only on the hosts that have changed."""
        changed = self.state.changed_hosts()
        gain = sum([self._count(host) - self._at_first[host.root_id] for host in changed])
        return (min(self._ceiling, self._at_first.total() + gain),)

    def bound(self, max_moves: int) -> float:
        """Without pools, only a host that a move leaves can gain, and no more than its whole capacity holds."""
        amounts, at_first = self._newcomer.spec.amounts, self._most_at_first
        if not amounts or any(amounts.keys() & classes for classes in self.state.fleet.pool_classes):
            return self._ceiling
        gains = (max(0, _times_held(host, amounts) - at_first[host.root_id]) for host in self.hosts)
        return min(self._ceiling, at_first.total() + sum(heapq.nlargest(max_moves, gains)))

    def move_greedily(self, max_moves: int) -> None:
        """Makes room for one more at a time, always where that takes fewest moves for what it gains."""
        hosts, immobile, count = self.promising()[: 24 + 3 * max_moves], set[Hashable](), self.merit()[0]
        self.state.workloads.on(hosts)
        waiting = [((0.0, 0), at) for at in range(len(hosts))]
        while waiting and count < self._ceiling and (moves_left := max_moves - len(self.state.changes)):
            known, at = heapq.heappop(waiting)
            lots = (one for one in self._lots_to_leave(hosts[at], immobile) if len(one) <= moves_left)
            costs = [((len(one) / gain, memory_of(one)), one) for one in lots if (gain := self._gain(hosts[at], one))]
            if not costs:
                continue
            cost, leaving = min(costs, key=lambda one: one[0])
            if cost > known:
                heapq.heappush(waiting, (cost, at))
                continue
            before = self._count(hosts[at])
            if stuck := next((one for one in leaving if not self._move_into_a_gap(one)), None):
                immobile.add(stuck.kind)
            if (gain := 0 if stuck else max(0, self._count(hosts[at]) - before)) == 0:
                self.state.undo(leaving)
            if stuck or gain:
                count += gain
                heapq.heappush(waiting, ((0.0, 0), at))

    def objective(self, scope: Scope) -> Scope | None:
        count = neighbourhoods.times_free(self.state, scope.hosts, self._newcomer.spec.amounts)
        newcomers = [Workload("", self._newcomer.spec) for _ in range(count if count <= _MAX_NEWCOMERS else 0)]
        return scope._replace(movers=newcomers) if newcomers else None

    def proven_by(self, gains: int) -> float:
        return gains

    def promising(self) -> Sequence[Tree]:
        return list(neighbourhoods.ranked(self.state, self._newcomer.spec, "emptied", _lacking_for_one_more))

    def _lots_to_leave(self, host: Tree, immobile: set[Hashable]) -> Iterator[list[Workload]]:
        """Yields the fewest workloads that make room for one more, and those that might alone make room for several."""
        if not (leaving := self._in_the_way(host, immobile)):
            return
        yield leaving
        size = neighbourhoods.size(self.state, self._newcomer)
        for one in unique_everseen(self.movable_on([host]) if len(leaving) == 1 else (), lambda one: keys_of(one.own)):
            is_wide = len({provider.id for provider, _, _ in one.own}) > 1
            if one.kind not in immobile and (is_wide or neighbourhoods.size(self.state, one) > size):
                yield [one]

    def _gain(self, host: Tree, leaving: Sequence[Workload]) -> int:
        before = self._count(host)
        self.state.apply_all(dict.fromkeys(leaving))
        gain = self._count(host) - before
        self.state.undo(leaving)
        return max(0, gain)

    def _in_the_way(self, host: Tree, immobile: set[Hashable]) -> list[Workload] | None:
        """Returns the fewest workloads after whose leaving one more fits beside those that fit now."""
        matcher, fitting = self.scheduler.matcher(self._newcomer.spec), Counter[tuple[int, str]]()
        for binding, times in (one for packing in self._packings(host) for one in packing.bindings()):
            fitting.update({stock: amount * times for stock, amount in amounts_of(binding.takes).items()})

        def suffices(leaving: Iterable[Workload]) -> bool:
            freed = amounts_of(take for one in leaving for take in one.own)
            freed.subtract(fitting)
            return matcher.solve(self._newcomer, host, freed)[1] is not None

        movable = [one for one in self.movable_on([host]) if one.kind not in immobile]
        return fewest(movable, suffices, lambda one: neighbourhoods.size(self.state, one))

    def _move_into_a_gap(self, workload: Workload) -> bool:
        """Moves a workload to the tightest host on which it costs the request nothing."""
        for choice in itertools.islice(self.scheduler.choices(workload, BestFit), _TARGETS_TRIED):
            before = self._count(choice.binding.host)
            self.state.apply(workload, choice.binding)
            if not before or self._count(choice.binding.host) == before:
                return True
            self.state.undo([workload])
        return False

    def _count(self, host: Tree) -> int:
        return sum([one.claims for one in self._packings(host)])

    def _packings(self, host: Tree) -> Sequence[Packing]:
        if (key := (host, *self.state.stocks.free_on(host))) not in self._packed:
            has_room = self.scheduler.matcher(self._newcomer.spec).solve(self._newcomer, host)[1]
            self._packed[key] = self._fill([host]) if has_room else ()
        return self._packed[key]

    def _fill(self, hosts: Sequence[Tree]) -> Sequence[Packing]:
        return self._filler(hosts).fill().packings

    def _filler(self, hosts: Sequence[Tree]) -> Filler:
        return Filler(self._newcomer.spec.query, self.state.stocks, Budget(self.scheduler.budget.size), hosts)


def _times_held(host: Tree, amounts: Mapping[str, int]) -> int:
    """Returns how many times a host's whole capacity holds these amounts."""
    return min(
        sum([max(0, one.stocks[name].capacity) for one in host.providers if name in one.stocks]) // amount
        for name, amount in amounts.items()
    )


def _lacking_for_one_more(prefilter: Prefilter, rows: Rows) -> Floats:
    """Estimates, for each host, the share of the request that it lacks for one more than fit now."""
    levels = [np.full(len(rows.root_ids), np.inf)]
    for need in prefilter.own_needs:
        by_host, at, stocks = need.entries(rows)
        times = (rows.free[np.array(stocks)] / np.array(need.amounts)[:, None]).min(axis=0).clip(min=0)
        times *= need.eligible.take(at)
        levels.append((by_host.sum(np.floor(times)) + by_host.reduce(np.maximum, times % 1)) / need.pieces)
    fitting = np.floor(np.min(levels, axis=0).clip(max=2**53))
    lacking: Floats = (fitting + 1 - np.array(levels)).clip(min=0).sum(axis=0)
    return lacking
