"""Finds the solutions of one problem on demand, and remembers them for every anchor that poses it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from more_itertools import bucket, distinct_permutations

from placement.engine.budget import GaveUp
from placement.engine.search.compiled import CompiledQuery, unordered
from placement.engine.search.problem import Assignment, Divided, Part, Problem

Item = TypeVar("Item", int, tuple[int, ...])


class Lazy:
    """A sequence that is computed only as far as it is read. It ends early, with `gave_up`, if the search does."""

    def __init__(self, source: Iterable[Assignment]) -> None:
        self._source = iter(source)
        self._known: list[Assignment] = []
        self._has_ended = self.gave_up = False

    def get(self, index: int) -> Assignment | None:
        while index >= len(self._known):
            if self._has_ended:
                return None
            try:
                self._known.append(next(self._source))
            except StopIteration:
                self._has_ended = True
            except GaveUp:
                self._has_ended = self.gave_up = True
        return self._known[index]

    def __iter__(self) -> Iterator[Assignment]:
        return self.starting_at(0)

    def starting_at(self, index: int) -> Iterator[Assignment]:
        return iter(map(self.get, itertools.count(index)).__next__, None)


class Solutions:
    def __init__(self, compiled: CompiledQuery, problem: Problem, solver: Iterable[Assignment]) -> None:
        self.problem = problem
        self.providers = problem.providers
        late: list[Assignment] = []
        self.distinct = Lazy(_without_permutations(compiled, solver, late) if compiled.has_lookalikes else solver)
        self.permuted = Lazy(_permuted(compiled, self.distinct, late))
        """The same solutions with interchangeable slots swapped."""
        self.first = self.distinct.get(0)
        self.in_first = sum([1 << at for at in set(self.first or ())])
        """The providers of the first solution, as a mask."""

    @classmethod
    def abandoned(cls, compiled: CompiledQuery) -> "Solutions":
        """Returns no solutions, marked as given up, for a problem that the budget did not even allow to be posed."""
        nothing = cls(compiled, Problem((), (), (), None), ())
        nothing.distinct.gave_up = True
        return nothing


def _without_permutations(
    compiled: CompiledQuery, solver: Iterable[Assignment], late: list[Assignment]
) -> Iterator[Assignment]:
    """Yields each solution once, and adds its permutations to `late`.

    The solver finds those because it tells interchangeable groups apart if their `isolate` lists differ.
    """
    seen = set()
    for assignment in solver:
        if (key := unordered(compiled.choice(assignment), compiled.interchangeable)) in seen:
            late.append(assignment)
        else:
            seen.add(key)
            yield assignment


def _permuted(compiled: CompiledQuery, distinct: Lazy, late: Sequence[Assignment]) -> Iterator[Assignment]:
    for assignment in distinct:
        yield from (other for other in _arrangements(compiled, assignment) if other != assignment)
    for assignment in late:
        yield from _arrangements(compiled, assignment)


def _arrangements(compiled: CompiledQuery, assignment: Assignment) -> Iterator[Assignment]:
    """Yields every order of each kind's providers over its slots, and of the parts of alike split groups."""
    if not isinstance(assignment, Divided):
        yield from _rearranged(assignment, [span for span in compiled.spans if len(set(assignment[span])) > 1])
        return
    choice, slots = compiled.choice(assignment), len(compiled.slots)
    for other in _rearranged(choice, [span for span in compiled.spans if len(set(choice[span])) > 1]):
        parts: list[Part] = []
        for span in (span for span in compiled.spans if span.start >= slots):
            # Parts with the same providers keep their order, since swapping those would change nothing.
            by_providers = bucket(range(span.start, span.stop), choice.__getitem__)
            parts += [assignment.parts[next(by_providers[providers]) - slots] for providers in other[span]]
        yield Divided(tuple([at for (at,) in other[:slots]]), tuple(parts))


def _rearranged(assignment: tuple[Item, ...], spans: Sequence[slice]) -> Iterator[tuple[Item, ...]]:
    """Yields every order within the spans, lazily, since one span alone may have too many to list."""
    if not spans:
        yield assignment
        return
    span = spans[0]
    for rest in _rearranged(assignment, spans[1:]):
        for order in distinct_permutations(rest[span]):
            yield rest[: span.start] + order + rest[span.stop :]
