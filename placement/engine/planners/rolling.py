"""Plans waves in which every host is empty once. Workloads go to hosts that are done, so that most move only once."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from placement.engine.constraints.constraint import Constraint
from placement.engine.planners import drain, moving, neighbourhoods
from placement.engine.planners.proofs import Proofs
from placement.engine.planners.reasons import Reasons
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state import ordering
from placement.engine.state.workloads import Step, Workload
from placement.model.tree import Tree

_LOOKED_AHEAD = 200
"""So many waiting hosts are passed over in search of one that may join a wave."""


class Wave(NamedTuple):
    hosts: Sequence[Tree]
    batches: Sequence[Sequence[Step]]
    """Each workload in them is a copy, as it is when the wave begins."""


class Roll(NamedTuple):
    waves: Sequence[Wave]
    stuck: Sequence[tuple[Workload, str]]


class Roller:
    """Plans one roll on the scheduler's state, which it uses up. Hosts that take no part are closed."""

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], max_hosts: int) -> None:
        """`hosts` are those that still have to be emptied."""
        self._scheduler, self._state, self._max_hosts = scheduler, scheduler.state, max_hosts
        self._outside, self._waiting = self._state.closed, deque(sorted(hosts, key=self._place_in_line))
        self._not_done = {*self._outside, *(host.root_id for host in hosts)}
        self._waves: list[Wave] = []

    def roll(self) -> Roll:
        """Hosts that cannot be emptied get a second turn after all others. If that fails too, they come last."""
        hard = self._roll_waiting()
        if self._waves:
            self._waiting.extend(hard)
            hard = self._roll_waiting()
        stuck = [one for host in hard for one in self._empty_as_far_as_possible([host])]
        return Roll(self._waves, stuck)

    def next_wave(self, hosts: Sequence[Tree]) -> Roll:
        """Plans a single wave: of these hosts, or without any, the wave with which the roll would begin."""
        if not hosts:
            hard = self._roll_waiting(only_one=True)
            hosts = [] if self._waves else hard[:1]
        stuck = self._empty_as_far_as_possible(hosts) if hosts else []
        return Roll(self._waves, stuck)

    def _empty_as_far_as_possible(self, hosts: Sequence[Tree]) -> list[tuple[Workload, str]]:
        """Makes a wave of these hosts, and returns the workloads that stay, each with the reason."""
        left, reasons = self._empty(hosts), Reasons(self._scheduler, Proofs(self._scheduler))
        stuck = [(one.copy(), reasons.of(one)) for one in left]
        self._end_wave(hosts)
        if left:  # Such a host is still out of service, or has not been upgraded.
            self._outside = {*self._outside, *(host.root_id for host in hosts)}
        return stuck

    def _roll_waiting(self, only_one: bool = False) -> list[Tree]:
        """Empties the waiting hosts wave by wave, and returns those that cannot be emptied even by themselves."""
        hard = []
        while self._waiting and not (only_one and self._waves):
            hosts = self._take_hosts()
            while hosts and (left := self._empty(hosts)):
                self._state.undo(self._state.changes)
                pinned = {one.host for one in left if one.pinned}
                last = next(host for host in reversed(hosts) if host in (pinned or {one.host for one in left}))
                hosts.remove(last)
                if pinned or not hosts:
                    hard.append(last)
                else:
                    self._waiting.appendleft(last)
                hosts = self._take_hosts(hosts) if pinned else hosts
            if hosts:
                self._end_wave(hosts)
        return hard

    def _place_in_line(self, host: Tree) -> tuple[bool, bool, float, float]:
        """Cordoned and empty hosts go first. Then the largest, since they can take in any host that follows."""
        units, stocks = self._state.fleet.units, [one for provider in host.providers for one in provider.stocks.items()]
        size = sum([stock.capacity * units.get(name, 0) for name, stock in stocks])
        used = sum([stock.used * units.get(name, 0) for name, stock in stocks])
        return host.cordon is None, used > 0, -round(size, 3), used

    def _take_hosts(self, begun: Sequence[Tree] = ()) -> list[Tree]:
        """Takes the first waiting hosts that between them hold no more than one domain of any node group."""
        hosts, passed_over, down = list(begun), list[Tree](), self._domains_on(begun)
        while self._waiting and len(hosts) < self._max_hosts and len(passed_over) < _LOOKED_AHEAD:
            own = self._domains_on([host := self._waiting.popleft()])
            if all(down.get(group, domain) == domain for group, domain in own.items()):
                hosts.append(host)
                down |= own
            else:
                passed_over.append(host)
        self._waiting.extendleft(reversed(passed_over))
        return hosts

    def _domains_on(self, hosts: Iterable[Tree]) -> dict[Constraint, Hashable]:
        """Returns, for each node group on these hosts, its failure domain there. The widest of its rules says which."""
        found = {}
        for workload in self._state.workloads.on(list(hosts)):
            rules = [one for one in workload.constraints if one.bounds_an_outage]
            if workload.host and (widest := min(rules, key=lambda one: one.is_per_host, default=None)):
                found[widest] = widest.domain(workload.host)
        return found

    def _empty(self, hosts: Sequence[Tree]) -> list[Workload]:
        """Moves what it can off these hosts, to hosts that are done if they have room. Returns the rest."""
        state, scheduler = self._state, self._scheduler
        own = {one.id for host in hosts for one in host.providers}
        state.lost = {one.id for host in hosts for one in host.providers if not one.is_pool}
        everyone = [one for one in state.workloads.on(hosts) if one.own or (one.pinned and not one.pooled)]
        movers = neighbourhoods.largest_first(state, (one for one in everyone if not one.pinned))
        state.closed = {*self._not_done, *self._outside, *own}
        if moving.move_directly(scheduler, movers, None, may_take_others=True):
            state.undo(state.changes)
            moving.move_directly(scheduler, movers, BestFit, may_take_others=True)
        state.closed = {*self._outside, *own}
        if moving.unplanned(state, movers):
            drain.evacuate(scheduler, Proofs(scheduler), movers, may_move_others=True)
        return moving.unplanned(state, everyone)

    def _end_wave(self, hosts: Sequence[Tree]) -> None:
        batches = ordering.put_in_order(self._state)
        self._waves.append(Wave(hosts, [[(one.copy(), binding) for one, binding in batch] for batch in batches]))
        self._state.settle()
        self._not_done -= {host.root_id for host in hosts}
