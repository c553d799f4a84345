"""Direct moves, which need nobody to make way. Every plan starts with them, and ends by improving its targets."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from more_itertools import unique_everseen

from placement.engine.constraints.within import Within
from placement.engine.planners import neighbourhoods
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.least_allocated import LeastAllocated
from placement.engine.scoring.score import Score
from placement.engine.state import ordering
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload

_DOMAINS_TRIED = 16


def unplanned(state: State, workloads: Sequence[Workload]) -> list[Workload]:
    return [one for one in workloads if one not in state.changes]


def move_directly(
    scheduler: Scheduler, movers: Sequence[Workload], strategy: type[Score] | None, may_take_others: bool
) -> list[Workload]:
    """Moves each workload that has a place now, and returns the rest.

    Without a `strategy`, each follows its own. With `may_take_others`, workloads that must stay with a mover go along
    even if they are not movers.
    """
    state, refused, is_mover = scheduler.state, set(), set(movers)
    for one in movers:
        if one in state.changes:
            continue
        # A workload that only loses a pool keeps its host if it can. For any other that is the last resort.
        keeps_host = not any(provider.id in state.lost for provider, _, _ in one.own)
        if keeps_host and _reassign(scheduler, one):
            continue
        if one.kind not in refused and scheduler.move(one, strategy):
            continue
        if not one.constraints:
            refused.add(one.kind)
        tied = [] if _reassign(scheduler, one) else state.tied_to(one)
        if len(tied) > 1 and (may_take_others or is_mover.issuperset(tied)):
            _move_as_one(scheduler, tied, strategy)
    stuck = unplanned(state, movers)
    # A constraint may allow a move now that others have been made.
    if len(stuck) < len(movers) and (constrained := [one for one in stuck if one.constraints]):
        move_directly(scheduler, constrained, strategy, may_take_others)
    return unplanned(state, stuck)


def move_elsewhere(scheduler: Scheduler, workload: Workload) -> None:
    """Moves a workload to another host if one takes it, together with those that must stay with it."""
    if not scheduler.move(workload) and len(tied := scheduler.state.tied_to(workload)) > 1:
        _move_as_one(scheduler, tied, None)


def follow_strategies(scheduler: Scheduler) -> None:
    """Gives each moved workload the best target by its own strategy and preferences, if the plan still has an order."""
    state = scheduler.state
    found = dict(state.changes)
    moved = [one for one, binding in found.items() if binding and one.host and binding.host is not one.host]
    for workload in neighbourhoods.largest_first(state, moved):
        undone = state.undo([workload])
        if not scheduler.move(workload):
            state.apply_all(undone)
    if not ordering.has_an_order(state):
        state.undo(state.changes)
        state.apply_all(found)


def _reassign(scheduler: Scheduler, workload: Workload) -> bool:
    if binding := scheduler.reassignment(workload):
        scheduler.state.apply(workload, binding)
    return binding is not None


def _move_as_one(scheduler: Scheduler, workloads: Sequence[Workload], strategy: type[Score] | None) -> None:
    """Takes workloads to another domain together: the first that the largest chooses and that has room for all."""
    state, joint = scheduler.state, [one for one in workloads[0].constraints if one.moves_as_one]
    if any(one.pinned or one in state.changes for one in workloads):
        return
    members = neighbourhoods.largest_first(state, workloads)
    leader = members[0].without_ties()
    # If the best hosts for one member are too tight for all, the emptiest may not be.
    for order in strategy, LeastAllocated:
        hosts = (choice.binding.host for choice in scheduler.choices(leader, order))
        distinct = unique_everseen(hosts, key=lambda host: tuple(one.domain(host) for one in joint))
        for host in list(itertools.islice(distinct, _DOMAINS_TRIED)):
            same = [Within(one.name, one.topology, one.domain(host)) for one in joint]
            for member in members:
                if member.host and all(one.admits(member.host) for one in same) and not state.is_displaced(member):
                    continue
                bound = replace(member, constraints=(*member.without_ties().constraints, *same))
                if not (choice := next(scheduler.choices(bound, strategy), None)):
                    break
                state.apply(member, choice.binding)
            else:
                return
            state.undo(members)
