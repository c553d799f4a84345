"""Makes room for new workloads with as few moves as it can find, and failing that, with as few evictions."""

import functools
import itertools
import math
import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from placement.engine.planners import moving, neighbourhoods
from placement.engine.planners.moving import unplanned
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.exact import Bounds, Scope, can_solve, rearrange
from placement.engine.scheduler.gangs import Gang, place_gang
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state import ordering
from placement.engine.state.state import State
from placement.engine.state.workloads import Binding, Workload, own_amounts
from placement.model.tree import Tree

_NEAREST = 64
"""These hosts are tried before the workloads of all the others are read."""
_POOL_HOLDERS = 32
_DIRECT, _INDIRECT = 200, 8
"""The most hosts that the solver tries, with and without the workloads of other hosts staying where they are."""
_MAKING_WAY = 24
"""The most other hosts whose workloads may move in one program."""
_MAX_SPARED = 200

Evictable = Callable[[Workload], bool]
Changes = Mapping[Workload, Binding | None]


class Cost(NamedTuple):
    """What a plan costs, in the order of importance."""

    evicted_gangs: float = math.inf
    """A consumer that is in no group is a gang of one."""
    evictions: float = math.inf
    moves: float = math.inf


FREE = Cost(0, 0, 0)


class Room(NamedTuple):
    """The outcome of making room. Its changes, with the new workloads' bindings, are in the state."""

    cost: Cost = Cost()
    is_impossible: bool = False
    at_least: int = 0
    """No plan without evictions has fewer moves."""
    might_spare_evictions: bool = False
    """Whether it evicts without a proof that moves alone would not do."""
    lacks_in_fleet: bool = False
    """Whether the whole fleet has too little of some class, so that no other domain could do either."""

    @property
    def is_made(self) -> bool:
        return self.cost.moves < math.inf


def make_room(scheduler: Scheduler, proofs: Proofs, gang: Gang, evictable: Evictable | None) -> Room:
    """Makes room for all of a gang, which may be one workload. Without `evictable` it only moves."""
    state, newcomers = scheduler.state, [one for members in gang.values() for one in members]
    if not place_gang(scheduler, gang, scheduler.budget):
        return Room(FREE)
    if proofs.hopeless(newcomers):
        return Room(is_impossible=not scheduler.budget.exhausted)
    search = _HostSearch(scheduler, proofs, newcomers) if len(newcomers) == 1 else _GangSearch(scheduler, proofs, gang)
    at_least, is_impossible = search.by_moves()
    might_spare = False
    if not search.best and evictable:
        might_spare, at_least = not is_impossible, 0
        is_impossible = search.by_evictions(functools.partial(_whole_gangs, state, evictable))
    if not search.best:
        is_proven = is_impossible and not scheduler.budget.exhausted and not state.workloads.any_in_transit()
        return Room(is_impossible=is_proven, at_least=at_least, lacks_in_fleet=search.lacks_in_fleet)
    state.apply_all(search.best)
    moving.follow_strategies(scheduler)
    return Room(search.cost, False, at_least, might_spare and search.cost.evictions > 0)


def fits_after_evicting(scheduler: Scheduler, gang: Gang, evictable: Evictable) -> bool:
    """Returns whether the gang would fit, with no move, once all that is evictable were gone."""
    state = scheduler.state
    state.apply_all(dict.fromkeys(_whole_gangs(state, evictable, state.workloads.on(state.snapshot.trees))))
    fits = not place_gang(scheduler, gang, scheduler.budget)
    state.undo(state.changes)
    return fits


def _whole_gangs(state: State, evictable: Evictable, workloads: Iterable[Workload]) -> set[Workload]:
    """Returns those of the workloads whose whole gang may be evicted."""
    known: dict[Hashable, bool] = {}
    for one in workloads:
        if (key := one.gang or one) not in known:
            members = state.workloads.gang_of(one)
            known[key] = all(
                evictable(each) and not each.is_in_transit and each not in state.changes for each in members
            )
    return {one for one in workloads if known[one.gang or one]}


def cost_of(changes: Changes) -> Cost:
    evicted = [one for one, binding in changes.items() if binding is None]
    moves = sum([bool(binding and one.host) for one, binding in changes.items()])
    return Cost(len({one.gang or one for one in evicted}), len(evicted), moves)


_Allowed = Callable[[Sequence[Workload]], Set[Workload]]


