"""Places and rearranges some workloads on some hosts exactly, as an integer program.

It places as many of the movers as it can, then evicts as few workloads as it can, then moves as few others as it can.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence, Set
from typing import NamedTuple

from placement.engine.budget import Budget, GaveUp
from placement.engine.components.component import Component, Way
from placement.engine.integer_program import Optimum
from placement.engine.milp import Model
from placement.engine.scheduler.matching import MAX_WAYS, Options
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state import ordering
from placement.engine.state.overlay import Take
from placement.engine.state.workloads import Amounts, Binding, Workload, amounts_of, keys_of, memory_of
from placement.model.tree import Tree

_MAX_VARIABLES, _MAX_VARIABLES_TO_NARROW = 12_000, 50_000
_NARROWED_FROM = 1500
"""With more variables, only the hosts that have a part in the relaxation's moves may give workloads up."""
_TOLERANCE_PER_MOVE = 0.028
"""The gain that a narrowed program may leave unproven. Most of its time would go into the last few percent."""
_ROUNDING = 1e-6
_MEMORY_RANKS = 16
_MAX_WAYS_OF_NEW = 2000
_NODES, _NODES_FOR_A_PROOF = 100, 2000
_MOST_STAGES = 3
_LEAST_TO_SOLVE = 60_000


class Scope(NamedTuple):
    """A problem for the solver. None of its workloads has been changed in the state."""

    movers: Sequence[Workload]
    """The workloads that need a new host, or their first."""
    hosts: Sequence[Tree]
    """Where workloads may go."""
    others: Sequence[Workload] = ()
    """The workloads that may make way."""
    evictable: Set[Workload] = frozenset()
    """Those of the others that may be evicted, each with its whole gang."""
    hosts_for_movers: Collection[Tree] | None = None
    all_or_none: bool = False
    max_moves: int | None = None
    """Of the others. With it, the solver also prefers the moves of less memory."""
    objective: "Callable[[Program], None] | None" = None
    """Adds more gains, each of which counts as much as a mover."""


class Bounds(NamedTuple):
    """What is proven of every rearrangement within the scope, in any order."""

    movers: int
    """No more can be placed."""
    other_moves: int
    """No fewer moves of others place all the movers without an eviction."""
    gains: int = 0
    """No more movers and other gains can be had together."""


class Solved(NamedTuple):
    changes: dict[Workload, Binding | None] | None
    """None if there is no solution, or some workload would have to move to the host that it is on."""
    gain: int
    bounds: Bounds | None
    """None if some ways or orders were left out, so that nothing is proven."""


def can_solve(budget: Budget) -> bool:
    return budget.optional >= _LEAST_TO_SOLVE


def rearrange(scheduler: Scheduler, scope: Scope, thoroughly: bool = False) -> tuple[bool, Bounds | None]:
    """Applies the best changes for which it finds an order. Returns whether there were any, and what is proven.

    It solves for the final layout first. If those moves block each other, it solves again in stages.
    """
    state, nodes = scheduler.state, _NODES_FOR_A_PROOF if thoroughly else _NODES
    attempts = [0] if not scope.others else [0, 1, _MOST_STAGES] if thoroughly else [0, 1]
    ideal = best = None
    for stages in attempts:
        if (solved := Program(scheduler, scope, stages).solve(nodes)) is None:
            break
        ideal = ideal or solved
        if solved.changes is not None and (not best or solved.gain > best.gain):
            state.apply_all(solved.changes)
            best = solved if ordering.has_an_order(state) else best
            state.undo(solved.changes)
        if (best and best.gain >= ideal.gain) or (ideal.bounds and not (ideal.bounds.movers or ideal.bounds.gains)):
            break
    state.apply_all((best and best.changes) or {})
    return best is not None, ideal and ideal.bounds


class _Arrival(NamedTuple):
    """The variables for workloads of one kind that arrive at one host: how many do, and how many take each way."""

    host: Tree
    variable: int
    ways: Sequence[tuple[Component, Sequence[tuple[Way, int]]]]


class _Flow:
    """Workloads that could take each other's place, in one stage. As many arrive as leave."""

    def __init__(self, sample: Workload, is_mover: bool, stage: int) -> None:
        self.sample, self.is_mover, self.stage = sample, is_mover, stage
        self.leaving: list[tuple[list[Workload], int]] = []
        """Workloads that hold the same, with the variable for how many of them move."""
        self.arriving: list[_Arrival] = []


