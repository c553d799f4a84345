"""The solutions of one problem, found on demand and remembered for every anchor that poses it."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence

from more_itertools import distinct_permutations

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
        self.problem = problem
        self.providers = functools.reduce(operator.or_, problem.domains, 0)
        """All that may have a part in a solution, as a mask."""
        self.distinct = Lazy(solver)
        self.permuted = Lazy(other for assignment in self.distinct for other in _permutations(compiled, assignment))
        """The same solutions with interchangeable slots swapped."""
        self.first = self.distinct.get(0)

    @classmethod
    def abandoned(cls, compiled: CompiledQuery) -> "Solutions":
        """For a problem that the budget did not even allow to be posed."""
        nothing = cls(compiled, Problem((), (), (), None), ())
        nothing.distinct.gave_up = True
        return nothing


def _permutations(compiled: CompiledQuery, assignment: Assignment) -> Iterator[Assignment]:
    """Every other arrangement of each kind's providers over its slots."""
    spans = [span for span in compiled.spans if len(set(assignment[span])) > 1]
    return (other for other in _rearranged(assignment, spans) if other != assignment)


def _rearranged(assignment: Assignment, spans: Sequence[slice]) -> Iterator[Assignment]:
    """Lazily, since one span alone may have more permutations than could be listed."""
    if not spans:
        yield assignment
        return
    span = spans[0]
    for rest in _rearranged(assignment, spans[1:]):
        for order in distinct_permutations(rest[span]):
            yield rest[: span.start] + order + rest[span.stop :]
