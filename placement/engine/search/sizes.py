"""Gives the split groups ever more providers, and has the solver find the choices of each size."""

import heapq
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence

from placement.engine.budget import OVERHEAD, Budget
from placement.engine.search.compiled import CompiledQuery, unordered
from placement.engine.search.division import possible_counts
from placement.engine.search.problem import Assignment, Problem, members
from placement.engine.search.solver import Solver
from placement.engine.search.split import Partial, Split, SplitClass, split_classes

_FRUITLESS_SIZES = 4
"""The number of sizes without a solution after which it is worth asking whether any size could do."""


def fewest_providers_first(
    compiled: CompiledQuery, problem: Problem, budget: Budget, dead: set[Hashable], preference: Sequence[int]
) -> Iterator[Assignment]:
    """Yields solutions as `Solver` does, for a query that splits a group. Those with fewer providers come first."""
    found = _by_size(compiled, problem, budget, dead, preference) if all(problem.domains) else iter(())
    has_alike = len({compiled.span_of[kind] for kind in compiled.splits}) < len(compiled.splits)
    unsuffixed = [name for kind in compiled.kinds if kind.unsuffixed for name in kind.takes]
    shares_a_class = len(unsuffixed) > 1 and not compiled.split_classes.isdisjoint(unsuffixed)
    return _each_once(compiled, found) if has_alike or shares_a_class else found


def _by_size(
    compiled: CompiledQuery, problem: Problem, budget: Budget, dead: set[Hashable], preference: Sequence[int]
) -> Iterator[Assignment]:
    classes = split_classes(compiled, problem)
    options = [_possible_sizes(compiled, problem, classes, kind, budget) for kind in compiled.splits]
    if not all(options):
        return
    first = tuple([sizes[0] for sizes in options])
    waiting, seen, fruitful = [(sum(first), first)], {first}, False
    for attempts in itertools.count(1):
        if not waiting:
            return
        _, sizes = heapq.heappop(waiting)
        split = Split(compiled, classes, dict(zip(compiled.splits, sizes, strict=True)), budget)
        if attempts == _FRUITLESS_SIZES and not fruitful and _is_hopeless(compiled, problem, budget, split):
            return
        budget.work(OVERHEAD + split.step_cost)
        solver = Solver(compiled, problem, budget, dead, preference, split)
        if solver.has_too_many_slots():
            continue
        for assignment in solver:
            fruitful = True
            yield assignment
        for larger in set(_one_larger(compiled, sizes, options)) - seen:
            seen.add(larger)
            heapq.heappush(waiting, (sum(larger), larger))


def _possible_sizes(
    compiled: CompiledQuery, problem: Problem, classes: Sequence[SplitClass], kind: int, budget: Budget
) -> list[int]:
    """Returns the numbers of providers that one split group could have, if there were no other group."""
    providers = list(members(problem.domains[kind]))
    sizes = list(range(1, min(len(providers), compiled.kinds[kind].group.can_split) + 1))
    for one in (one for one in classes if kind in one.amounts):
        options = [one.options(at, problem.rooms[at][one.column]) for at in providers]
        least = list(itertools.accumulate(sorted([shares[0] for shares in options]), initial=0))
        most = list(itertools.accumulate(sorted([shares[-1] for shares in options], reverse=True), initial=0))
        sizes = [size for size in sizes if least[size] <= one.amounts[kind] <= most[size]]
        if sizes and least[-1] > len(options):  # otherwise any amount between the two can be made
            budget.work(len(options) ** 2 // 4)
            sizes = sorted(set(sizes).intersection(possible_counts(one.amounts[kind], [], options)))
    return sizes


def _one_larger(
    compiled: CompiledQuery, sizes: tuple[int, ...], options: Sequence[Sequence[int]]
) -> Iterator[tuple[int, ...]]:
    """Yields the sizes with one group made larger. Of interchangeable groups, an earlier one is never the smaller."""
    spans = [compiled.span_of[kind] for kind in compiled.splits]
    for at, size in enumerate(sizes):
        larger = next((one for one in options[at] if one > size), None)
        if larger and (not at or spans[at] != spans[at - 1] or larger <= sizes[at - 1]):
            yield (*sizes[:at], larger, *sizes[at + 1 :])


def _is_hopeless(compiled: CompiledQuery, problem: Problem, budget: Budget, split: Split) -> bool:
    """Returns True if no sizes can work: the amounts exceed the rooms, or the groups cannot have one provider each."""
    slots = {number: kind.count for number, kind in enumerate(compiled.kinds)}
    budget.work(OVERHEAD * split.step_cost)
    if split.overflows(Partial(problem.domains, problem.rooms, (0,) * len(slots), slots)):
        return True
    return not any(Solver(compiled, problem, budget, set()))


def _each_once(compiled: CompiledQuery, found: Iterable[Assignment]) -> Iterator[Assignment]:
    """Yields the assignments without repeats.

    Alike groups that start at one provider are found in either order. And a division may make up for a class of the
    unsuffixed group that changes its provider, which leaves the same allocations and mappings.
    """
    spans = [[span] for span in compiled.spans]
    unsuffixed = [spans[compiled.span_of[at]][0] for at, kind in enumerate(compiled.kinds) if kind.unsuffixed]
    suffixed = [one for one in spans if one[0] not in unsuffixed]
    seen: set[Hashable] = set()
    for assignment in found:
        choice, given = compiled.choice(assignment), compiled.allocations(assignment)
        allocations = frozenset((at, *taken) for at, amounts in given.items() for taken in amounts.items())
        mappings = frozenset(choice[span][0] for span in unsuffixed), unordered(choice, suffixed)
        keys = {unordered(choice, spans), (allocations, mappings)}
        if seen.isdisjoint(keys):
            yield assignment
        seen |= keys
