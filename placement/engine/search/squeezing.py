"""Leaves out the providers that can have no part in a problem, so that hosts which differ only in those pose one.

Eight devices of which any four are taken would otherwise pose 70.
"""

from collections.abc import Iterator, Sequence

from placement.engine.budget import GaveUp
from placement.engine.search.problem import Assignment, Problem, members
from placement.engine.search.solutions import Lazy


def squeezed(problem: Problem) -> tuple[Problem, Sequence[int]] | None:
    """Returns the problem without its useless providers, and the former position of each that stays.

    Returns None if there is no gap to close, or if positions stand for more than room.
    """
    useful = problem.providers
    if problem.ancestry or problem.units or not useful & (useful + 1):
        return None
    kept = list(members(useful))

    def renumbered(masks: tuple[int, ...]) -> tuple[int, ...]:
        new = {mask: sum([1 << now for now, was in enumerate(kept) if mask >> was & 1]) for mask in set(masks)}
        return tuple([new[mask] for mask in masks])

    rooms = problem.rooms and tuple([problem.rooms[at] for at in kept])
    return Problem(renumbered(problem.domains), rooms, renumbered(problem.clauses), None), kept


def restored(solutions: Lazy, positions: Sequence[int]) -> Iterator[Assignment]:
    """Yields the solutions of the whole problem, in the order in which its own search would give them."""
    for assignment in solutions:
        yield tuple([positions[at] for at in assignment])
    if solutions.gave_up:
        raise GaveUp
