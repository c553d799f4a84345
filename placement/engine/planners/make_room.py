"""Makes room for one request, with as few moves as can be found; and failing that, with as few evictions."""

import functools
import itertools
import math
import random
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from placement.engine.planners import neighbourhoods
from placement.engine.planners.drain import is_hopeless
from placement.engine.scheduler.exact import Bounds, Scope, rearrange
from placement.engine.state.state import Board
from placement.engine.state.workloads import Place, Resident, ResidentsOn, own_amounts
from placement.model.tree import Tree

_NEAREST = 64
"""These hosts are tried before the residents of all the others are read."""
_POOL_HOLDERS = 32
_DIRECT, _INDIRECT = 200, 8
"""The most hosts that the solver tries, with and without the residents of other hosts staying where they are."""

Evictable = Callable[[Sequence[Resident]], Set[Resident]]


class Room(NamedTuple):
    """The moves, and the newcomer's place if there is one, are on the board."""

    is_impossible: bool
    at_least: int
    might_spare_evictions: bool = False
    """Whether it evicts without a proof that no moves would do."""


def make_room(board: Board, newcomer: Resident, residents_on: ResidentsOn, evictable: Evictable | None) -> Room:
    if board.move_to_first(newcomer, board.rooms.tightest(newcomer.request)):
        return Room(False, 0)
    if is_hopeless(board, newcomer):
        return Room(not board.budget.exhausted, 0)
    search = _RoomSearch(board, newcomer, residents_on)
    at_least, is_impossible = search.by_moves()
    by_moves = search.best is not None
    if not by_moves and evictable:
        no_moves_would_do, is_impossible = is_impossible, search.by_evictions(evictable)
        search.settle()
        return Room(is_impossible, 0, search.best is not None and not no_moves_would_do)
    search.settle()
    return Room(is_impossible, at_least)