class _Search:
    """Keeps the cheapest changes after which the newcomers fit. It leaves the state as it finds it."""

    def __init__(self, scheduler: Scheduler, proofs: Proofs, newcomers: Sequence[Workload]) -> None:
        self._scheduler, self._state, self._proofs, self._newcomers = scheduler, scheduler.state, proofs, newcomers
        self._everywhere = neighbourhoods.all_open_hosts(self._state)
        self.best: Changes | None = None
        self.cost, self.lacks_in_fleet = Cost(), False

    def _everyone(self) -> list[Workload]:
        return unplanned(self._state, self._state.workloads.on(self._state.snapshot.trees))

    def _fleet_lacks(self, evicted: Iterable[Workload] = ()) -> bool:
        asked = sum((one.spec.amounts for one in self._newcomers), Counter[str]())
        for one in evicted:
            asked.subtract({name: amount for name, amount in one.spec.amounts.items() if name in asked})
        self.lacks_in_fleet = self._proofs.fleet_lacks(asked, [*self._newcomers, *self._everyone()])
        return self.lacks_in_fleet

    def _solve_whole(self, allowed: Set[Workload] = frozenset()) -> Bounds | None:
        """Gives a small fleet to the solver whole."""
        if not self._everywhere:
            return None
        return self._try(Scope(self._newcomers, self._everywhere, self._everyone(), allowed), thoroughly=True)

    def _try(self, scope: Scope, thoroughly: bool = False) -> Bounds | None:
        state, before = self._state, set(self._state.changes)
        is_found, bounds = rearrange(self._scheduler, scope._replace(all_or_none=True), thoroughly)
        changes = state.undo(one for one in state.changes if one not in before)
        if is_found:
            self._keep(changes)
        return bounds

    def _keep(self, changes: Changes) -> None:
        if (cost := cost_of(changes)) < self.cost:
            self.best, self.cost = changes, cost


