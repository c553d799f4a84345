"""Empties closed hosts and devices: by direct moves, and where those stick, with the exact solver on hosts nearby."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from placement.engine.planners import moving, neighbourhoods
from placement.engine.planners.moving import unplanned
from placement.engine.planners.proofs import Proofs
from placement.engine.scheduler.exact import Bounds, Scope, can_solve, rearrange
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.best_fit import BestFit
from placement.engine.state import ordering
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.tree import Tree

_AT_A_TIME = 6
"""Stuck workloads in one program."""
_TARGETS, _RECEIVERS, _BYSTANDERS = 4, 2, 16
"""Hosts for each stuck workload; for each kind that may be displaced; and others to which something has been moved."""
_FRUITLESS_ROUNDS = 6


class Drained(NamedTuple):
    """The outcome of a drain. Its moves are in the state."""

    stuck: Sequence[Workload]
    is_impossible: bool
    at_least: int
    """No complete plan has fewer moves."""


def drain(scheduler: Scheduler, movers: Sequence[Workload]) -> Drained:
    """Moves these workloads off the closed providers, in as few moves as it can, and then by their strategies."""
    state, movers = scheduler.state, neighbourhoods.largest_first(scheduler.state, movers)
    free = [one for one in movers if not one.pinned]
    is_pinned = any(one.pinned and not one.is_in_transit for one in movers)
    moving.move_directly(scheduler, free, None, may_take_others=True)
    if (direct := _outcome(state, free)) == (0, len(free)):
        return Drained(unplanned(state, movers), is_pinned, len(movers))
    # The strategies left some stuck. Pack tightly instead, and keep that plan only if it is better.
    by_strategy = state.undo(state.changes)
    found = evacuate(scheduler, Proofs(scheduler), free, may_move_others=True)
    if _outcome(state, free) < direct:
        moving.follow_strategies(scheduler)
    else:
        state.undo(state.changes)
        state.apply_all(by_strategy)
    is_impossible = is_pinned or (found.is_impossible and not state.workloads.any_in_transit(besides=movers))
    return Drained(unplanned(state, movers), is_impossible, found.at_least + len(movers) - len(free))


def evacuate(scheduler: Scheduler, proofs: Proofs, movers: Sequence[Workload], may_move_others: bool) -> Drained:
    """Finds any place for as many of the movers as it can. They come largest first, and none is pinned."""
    state = scheduler.state
    hopeless = proofs.hopeless(moving.move_directly(scheduler, movers, BestFit, may_move_others))
    hopeful, at_least = [one for one in movers if one not in hopeless], len(movers)
    if _outcome(state, hopeful) == (0, len(hopeful)):
        return Drained(unplanned(state, movers), bool(hopeless) and not scheduler.budget.exhausted, at_least)
    is_impossible = bool(hopeless or proofs.doomed(hopeful)) or proofs.exceed_the_fleet(hopeful)
    if hosts := neighbourhoods.all_open_hosts(state):
        if bounds := _solve_whole(scheduler, hopeful, hosts, may_move_others):
            is_impossible |= bounds.movers < len(hopeful)
            at_least += 0 if is_impossible else bounds.other_moves
    else:
        draw, patience = random.Random(0), 1 if is_impossible else _FRUITLESS_ROUNDS
        for with_others in [False, True] if may_move_others else [False]:
            _improve(scheduler, hopeful, with_others, draw, patience)
    ordering.put_in_order(state)
    return Drained(unplanned(state, movers), is_impossible and not scheduler.budget.exhausted, at_least)


def _outcome(state: State, movers: Sequence[Workload]) -> tuple[int, int]:
    """Returns how many movers are stuck, and how many moves there are. Lower is better."""
    return len(unplanned(state, movers)), len(state.changes)


def _solve_whole(
    scheduler: Scheduler, movers: Sequence[Workload], hosts: Sequence[Tree], may_move_others: bool
) -> Bounds | None:
    state = scheduler.state
    _, bounds = _replan(scheduler, Scope(movers, hosts), list(state.changes), thoroughly=True)
    if not may_move_others or _outcome(state, movers) == (0, len(movers)):
        return bounds
    others = [one for one in state.workloads.on(state.snapshot.trees) if one.own and not state.is_displaced(one)]
    return _replan(scheduler, Scope(movers, hosts, others), list(state.changes), thoroughly=True)[1]


def _improve(
    scheduler: Scheduler, movers: Sequence[Workload], with_others: bool, draw: random.Random, patience: int
) -> None:
    """Solves for a few stuck workloads at a time, with the hosts around them, for as long as that helps."""
    state, is_mover, fruitless = scheduler.state, set(movers), 0

    def near(workload: Workload) -> Iterator[Tree]:
        for host in neighbourhoods.nearest(state, workload.spec, "emptied" if with_others else "at_first"):
            if scheduler.is_target(workload, host) and all(one.admits(host) for one in workload.constraints):
                yield host

    while fruitless < patience and can_solve(scheduler.budget) and (stuck := unplanned(state, movers)):
        if not with_others:
            stuck = [one for one in stuck if any(near(one))]
        stuck = draw.sample(stuck, min(len(stuck), _AT_A_TIME)) if fruitless else stuck[:_AT_A_TIME]
        wider = 1 + fruitless // 2
        targets = {host: None for one in stuck for host in neighbourhoods.some_of(near(one), _TARGETS * wider, draw)}
        if not targets:
            return
        arrivals = [one for one, binding in state.changes.items() if binding and binding.host in targets]
        others = [one for one in state.workloads.on(list(targets)) if one.own] if with_others else []
        used = list(dict.fromkeys(binding.host for binding in state.changes.values() if binding))
        hosts = targets | dict.fromkeys(neighbourhoods.receivers(scheduler, arrivals + others, _RECEIVERS * wider))
        hosts |= dict.fromkeys(draw.sample(used, min(len(used), _BYSTANDERS)))
        reopened = [one for one, binding in state.changes.items() if binding and binding.host in hosts]
        involved = dict.fromkeys([*stuck, *reopened, *unplanned(state, others)])
        involved |= dict.fromkeys(tied for one in list(involved) for tied in state.tied_to(one))
        scope = Scope(
            [one for one in involved if one in is_mover],
            list(hosts),
            [one for one in involved if one not in is_mover and (with_others or one in state.changes)],
        )
        fruitless = 0 if _replan(scheduler, scope, list(involved))[0] else fruitless + 1
        moving.move_directly(scheduler, unplanned(state, movers), BestFit, with_others)


def _replan(
    scheduler: Scheduler, scope: Scope, reopened: Sequence[Workload], thoroughly: bool = False
) -> tuple[bool, Bounds | None]:
    """Keeps what was planned unless the solver does as well. Returns whether it placed more, and what is proven."""
    state = scheduler.state
    before, undone = _outcome(state, scope.movers), state.undo(reopened)
    is_ordered, bounds = rearrange(scheduler, scope, thoroughly)
    if is_ordered and (after := _outcome(state, scope.movers)) <= before:
        return after[0] < before[0], bounds
    state.undo([*scope.movers, *scope.others])
    state.apply_all(undone)
    return False, bounds
