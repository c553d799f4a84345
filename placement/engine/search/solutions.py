"""The solutions of one problem, found on demand and remembered for every anchor that poses it."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator

from placement.engine.budget import GaveUp
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.problem import Assignment, Problem


class Lazy:
    """A sequence that is computed only as far as it is read. It ends early, with `gave_up`, if the search does."""

    def __init__(self, source: Iterable[Assignment]) -> None:
        self._source = iter(source)
        self._known: list[Assignment] = []
        self.gave_up = False

    def get(self, index: int) -> Assignment | None:
        try:
            while index >= len(self._known):
                self._known.append(next(self._source))
        except StopIteration:
            return None
        except GaveUp:
            self.gave_up = True
            return None
        return self._known[index]

    def __iter__(self) -> Iterator[Assignment]:
        for index in itertools.count():
            if (assignment := self.get(index)) is None:
                return
            yield assignment

    def after_first(self) -> Iterator[Assignment]:
        return itertools.islice(self, 1, None)


class Solutions:
    def __init__(self, compiled: CompiledQuery, problem: Problem, solver: Iterable[Assignment]) -> None:
        self.providers = functools.reduce(operator.or_, problem.domains, 0)
        """All that may have a part in a solution, as a mask."""
        self.distinct = Lazy(solver)
        self.permuted = Lazy(other for assignment in self.distinct for other in _permutations(compiled, assignment))
        """The same solutions with interchangeable slots swapped."""
        self.first = self.distinct.get(0)


def _permutations(compiled: CompiledQuery, assignment: Assignment) -> Iterator[Assignment]:
    """Every other arrangement of each kind's providers over its slots, counted like an odometer."""
    ends = list(itertools.accumulate(kind.count for kind in compiled.kinds))
    wheels = [sorted(assignment[start:end]) for start, end in itertools.pairwise([0, *ends])]
    turning = [wheel for wheel in wheels if wheel[0] != wheel[-1]]
    while True:
        if (arrangement := tuple(itertools.chain.from_iterable(wheels))) != assignment:
            yield arrangement
        if not any(map(_advance, turning)):
            return


def _advance(items: list[int]) -> bool:
    """Steps to the next permutation in lexical order; from the last, wraps around and says False."""
    pivot = len(items) - 2
    while pivot >= 0 and items[pivot] >= items[pivot + 1]:
        pivot -= 1
    if pivot >= 0:
        swap = max(at for at in range(pivot + 1, len(items)) if items[at] > items[pivot])
        items[pivot], items[swap] = items[swap], items[pivot]
    items[pivot + 1 :] = reversed(items[pivot + 1 :])
    return pivot >= 0