class _RoomSearch:
    def __init__(self, board: Board, newcomer: Resident, residents_on: ResidentsOn) -> None:
        self._board, self._newcomer, self._residents_on = board, newcomer, residents_on
        self._hosts = [host for host in board.rooms.nearest(newcomer.request) if board.is_open(host)]
        self._everywhere = neighbourhoods.all_open_hosts(board)
        self._pooled = {name for pool in board.snapshot.pools for name in pool.provider.stocks}
        self._can_leave: dict[Hashable, list[Tree]] = {}
        self.best: dict[Resident, Place | None] | None = None
        self._cost = math.inf, math.inf
        """Of the best: its evictions and its moves."""

    def settle(self) -> None:
        self._board.plan_all(self.best or {})
        self._board.keep_what_has_an_order()

    def by_moves(self) -> tuple[int, bool]:
        """A bound on the moves, and whether none would do."""
        self._try_directly(self._by_host(self._hosts[:_NEAREST]))
        if self._cost == (0, 1):
            return 1, False
        by_host = self._by_host(self._hosts)
        self._try_directly({host: by_host[host] for host in self._hosts[_NEAREST:]})
        fewest = {
            host: self._departures(host, [one for one in some if not one.pinned]) for host, some in by_host.items()
        }
        at_least = min(fewest.values(), default=math.inf)
        if at_least == math.inf or self._board.rooms.fleet_lacks(self._newcomer.request.amounts):
            return 0, not self._board.budget.exhausted
        if self._cost[1] > at_least and self._everywhere:
            bounds = self._try(Scope([self._newcomer], self._everywhere, self._everyone()), thoroughly=True)
            if bounds:
                return (max(int(at_least), bounds.other_moves), False) if bounds.movers else (0, True)
        for host in sorted(fewest, key=fewest.__getitem__)[:_INDIRECT]:
            if fewest[host] + 1 < self._cost[1]:
                self._try(self._with_others_making_way(host, by_host[host]))
        return int(at_least), False

    def by_evictions(self, evictable: Evictable) -> bool:
        """Whether even evictions would not do."""
        if self._everywhere:
            everyone = self._everyone()
            scope = Scope([self._newcomer], self._everywhere, everyone, evictable(everyone))
            if (bounds := self._try(scope, thoroughly=True)) and (self.best or not bounds.movers):
                return not self.best
        by_host = self._by_host(self._hosts)
        allowed = evictable(self._everyone())
        fewest = {
            host: self._departures(host, [one for one in some if one in allowed and one not in leaving], leaving)
            for host, some in by_host.items()
            for leaving in [set(filter(self._could_move, some))]
        }
        for host in sorted(fewest, key=fewest.__getitem__)[:_DIRECT]:
            if fewest[host] < self._cost[0]:
                scope = self._around(host, by_host[host])
                self._try(scope._replace(evictable=allowed & set(scope.others)))
        return False

    def _try_directly(self, by_host: Mapping[Tree, Sequence[Resident]]) -> None:
        fewest = {host: self._departures(host, list(filter(self._could_move, some))) for host, some in by_host.items()}
        for host in sorted(fewest, key=fewest.__getitem__)[:_DIRECT]:
            if fewest[host] < self._cost[1]:
                self._try(self._around(host, list(filter(self._could_move, by_host[host]))))

    def _try(self, scope: Scope, thoroughly: bool = False) -> Bounds | None:
        board = self._board
        _, bounds = rearrange(board, scope, thoroughly)
        planned = board.take_back(board.planned)
        evictions = sum([place is None for place in planned.values()])
        if self._newcomer in planned and (cost := (evictions, len(planned) - 1 - evictions)) < self._cost:
            self.best, self._cost = planned, cost
        return bounds

    def _around(self, host: Tree, residents: Sequence[Resident]) -> Scope:
        """A sort that could go to as many hosts as there are residents needs no more of them."""
        residents = list(dict.fromkeys([*residents, *self._on_short_pools(host)]))
        hosts = neighbourhoods.receivers(self._board, residents, len(residents))
        return Scope([self._newcomer], [one for one in hosts if one is not host], residents, hosts_for_movers=[host])

    def _on_short_pools(self, host: Tree) -> list[Resident]:
        """Those that hold most of the pools in its reach that lack room for the request, wherever they are."""
        amounts, found = self._newcomer.request.amounts, []
        for pool in (one.provider for one in self._board.snapshot.pools.reached_from(host)):
            for name in (name for name, stock in pool.stocks.items() if stock.free < amounts[name]):
                found += self._holders[pool.id, name][:_POOL_HOLDERS]
        return found[:_POOL_HOLDERS]

    @functools.cached_property
    def _holders(self) -> defaultdict[tuple[int, str], list[Resident]]:
        """By pool and class, the largest first."""
        holders, held = defaultdict(list), [(one, take) for one in self._everyone() for take in one.pooled]
        for resident, (pool, name, _) in sorted(held, key=lambda pair: -pair[1][2]):
            holders[pool.id, name].append(resident)
        return holders

    def _with_others_making_way(self, host: Tree, residents: Sequence[Resident]) -> Scope:
        board, draw = self._board, random.Random(0)
        requests = dict.fromkeys(one.request for one in residents if not one.pinned)
        near = {
            one: None
            for request in requests
            for one in neighbourhoods.some_of(board, board.rooms.nearest(request), 2, draw)
        }
        near = dict.fromkeys(itertools.islice((one for one in near if one is not host), neighbourhoods.WHOLE_FLEET))
        others = list(dict.fromkeys([*residents, *self._residents_on(list(near))]))
        hosts = near | dict.fromkeys(neighbourhoods.receivers(board, others, 4))
        return Scope([self._newcomer], [one for one in hosts if one is not host], others, hosts_for_movers=[host])

    def _everyone(self) -> list[Resident]:
        return self._residents_on(self._board.snapshot.trees)

    def _by_host(self, hosts: Sequence[Tree]) -> dict[Tree, list[Resident]]:
        found: dict[Tree | None, list[Resident]] = defaultdict(list)
        for resident in self._residents_on(hosts):
            found[resident.host].append(resident)
        return {host: found[host] for host in hosts}

    def _could_move(self, resident: Resident) -> bool:
        """Directly, and if it were the only one."""
        if (sort := resident.sort) not in self._can_leave:
            anyone = Resident("", resident.request, pooled=resident.pooled)
            hosts = self._board.hosts_with_room(anyone, self._board.rooms.roomiest(resident.request))
            self._can_leave[sort] = list(itertools.islice(hosts, 2))
        return not resident.pinned and any(host is not resident.host for host in self._can_leave[sort])

    def _departures(self, host: Tree, residents: Sequence[Resident], gone: Iterable[Resident] = ()) -> float:
        """No fewer of these must leave, besides those that are `gone`."""
        lacking = Counter(
            {name: amount for name, amount in self._newcomer.request.amounts.items() if name not in self._pooled}
        )
        for provider in host.providers:
            lacking.subtract({name: stock.free for name, stock in provider.stocks.items() if name in lacking})
        lacking.subtract(own_amounts(gone))
        fewest, held = 1, [own_amounts([one]) for one in residents]
        for name, amount in (+lacking).items():
            freed = list(itertools.accumulate(sorted([one[name] for one in held], reverse=True)))
            if not freed or freed[-1] < amount:
                return math.inf
            fewest = max(fewest, 1 + bisect_left(freed, amount))
        return fewest