class Program:
    """With no `stages` only the end must fit. That gives bounds, but the moves may wait for each other.

    Otherwise the others move in so many stages, and then the movers. A stage takes only room that is free before it.
    """

    def __init__(self, scheduler: Scheduler, scope: Scope, stages: int = 0) -> None:
        self._scheduler, self._state, self._scope, self._stages = scheduler, scheduler.state, scope, stages
        self.model, self._is_complete = Model(stages + 1), not stages
        self._flows: dict[Hashable, _Flow] = {}
        self._evictions: list[tuple[list[Sequence[Workload]], int]] = []
        """Gangs that hold the same, with the variable for how many of them are evicted."""
        self._gangs = {
            one.gang or one: self._state.workloads.gang_of(one) for one in scope.others if one in scope.evictable
        }
        # One eviction outweighs all moves, and one more gang outweighs all members.
        self._member_cost, members = len(scope.others) + 1, sum(map(len, self._gangs.values()))
        self._gang_cost = self._member_cost * members if members > len(self._gangs) else 0
        self._mover_gain = self._member_cost * (members + 1) + self._gang_cost * len(self._gangs)
        self._move_cost, self._most_memory = 1, 0
        if scope.max_moves is not None:
            # One move outweighs the memory of all moves.
            moves = min(scope.max_moves, len(scope.others))
            self._most_memory = max((memory_of([one]) for one in scope.others), default=0)
            self._move_cost = _MEMORY_RANKS * moves + 1 if self._most_memory else 1
            self._mover_gain = (self._move_cost + _MEMORY_RANKS) * moves + 1

    def gain(self, most: int = 1) -> int:
        """Returns a new variable, each unit of which is worth as much as a mover."""
        return self.model.variable(most, gain=self._mover_gain)

    def departures(self) -> list[tuple[list[Workload], int]]:
        """Returns the lots of other workloads that hold the same, each with a variable for how many of them move."""
        return [lot for flow in self._flows.values() if not flow.is_mover for lot in flow.leaving]

    def solve(self, nodes: int, budget: Budget | None = None) -> Solved | None:
        """Returns None if the program is too large, or the budget has ended. Call it once."""
        budget, scope = budget or self._scheduler.budget, self._scope
        if not can_solve(budget):
            return None
        self._add_departures()
        try:
            self._add_arrivals()
        except GaveUp:
            return None
        for flow in self._flows.values():
            self._conserve(flow)
        if scope.objective:
            scope.objective(self)
        optimum = self.model.solve(budget, nodes) if scope.max_moves is None else self._solve_for_gains(budget, nodes)
        is_proof = self._is_complete and not self._scheduler.budget.exhausted
        if not optimum:
            return Solved(None, 0, Bounds(0, 0)) if scope.all_or_none and is_proof and self.model.is_refuted else None
        if scope.all_or_none:
            bounds = Bounds(len(scope.movers), max(0, -optimum.at_most))
        else:
            lost = max(0, self._mover_gain * len(scope.movers) - optimum.at_most)
            gains = -(-optimum.at_most // self._mover_gain)
            bounds = Bounds(len(scope.movers) - lost // self._mover_gain, lost, gains)
        return Solved(self._changes(optimum.values), optimum.gain, bounds if is_proof else None)

    def _solve_for_gains(self, budget: Budget, nodes: int) -> Optimum | None:
        """Solves within `max_moves`. A large program is relaxed first, which gives the bound and narrows it."""
        model, departures = self.model, self.departures()
        model.require({variable: 1 for _, variable in departures}, most=self._scope.max_moves)
        if model.size < _NARROWED_FROM:
            return model.solve(budget, nodes, gap=0 if nodes > _NODES else self._move_cost - 1)
        model.add_limits()
        if not (relaxed := model.relax(budget)):
            return None
        values, arrivals = (
            relaxed[0],
            (one for flow in self._flows.values() if not flow.is_mover for one in flow.arriving),
        )
        used = {lot[0].host for lot, variable in departures if values[variable] > _ROUNDING}
        used |= {one.host for one in arrivals if values[one.variable] > _ROUNDING}
        for lot, variable in departures:
            if lot[0].host not in used:
                model.forbid(variable)
        tolerance = 0.5 + _TOLERANCE_PER_MOVE * (self._scope.max_moves or 0)
        optimum = model.solve(budget, nodes, gap=int(tolerance * self._mover_gain))
        return optimum and optimum._replace(at_most=max(optimum.gain, relaxed[1]))

    def _add_departures(self) -> None:
        scope, model, movers = self._scope, self.model, set(self._scope.movers)
        lots: defaultdict[Hashable, list[Workload]] = defaultdict(list)
        for one in [*scope.movers, *scope.others]:
            # What is freed on a closed host serves nobody, so there only constraints tell workloads apart.
            held = (one.constraints and one.host) if self._is_on_closed_host(one) else (one.host, keys_of(one.own))
            evictable = one in scope.evictable and (one.gang or True)
            lots[one in movers, one.kind, held, evictable, one.pinned, one.is_on_held_room].append(one)
        evicted_gangs = {key: self._evict([gang]) for key, gang in self._gangs.items() if gang[0].gang}
        for lot in lots.values():
            first, is_mover = lot[0], lot[0] in movers
            stages = [self._stages + 1] if is_mover or not self._stages else range(1, self._stages + 1)
            ways_out = {self._leave(lot, is_mover, stage): 1 for stage in stages if is_mover or first.can_make_way}
            if first in scope.evictable and first.gang:
                ways_out[evicted_gangs[first.gang]] = len(lot)
            elif first in scope.evictable:
                ways_out[self._evict([[one] for one in lot])] = 1
            if is_mover and scope.all_or_none:
                model.require(ways_out, least=len(lot), most=len(lot))
            elif len(ways_out) > 1:
                model.require(ways_out, most=len(lot))

    def _leave(self, lot: list[Workload], is_mover: bool, stage: int) -> int:
        first, gain = lot[0], 0 if self._scope.all_or_none else self._mover_gain
        memory = _MEMORY_RANKS * memory_of([first]) // self._most_memory if self._most_memory else 0
        variable = self.model.variable(len(lot), gain=gain if is_mover else -self._move_cost - memory)
        # A mover on an open host has a flow for that host, which says exactly whether it may stay there.
        home = first.host if is_mover and not self._is_on_closed_host(first) else None
        flow = self._flows.setdefault((is_mover, first.kind, stage, home), _Flow(first, is_mover, stage))
        flow.leaving.append((lot, variable))
        self._use(variable, () if self._is_on_closed_host(first) else first.own, -1, stage)
        if first.host:
            self.model.count(variable, first.constraints, first.host, -1, stage)
        return variable

    def _evict(self, gangs: list[Sequence[Workload]]) -> int:
        variable = self.model.variable(len(gangs), gain=-self._gang_cost - self._member_cost * len(gangs[0]))
        self._evictions.append((gangs, variable))
        for member in gangs[0]:
            self._use(variable, member.takes, -1, 0)
            if member.host:
                eased = (one for one in member.constraints if one.is_eased_by_eviction)
                self.model.count(variable, eased, member.host, -1, 0)
        return variable

    def _add_arrivals(self) -> None:
        """Raises `GaveUp` if there are too many."""
        scope, scheduler = self._scope, self._scheduler
        everyone = {*scope.others, *scope.movers, *(one for gang in self._gangs.values() for one in gang)}
        freed: Amounts = amounts_of(take for one in everyone for take in one.takes)
        for flow in self._flows.values():
            sample, matcher = flow.sample, scheduler.matcher(flow.sample.spec)
            hosts = scope.hosts_for_movers if flow.is_mover and scope.hosts_for_movers is not None else scope.hosts
            is_first = self._stages and flow.stage == 1 and not scope.evictable
            for host in hosts:
                if host is sample.host:
                    is_allowed = not flow.is_mover or scheduler.may_reassign(sample)
                else:
                    is_allowed = scheduler.is_target(sample, host)
                if is_allowed and all(one.admits(host) for one in sample.constraints):
                    most = MAX_WAYS if sample.host else _MAX_WAYS_OF_NEW
                    if options := matcher.options(sample, host, {} if is_first else freed, most):
                        self._arrive(flow, host, options)
                if self.model.size > (_MAX_VARIABLES if scope.max_moves is None else _MAX_VARIABLES_TO_NARROW):
                    raise GaveUp

    def _arrive(self, flow: _Flow, host: Tree, options: Options) -> None:
        model, sample, count = self.model, flow.sample, sum([len(lot) for lot, _ in flow.leaving])
        self._is_complete &= options.is_complete
        arrivals, staying = model.variable(count), keys_of(self._scheduler.matcher(sample.spec).staying(sample, host))
        model.count(arrivals, sample.constraints, host, 1, flow.stage)
        self._use(arrivals, _but_for(sample.pooled, staying), -1, flow.stage)
        by_component = []
        for component, ways in options.ways:
            variables = [arrivals] if len(ways) == 1 else [model.variable(count) for _ in ways]
            if len(ways) != 1:
                model.require(dict.fromkeys(variables, 1) | {arrivals: -1}, least=0, most=0)
            stocks = [*component.own_stocks(host), *component.pool_stocks()]
            for way, variable in zip(ways, variables, strict=True):
                takes = [(*stocks[index], amount) for index, amount in way.needs]
                self._use(variable, _but_for(takes, staying), 1, flow.stage)
                for provider, name, amount in takes if flow.is_mover and self._scope.max_moves else ():
                    model.count_in_pieces(self._state.stocks.balance(provider, name), amount)
            by_component.append((component, list(zip(ways, variables, strict=True))))
        flow.arriving.append(_Arrival(host, arrivals, by_component))

    def _use(self, variable: int, takes: Sequence[Take], sign: int, stage: int) -> None:
        for provider, name, amount in takes:
            self.model.use(variable, self._state.stocks.balance(provider, name), sign * amount, stage)

    def _conserve(self, flow: _Flow) -> None:
        model, arriving = self.model, {one.variable: 1 for one in flow.arriving}
        model.require(arriving | {moving: -1 for _, moving in flow.leaving}, least=0, most=0)
        if self._stages and not flow.is_mover:
            # No host has so many of the arrivals and departures that one of its own would have to come back.
            total, at_host = model.variable(), defaultdict(list)
            model.require(arriving | {total: -1}, least=0, most=0)
            for lot, moving in flow.leaving:
                at_host[lot[0].host].append(moving)
            for one in flow.arriving:
                if one.host in at_host:
                    at_host[one.host].append(one.variable)
            for variables in at_host.values():
                model.require(dict.fromkeys(variables, 1) | {total: -1}, most=0)

    def _changes(self, values: Sequence[int]) -> dict[Workload, Binding | None] | None:
        evicted = (one for gangs, variable in self._evictions for gang in gangs[: values[variable]] for one in gang)
        changes: dict[Workload, Binding | None] = dict.fromkeys(evicted)
        for flow in sorted(self._flows.values(), key=lambda flow: (flow.stage, flow.is_mover)):
            leaving: list[Workload] = []
            for lot, variable in flow.leaving:
                leaving += [one for one in lot if one not in changes][: values[variable]]
            bindings = [binding for one in flow.arriving for binding in self._bindings(flow.sample, one, values)]
            for workload, binding in _paired(leaving, bindings):
                if workload.host is binding.host and not flow.is_mover:
                    return None
                changes[workload] = binding
        return changes

    def _bindings(self, sample: Workload, arrival: _Arrival, values: Sequence[int]) -> Iterator[Binding]:
        queues = [
            (component.compiled, deque(way for way, variable in ways for _ in range(values[variable])))
            for component, ways in arrival.ways
        ]
        for _ in range(values[arrival.variable]):
            solved = [(compiled, ways.popleft().assignment) for compiled, ways in queues]
            yield self._scheduler.matcher(sample.spec).binding(sample, arrival.host, solved)

    def _is_on_closed_host(self, workload: Workload) -> bool:
        return bool(workload.host and not self._state.is_open(workload.host))


def _but_for(takes: Sequence[Take], keys: Set[tuple[int, str, int]]) -> list[Take]:
    return [take for take in takes if (take[0].id, *take[1:]) not in keys]


def _paired(workloads: Sequence[Workload], bindings: Sequence[Binding]) -> Iterator[tuple[Workload, Binding]]:
    """Pairs workloads with bindings, so that as few as possible get a binding on their own host."""
    paired = list(bindings)
    for at, workload in enumerate(workloads):
        if (host := workload.host) is paired[at].host:
            free = (n for n, one in enumerate(workloads) if one.host is not host and paired[n].host is not host)
            if (other := next(free, None)) is not None:
                paired[at], paired[other] = paired[other], paired[at]
    return zip(workloads, paired, strict=True)