class _HostSearch(_Search):
    """Makes room for one workload, by trying the hosts that it nearly fits."""

    def __init__(self, scheduler: Scheduler, proofs: Proofs, newcomers: Sequence[Workload]) -> None:
        super().__init__(scheduler, proofs, newcomers)
        [self._newcomer] = newcomers
        nearest = neighbourhoods.nearest(self._state, self._newcomer.spec)
        # A host that only passes on a pool may serve, but a pool never stands for a machine.
        hosts = [host for host in nearest if all(one.allows(None, host) for one in self._newcomer.constraints)]
        self._hosts = [host for host in hosts if not host.root.is_pool] or hosts
        self._pooled = {name for pool in self._state.snapshot.pools for name in pool.provider.stocks}
        self._targets: dict[Hashable, list[Tree]] = {}

    def by_moves(self) -> tuple[int, bool]:
        """Searches without evictions. Returns a bound on the moves, and whether it is proven that no moves would do."""
        self._try_directly(self._hosts[:_NEAREST])
        if self.cost.moves == 1:
            return 1, False
        self._try_directly(self._hosts[_NEAREST:])
        by_host = self._by_host(self._hosts)
        fewest = {
            host: self._departures(host, _singly(one for one in some if one.can_make_way))
            for host, some in by_host.items()
        }
        at_least = min(fewest.values(), default=math.inf)
        if not self.best and (at_least == math.inf or self._fleet_lacks()):
            return 0, True
        if self.cost.moves > at_least and (bounds := self._solve_whole()):
            return (max(int(at_least), bounds.other_moves), False) if bounds.movers else (0, True)
        self._try_indirectly(sorted(fewest, key=fewest.__getitem__), fewest)
        return int(at_least), False

    def by_evictions(self, allowed_among: _Allowed) -> bool:
        """Searches with evictions. Returns whether it is proven that even those would not do."""
        allowed = allowed_among(self._everyone())
        if self._fleet_lacks(allowed):
            return True
        if (bounds := self._solve_whole(allowed)) and (self.best or not bounds.movers):
            return not self.best
        self._try_evictions(self._hosts, allowed)
        self._try_evictions_elsewhere(self._hosts[:_INDIRECT], allowed)
        could_leave = (
            (host, [one for one in some if one in allowed or one.can_make_way])
            for host, some in self._by_host(self._hosts).items()
        )
        return not self.best and all(self._departures(host, _singly(some)) == math.inf for host, some in could_leave)

    def nearby(self, allowed_among: _Allowed | None) -> None:
        """Looks only at the nearest hosts, and proves nothing."""
        hosts = self._hosts[:_NEAREST]
        self._try_directly(hosts)
        if not self.best and allowed_among:
            self._try_evictions(hosts, allowed_among(unplanned(self._state, self._state.workloads.on(hosts))))
        if not self.best:
            self._try_indirectly(hosts, dict.fromkeys(hosts, 1))

    def _try_directly(self, hosts: Sequence[Tree]) -> None:
        movable = {host: list(filter(self._could_move, some)) for host, some in self._by_host(hosts).items()}
        fewest = {host: self._departures(host, _singly(some)) for host, some in movable.items()}
        for host in sorted(fewest, key=fewest.__getitem__)[:_DIRECT]:
            if fewest[host] < self.cost.moves:
                self._try(self._around(host, movable[host]))

    def _try_indirectly(self, hosts: Sequence[Tree], fewest: Mapping[Tree, float]) -> None:
        for host, workloads in self._by_host(hosts[:_INDIRECT]).items():
            if fewest[host] + 1 < self.cost.moves:
                self._try(self._with_others_making_way(host, workloads))

    def _try_evictions(self, hosts: Sequence[Tree], allowed: Set[Workload]) -> None:
        by_host, least = self._by_host(hosts), {}
        for host, workloads in by_host.items():
            leaving, gangs = set(filter(self._could_move, workloads)), defaultdict(list)
            for one in workloads:
                if one in allowed and one not in leaving:
                    gangs[one.gang or one].append(one)
            count = self._departures(host, list(gangs.values()), leaving)
            sizes = sorted(len(self._state.workloads.gang_of(members[0])) for members in gangs.values())
            least[host] = count, sum(sizes[: int(count)]) if count < math.inf else count
        for host in sorted(least, key=least.__getitem__)[:_DIRECT]:
            if least[host] < self.cost[:2]:
                scope = self._around(host, by_host[host])
                self._try(scope._replace(evictable=allowed & set(scope.others)))

    def _try_evictions_elsewhere(self, hosts: Sequence[Tree], allowed: Set[Workload]) -> None:
        """One eviction on another host may make way for several workloads, or for one that cannot be evicted."""
        for host, workloads in self._by_host(hosts).items():
            if self.cost.evicted_gangs > 1:
                scope = self._with_others_making_way(host, workloads)
                self._try(scope._replace(evictable=allowed & set(scope.others)))

    def _around(self, host: Tree, workloads: Sequence[Workload]) -> Scope:
        """A kind of workload needs no more targets than there are workloads."""
        workloads = self._with_ties([*workloads, *self._on_short_pools(host)])
        targets = neighbourhoods.receivers(self._scheduler, workloads, len(workloads))
        return Scope(self._newcomers, [one for one in targets if one is not host], workloads, hosts_for_movers=[host])

    def _with_others_making_way(self, host: Tree, workloads: Sequence[Workload]) -> Scope:
        """Lets the workloads of some other hosts move too, so that those of this host can take their room."""
        state, draw = self._state, random.Random(0)
        specs = dict.fromkeys(one.spec for one in workloads if one.can_make_way)
        drawn = (one for spec in specs for one in neighbourhoods.some_of(neighbourhoods.nearest(state, spec), 2, draw))
        near = [one for one in dict.fromkeys(drawn) if one is not host][:_MAKING_WAY]
        others = self._with_ties([*workloads, *state.workloads.on(near)])
        targets = dict.fromkeys([*near, *neighbourhoods.receivers(self._scheduler, others, 4)])
        return Scope(self._newcomers, [one for one in targets if one is not host], others, hosts_for_movers=[host])

    def _with_ties(self, workloads: Sequence[Workload]) -> list[Workload]:
        return unplanned(
            self._state, list(dict.fromkeys(tied for one in workloads for tied in self._state.tied_to(one)))
        )

    def _on_short_pools(self, host: Tree) -> list[Workload]:
        """Returns the largest holders, on any host, of the pools that this host reaches and that lack room."""
        amounts, stocks, found = self._newcomer.spec.amounts, self._state.stocks, []
        for pool in (one.provider for one in self._state.snapshot.pools.reached_from(host)):
            for name in (name for name in pool.stocks if stocks.stock(pool, name).free < amounts[name]):
                found += self._holders[pool.id, name][:_POOL_HOLDERS]
        return found[:_POOL_HOLDERS]

    @functools.cached_property
    def _holders(self) -> defaultdict[tuple[int, str], list[Workload]]:
        """The workloads on each pool and class, the largest first."""
        holders, held = defaultdict(list), [(one, take) for one in self._everyone() for take in one.pooled]
        for workload, (pool, name, _) in sorted(held, key=lambda pair: -pair[1][2]):
            holders[pool.id, name].append(workload)
        return holders

    def _by_host(self, hosts: Sequence[Tree]) -> dict[Tree, list[Workload]]:
        found: dict[Tree | None, list[Workload]] = defaultdict(list)
        for workload in unplanned(self._state, self._state.workloads.on(hosts)):
            found[workload.host].append(workload)
        return {host: found[host] for host in hosts}

    def _could_move(self, workload: Workload) -> bool:
        """Returns true if another host has room for this workload now."""
        if not workload.can_make_way:
            return False
        if (kind := workload.kind) not in self._targets:
            anyone = Workload("", workload.spec, own=workload.own, pooled=workload.pooled)
            bindings = self._scheduler.first_fit(anyone, neighbourhoods.roomiest(self._state, workload.spec))
            self._targets[kind] = [binding.host for binding in itertools.islice(bindings, 2)]
        return any(host is not workload.host for host in self._targets[kind])

    def _departures(self, host: Tree, lots: Sequence[Sequence[Workload]], gone: Iterable[Workload] = ()) -> float:
        """Returns how many of these lots must leave a host at least, besides the workloads that are `gone`."""
        amounts, stocks = self._newcomer.spec.amounts, self._state.stocks
        lacking = Counter({name: amount for name, amount in amounts.items() if name not in self._pooled})
        for one in host.providers:
            lacking.subtract({name: stocks.stock(one, name).free for name in one.stocks if name in lacking})
        for name in lacking:
            # An over-full stock must first get back within its capacity, unless another provider can serve instead.
            if len(some := [stocks.stock(one, name) for one in host.providers if name in one.stocks]) == 1:
                lacking[name] += max(0, some[0].used - some[0].capacity)
        lacking.subtract(own_amounts(gone))
        fewest, held = 1, list(map(own_amounts, lots))
        for name, amount in (+lacking).items():
            freed = list(itertools.accumulate(sorted([one[name] for one in held], reverse=True)))
            if not freed or freed[-1] < amount:
                return math.inf
            fewest = max(fewest, 1 + bisect_left(freed, amount))
        return fewest


