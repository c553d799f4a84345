"""Checks steps one after another, and finds an order in which a plan's steps work."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from placement.engine.constraints.constraint import Constraint
from placement.engine.state.state import State
from placement.engine.state.workloads import Step, Workload


class Objection(NamedTuple):
    """A step that cannot be taken."""

    workload: Workload
    constraint: Constraint | None
    """None if the target lacks the room."""


def take_steps(state: State, steps: Sequence[Step]) -> Objection | None:
    """Applies all of the steps in their order, or none of them.

    Each must fit its target while its source is still held, as in a live migration. A constraint whose members move as
    one must hold only at the end.
    """
    joint = {one: workload for workload, _ in steps for one in workload.constraints if one.moves_as_one}
    excess_before = {one: one.excess() for one in joint}
    objection = None
    for step in steps:
        if objection := _objection(state, step):
            break
        state.apply(*step)
    else:
        broken = (Objection(workload, one) for one, workload in joint.items() if one.excess() > excess_before[one])
        objection = next(broken, None)
    if objection:
        state.undo(workload for workload, _ in steps)
    return objection


def put_in_order(state: State) -> list[list[Step]]:
    """Makes the state's changes again in an order that works, and undoes those that have no place in any.

    Returns them in batches: evictions, then moves, then placements. A batch has one step, or the steps of workloads
    that must move as one.
    """
    evictions: list[list[Step]] = []
    moves: dict[Hashable, list[Step]] = {}
    placements: list[list[Step]] = []
    for step in state.undo(state.changes).items():
        workload, binding = step
        if binding is None:
            evictions.append([step])
        elif workload.host is None:
            placements.append([step])
        else:
            joint = [one for one in workload.constraints if one.moves_as_one]
            is_joint = not all(one.stays(workload.host, binding.host) for one in joint)
            moves.setdefault(joint[0] if is_joint else workload, []).append(step)
    return [batch for some in (evictions, list(moves.values()), placements) for batch in _as_they_fit(state, some)]


def has_an_order(state: State) -> bool:
    """Returns whether all of the state's changes can be made in some order. The state keeps them all."""
    changes = dict(state.changes)
    put_in_order(state)
    if len(state.changes) == len(changes):
        return True
    state.undo(state.changes)
    state.apply_all(changes)
    return False


def _as_they_fit(state: State, waiting: list[list[Step]]) -> list[list[Step]]:
    taken: list[list[Step]] = []
    while waiting:
        later: list[list[Step]] = []
        for batch in waiting:
            (later if take_steps(state, batch) else taken).append(batch)
        waiting = later if len(later) < len(waiting) else []
    return taken


def _objection(state: State, step: Step) -> Objection | None:
    workload, binding = step
    if binding is None:
        return None
    if not state.fits(workload, binding):
        return Objection(workload, None)
    for one in workload.constraints:
        if not (one.admits(binding.host) if one.moves_as_one else one.allows(workload.host, binding.host)):
            return Objection(workload, one)
    return None
