"""Plans for any goal: it starts from greedy order, and improves that with the exact solver while the budget lasts."""

import contextlib
import random
from collections.abc import Sequence
from typing import NamedTuple

from placement.engine.planners import neighbourhoods
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.planners.rebalancing.keeping import keeping_all
from placement.engine.scheduler.exact import Bounds, Scope, can_solve, rearrange
from placement.engine.state import ordering
from placement.engine.state.workloads import Workload, memory_of
from placement.model.tree import Tree

_THOROUGH_HOSTS = 24
_MAX_PAIRS = 12_000
"""Of a kind of workload and a host: in one program, or in those of all neighbourhoods together."""
_WHOLE_ROUNDS, _ROUNDS, _FRUITLESS_ROUNDS = 3, 12, 3
_MOVES_REOPENED, _NEW_SOURCES = 6, 4
_NEAR_ENOUGH = 0.8


class Rebalanced(NamedTuple):
    """The outcome of rebalancing. Its moves are in the state."""

    before: float
    after: float
    at_best: float


def rebalance(goal: Goal, max_moves: int) -> Rebalanced:
    state, before, merit = goal.state, goal.measure(), goal.merit()
    at_best = goal.bound(max_moves)
    with keeping_all(goal.scheduler) if goal.keeps_all else contextlib.nullcontext():
        search = _Search(goal, max_moves, before, at_best)
        search.run()
        goal.finish(max_moves)
        ordering.put_in_order(state)
    after = goal.measure()
    if goal.merit() <= merit or (after > before if goal.is_minimized else after <= before):
        state.undo(state.changes)
        after = before
    return Rebalanced(before, after, search.at_best)


class _Search:
    def __init__(self, goal: Goal, max_moves: int, before: float, at_best: float) -> None:
        self._goal, self._state, self._max_moves = goal, goal.state, max_moves
        self._before, self.at_best = before, at_best

    def run(self) -> None:
        goal, state = self._goal, self._state
        if self.at_best == self._before or not self._max_moves:
            goal.move_greedily(self._max_moves)
        elif len(goal.hosts) <= _THOROUGH_HOSTS:
            goal.move_greedily(self._max_moves)
            self._solve_whole(thoroughly=True)
        elif len(goal.hosts) <= goal.most_for_solver and self._pairs_on(goal.hosts) <= _MAX_PAIRS:
            self._solve_whole(thoroughly=False)
            # Greedy order seldom comes as near the bound, and takes as long.
            if abs(goal.measure() - self._before) < _NEAR_ENOUGH * abs(self.at_best - self._before):
                solved = self._quality(), state.undo(state.changes)
                self._greedily_and_nearby()
                if solved[0] > self._quality():
                    state.undo(state.changes)
                    state.apply_all(solved[1])
        else:
            self._greedily_and_nearby()

    def _greedily_and_nearby(self) -> None:
        self._goal.move_greedily(self._max_moves)
        if self._goal.measure() != self.at_best:
            self._solve_neighbourhoods()

    def _pairs_on(self, hosts: Sequence[Tree]) -> int:
        return len({one.kind for one in self._goal.movable_on(hosts)}) * len(hosts)

    def _solve_whole(self, thoroughly: bool) -> None:
        goal = self._goal
        for _ in range(_WHOLE_ROUNDS if thoroughly else 1):
            is_better, bounds = self._solve(goal.hosts, list(self._state.changes), thoroughly)
            if bounds:
                self.at_best = (max if goal.is_minimized else min)(self.at_best, goal.proven_by(bounds.gains))
            if not is_better or goal.measure() == self.at_best:
                return

    def _solve_neighbourhoods(self) -> None:
        """Solves again for a few of the moves at a time, together with hosts that have no part in the plan yet."""
        goal, state, draw, fruitless = self._goal, self._state, random.Random(0), 0
        promising, pairs = goal.promising(), 0
        for _ in range(_ROUNDS if promising else 0):
            by_source = {one.host: None for one in state.changes}
            sources = set(draw.sample(list(by_source), min(len(by_source), _MOVES_REOPENED // 2)))
            reopened = [one for one in state.changes if one.host in sources][: 4 * _MOVES_REOPENED]
            unused = neighbourhoods.some_of((one for one in promising if one not in by_source), _NEW_SOURCES, draw)
            ends = [host for one in reopened for host in (one.host, state.target_of(one)) if host]
            targets = neighbourhoods.receivers(goal.scheduler, goal.movable_on(unused), 1)
            hosts = list(dict.fromkeys([*ends, *unused, *targets]))
            if (pairs := pairs + self._pairs_on(hosts)) > _MAX_PAIRS:
                return
            is_better, _ = self._solve(hosts, reopened, False)
            fruitless = 0 if is_better else fruitless + 1
            if fruitless == _FRUITLESS_ROUNDS or not can_solve(goal.scheduler.budget):
                return

    def _solve(
        self, hosts: Sequence[Tree], reopened: Sequence[Workload], thoroughly: bool
    ) -> tuple[bool, Bounds | None]:
        """Keeps the solver's moves if they are better. Returns whether the merit rose, and what is proven."""
        goal, state = self._goal, self._state
        before, planned = self._quality(), dict(state.changes)
        goal.aim_above()
        state.undo(reopened)
        moves_left = self._max_moves - len(state.changes)
        scope = goal.objective(Scope([], hosts, goal.movable_on(hosts), max_moves=moves_left))
        is_found, bounds = rearrange(goal.scheduler, scope, thoroughly) if scope else (False, None)
        if scope and is_found:
            state.undo(scope.movers)
            self._drop_needless([one for one in scope.others if one in state.changes])
            if (after := self._quality()) > before:
                return after[0] > before[0], bounds
        state.undo(state.changes)
        state.apply_all(planned)
        return False, bounds

    def _drop_needless(self, moved: Sequence[Workload]) -> None:
        state, merit = self._state, self._goal.merit()
        for workload in sorted(moved, key=lambda one: -memory_of([one])):
            undone = state.undo([workload])
            if (without := self._goal.merit()) >= merit and ordering.has_an_order(state):
                merit = without
            else:
                state.apply_all(undone)

    def _quality(self) -> tuple[tuple[float, ...], int, int]:
        return self._goal.merit(), -len(self._state.changes), -memory_of(self._state.changes)
