"""The goal `repair`: as few faults are left as possible, and then as few unmet preferences."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from more_itertools import unique_everseen

from placement.engine.constraints.constraint import Constraint
from placement.engine.planners import moving, neighbourhoods
from placement.engine.planners.rebalancing.fewest import fewest_to_free
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.planners.rebalancing.keeping import keeping_all, meets, preferences_met
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state.workloads import Workload, amounts_of, memory_of
from placement.model.query import Query
from placement.model.tree import Provider, Tree

_TARGETS_TRIED = 200


class Faults(NamedTuple):
    """How many there are of each kind. A constraint counts once for each member that would have to move."""

    over_full_inventories: int
    consumers_under_cordons: int
    broken_constraints: int
    unmet_preferences: int


class Repair(Goal):
    is_minimized, keeps_all = True, False

    def __init__(self, scheduler: Scheduler, hosts: Sequence[Tree], constrained: Iterable[Tree]) -> None:
        """`constrained` are the hosts on which some consumer has a request or constraints."""
        super().__init__(scheduler, hosts)
        own = ((host, _over_full(one for one in host.providers if not one.is_pool)) for host in hosts)
        self._over_full = {host: some for host, some in own if some}
        pools = {pool.provider.id: pool.provider for pool in self.state.snapshot.pools}
        if self.state.closed and _over_full(pools.values()):
            pools = {one.id: one for workload in self.state.workloads.on(hosts) for one, _, _ in workload.pooled}
        self._over_full_pools = _over_full(pools.values())
        cordoned = self.state.workloads.on([host for host in hosts if host.cordons])
        self._cordoned = [one for one in cordoned if _holds_a_cordon(one)]
        workloads = [one for one in self.state.workloads.on(list(constrained)) if one.own and not one.is_in_transit]
        self._misplaced = [one for one in workloads if not meets(scheduler, one, _stated(one))]
        self._met = {one: preferences_met(scheduler, one) for one in workloads if one.spec.preferences}
        self._members: defaultdict[Constraint, list[Workload]] = defaultdict(list)
        for one in workloads:
            for constraint in one.constraints:
                self._members[constraint].append(one)
        self._hard = [one for one in self._members if not one.is_soft and _faults_of(one)]
        self._soft = [one for one in self._members if one.is_soft]
        self._at_first = self.faults()

    def faults(self) -> Faults:
        changes, stocks = self.state.changes, self.state.stocks
        over_full = [*self._over_full_pools, *itertools.chain(*self._over_full.values())]
        unmet = sum([not all(self._met_now(one)) for one in self._met])
        return Faults(
            sum([stocks.balance(*one).free < 0 for one in over_full]),
            sum([one not in changes for one in self._cordoned]),
            sum([one not in changes for one in self._misplaced]) + sum(map(_faults_of, self._hard)),
            unmet + sum([one.excess_if_hard() for one in self._soft]),
        )

    def is_met(self) -> bool:
        return not any(self.faults()._replace(unmet_preferences=0))

    def notes(self) -> list[str]:
        left = [f"{name.replace('_', ' ')}: {count:,}" for name, count in self.faults()._asdict().items() if count]
        return [f"These faults remain: {'; '.join(left)}."] if left else []

    def measure(self) -> float:
        return sum(self.faults())

    def merit(self) -> tuple[float, ...]:
        *faults, unmet = self.faults()
        return -sum(faults), -unmet, sum([sum(self._met_now(one)) for one in self._met])

    def bound(self, max_moves: int) -> float:
        """Counts what stays on a pinned consumer. If only inventories are over-full, each host needs its own moves."""
        before, pinned = sum(self._at_first), sum([bool(one.pinned) for one in self._cordoned])
        if before > self._at_first.over_full_inventories or self._over_full_pools:
            return pinned
        return before - sum(sorted(map(len, self._over_full.values()), reverse=True)[:max_moves])

    def move_greedily(self, max_moves: int) -> None:
        """Mends the faults that one move mends, and then the over-full hosts, those with fewest moves first."""
        state = self.state
        for one in neighbourhoods.largest_first(state, dict.fromkeys([*self._cordoned, *self._misplaced])):
            if len(state.changes) < max_moves and one.can_make_way and one not in state.changes:
                self._move_away(one, max_moves)
        with keeping_all(self.scheduler):
            self._mend_inventories(max_moves)
        self._mend_inventories(max_moves)  # this time, preferences give way
        self._mend_constraints(self._hard, max_moves)

    def finish(self, max_moves: int) -> None:
        for pool, name in self._over_full_pools:
            self._mend_pool(pool, name, max_moves)
        self._mend_constraints(self._hard, max_moves)
        with keeping_all(self.scheduler):
            self.state.workloads.on([one.host for one in itertools.chain(*self._members.values()) if one.host])
            self._mend_constraints(self._soft, max_moves)
            for workload, met in self._met.items():
                if len(self.state.changes) < max_moves and not all(met) and workload in self._movable_beside(workload):
                    choice = next(self.scheduler.choices(workload), None)
                    if choice and _as_flags(choice.binding.preferred, len(met)) > met:
                        self.state.apply(workload, choice.binding)

    def objective(self, scope: Scope) -> Scope | None:
        over_full = [self.state.stocks.balance(*one) for host in scope.hosts for one in self._over_full.get(host, ())]
        unwanted = {*self._cordoned, *self._misplaced}.intersection(scope.others)

        def add_gains(program: Program) -> None:
            for balance in (one for one in over_full if one.free < 0):
                program.model.require({**program.model.change_of(balance), program.gain(): -balance.free}, most=0)
            for lot, leaving in program.departures():
                if times := (lot[0] in self._cordoned) + (lot[0] in self._misplaced):
                    program.model.require({leaving: times, program.gain(times * len(lot)): -1}, least=0)

        return scope._replace(objective=add_gains) if over_full or unwanted else None

    def proven_by(self, gains: int) -> float:
        return max(0, sum(map(len, self._over_full.values())) + len(self._cordoned) + len(self._misplaced) - gains)

    def promising(self) -> Sequence[Tree]:
        stuck = [one.host for one in moving.unplanned(self.state, self._cordoned) if one.host and one.can_make_way]
        return list(dict.fromkeys([*(host for host in self._over_full if self._excess_on(host)), *stuck]))

    def _move_away(self, workload: Workload, max_moves: int) -> None:
        before = set(self.state.changes)
        moving.move_elsewhere(self.scheduler, workload)
        if len(self.state.changes) > max_moves:
            self.state.undo(one for one in self.state.changes if one not in before)

    def _mend_inventories(self, max_moves: int) -> None:
        self.state.workloads.on(list(self._over_full))
        lots = {host: self._fewest_leaving(host, self.movable_on([host])) for host in self._over_full}
        for host in sorted(
            filter(lots.get, lots), key=lambda host: (len(lots[host] or ()), memory_of(lots[host] or ()))
        ):
            movable = self.movable_on([host])
            while (leaving := self._fewest_leaving(host, movable)) and len(self.state.changes) + len(
                leaving
            ) <= max_moves:
                if stuck := self._move_all(leaving):
                    movable = [one for one in movable if one.kind != stuck.kind]
                else:
                    movable = self.movable_on([host])

    def _mend_pool(self, pool: Provider, name: str, max_moves: int) -> None:
        """Moves those that hold most of a pool to hosts with another pool. If that does not mend it, nothing moves."""
        state, before, refused = self.state, set(self.state.changes), set()
        held = {one: n for one in self.movable_on(self.hosts) if (n := amounts_of(one.pooled)[pool.id, name])}
        with state.closing({*state.closed, pool.id}, {*state.lost, pool.id}):
            while held and (excess := -state.stocks.balance(pool, name).free) > 0 and len(state.changes) < max_moves:
                workload = min(held, key=lambda one: (-min(held[one], excess), memory_of([one])))
                if not self.scheduler.move(workload):
                    refused.add(workload.kind)
                held = {one: n for one, n in held.items() if one is not workload and one.kind not in refused}
        if state.stocks.balance(pool, name).free < 0:
            state.undo(one for one in state.changes if one not in before)

    def _move_all(self, workloads: Sequence[Workload]) -> Workload | None:
        """Moves all of these workloads, or else none, and returns the one that found no place."""
        for strategy in None, BestFit:
            ordered = neighbourhoods.largest_first(self.state, workloads)
            if not (stuck := next((one for one in ordered if not self.scheduler.move(one, strategy)), None)):
                break
            self.state.undo(workloads)
        return stuck

    def _fewest_leaving(self, host: Tree, movable: Sequence[Workload]) -> list[Workload] | None:
        """Returns the fewest workloads whose leaving mends all of a host's inventories, or else any one of them."""
        excess = self._excess_on(host)
        choices = [excess, *({stock: amount} for stock, amount in excess.items())] if excess else []
        return next(
            filter(None, (fewest_to_free(movable, lambda one: amounts_of(one.own), some) for some in choices)), None
        )

    def _excess_on(self, host: Tree) -> dict[tuple[int, str], int]:
        free = {(one.id, name): self.state.stocks.balance(one, name).free for one, name in self._over_full[host]}
        return {stock: -amount for stock, amount in free.items() if amount < 0}

    def _mend_constraints(self, constraints: Iterable[Constraint], max_moves: int) -> None:
        for constraint in constraints:
            while len(self.state.changes) < max_moves and _faults_of(constraint):
                members = [
                    one for one in self._members[constraint] if one.can_make_way and one not in self.state.changes
                ]
                members.sort(key=lambda one: memory_of([one]))
                unlike = unique_everseen(members, key=lambda one: (one.kind, one.host and constraint.domain(one.host)))
                if not any(self._move_to_mend(one, constraint) for one in unlike):
                    break

    def _move_to_mend(self, workload: Workload, constraint: Constraint) -> bool:
        before = _faults_of(constraint)
        for choice in itertools.islice(self.scheduler.choices(workload), _TARGETS_TRIED):
            self.state.apply(workload, choice.binding)
            if _faults_of(constraint) < before:
                return True
            self.state.undo([workload])
        return False

    def _movable_beside(self, workload: Workload) -> list[Workload]:
        return self.movable_on([workload.host] if workload.host else [])

    def _met_now(self, workload: Workload) -> tuple[bool, ...]:
        if not (binding := self.state.changes.get(workload)):
            return self._met[workload]
        return preferences_met(self.scheduler, workload.at(binding))


def _over_full(providers: Iterable[Provider]) -> list[tuple[Provider, str]]:
    return [
        (one, name) for one in providers for name, stock in one.stocks.items() if stock.used > max(stock.capacity, 0)
    ]


def _holds_a_cordon(workload: Workload) -> bool:
    host, held = workload.host, {one.id for one, _, _ in workload.own}
    return bool(host and any(one.id in held and host.is_cordoned(at) for at, one in enumerate(host.providers)))


def _stated(workload: Workload) -> Query:
    """Returns what a workload is known to need, with nothing guessed."""
    return (workload.spec.guess.without if workload.spec.guess else workload.spec).query


def _faults_of(constraint: Constraint) -> int:
    return constraint.excess() or int(any(constraint.violations()))


def _as_flags(positions: Sequence[int], count: int) -> tuple[bool, ...]:
    return tuple([at in positions for at in range(count)])