class _GangSearch(_Search):
    """Makes room for several workloads: exactly on a small fleet, and otherwise for one after another."""

    def __init__(self, scheduler: Scheduler, proofs: Proofs, gang: Gang) -> None:
        super().__init__(scheduler, proofs, [one for members in gang.values() for one in members])
        self._gang = gang

    def by_moves(self) -> tuple[int, bool]:
        if self._fleet_lacks():
            return 0, True
        if (bounds := self._solve_whole()) and (self.best or not bounds.movers):
            return (bounds.other_moves, False) if bounds.movers else (0, True)
        self._one_by_one(None)
        return bounds.other_moves if bounds else 0, False

    def by_evictions(self, allowed_among: _Allowed) -> bool:
        allowed = allowed_among(self._everyone())
        if self._fleet_lacks(allowed):
            return True
        if (bounds := self._solve_whole(allowed)) and (self.best or not bounds.movers):
            return not self.best
        self._one_by_one(allowed_among)
        if not self.best:
            self._evict_and_spare(allowed)
        return False

    def _evict_and_spare(self, allowed: Set[Workload]) -> None:
        """Places the newcomers as if all that is evictable were gone, and evicts only what is then in their way."""
        state = self._state
        state.apply_all(dict.fromkeys(one for one in self._everyone() if one in allowed))
        if not place_gang(self._scheduler, self._gang, self._scheduler.budget):
            taken = {one.id for binding in state.changes.values() if binding for one, _, _ in binding.takes}
            in_the_way = {one.gang or one for one in allowed if any(held.id in taken for held, _, _ in one.takes)}
            state.undo(one for one in allowed if (one.gang or one) not in in_the_way)
            if len(in_the_way) <= _MAX_SPARED and ordering.has_an_order(state):
                self._spare()
                self._keep(dict(state.changes))
        state.undo(state.changes)

    def _one_by_one(self, allowed_among: _Allowed | None) -> None:
        state, scheduler = self._state, self._scheduler
        for newcomer in neighbourhoods.largest_first(state, self._newcomers):
            if scheduler.move(newcomer, BestFit):
                continue
            search = _HostSearch(scheduler, self._proofs, [newcomer])
            if can_solve(scheduler.budget):
                search.nearby(allowed_among)
            if not search.best:
                state.undo(state.changes)
                return
            state.apply_all(search.best)
        self._spare()
        self._keep(state.undo(state.changes))

    def _spare(self) -> None:
        """Takes back the evictions and moves that later ones have made unnecessary."""
        state, units = self._state, defaultdict(list)
        for one, binding in sorted(state.changes.items(), key=lambda change: change[1] is not None):
            if one.host:
                units[(binding is None and one.gang) or one].append(one)
        for unit in list(units.values())[:_MAX_SPARED]:
            undone = state.undo(unit)
            if not ordering.has_an_order(state):
                state.apply_all(undone)


def _singly(workloads: Iterable[Workload]) -> list[list[Workload]]:
    return [[one] for one in workloads]
