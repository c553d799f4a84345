"""Turns a query into slots, each of which one provider fills."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from placement.engine.search.problem import Assignment, Divided, Problem, able, members
from placement.model.query import UNSUFFIXED, Query, RequestGroup

_MAX_LISTED_SUMS = 1024

Slot = tuple[str, tuple[tuple[str, int], ...]]
"""A group's suffix, and what the slot takes."""
Choice = tuple[tuple[int, ...], ...]
"""The providers of each slot and then of each split group. It tells candidates apart, whatever their divisions."""


@dataclass(frozen=True, slots=True)
class SlotKind:
    """Slots that can trade places: one class of the unsuffixed group, or suffixed groups that ask for the same thing.

    A split group is a kind by itself, to which the solver gives a slot for each of its providers.
    """

    group: RequestGroup
    resources: tuple[tuple[str, int], ...]
    suffixes: tuple[str, ...]
    """The group's suffix for each slot."""
    subtrees: tuple[int, ...] = ()
    """The positions of the `same_subtree` lists that these slots stand in."""
    isolations: tuple[str, ...] = ()
    """The isolation lists of these slots, named as if they were resource classes.

    For each list, a provider has one unit and a slot takes one. No real class is lower-case.
    """
    is_split: bool = False

    @property
    def count(self) -> int:
        return len(self.suffixes)

    @property
    def unsuffixed(self) -> bool:
        return self.group.suffix == UNSUFFIXED

    @property
    def takes(self) -> dict[str, int]:
        return dict(self.resources) | dict.fromkeys(self.isolations, 1)


class CompiledQuery:
    """A query's slots, numbered kind by kind. An assignment is a provider position for each slot."""

    def __init__(self, query: Query) -> None:
        self.query = query
        runs = sorted(_runs(query), key=lambda run: run[0].is_split)
        self.kinds = tuple(itertools.chain.from_iterable(runs))
        self.splits = [number for number, kind in enumerate(self.kinds) if kind.is_split]
        self.slots = [(suffix, one.resources) for one in self.kinds if not one.is_split for suffix in one.suffixes]
        ends = itertools.accumulate(len(run) * run[0].count for run in runs)
        self.spans = list(itertools.starmap(slice, itertools.pairwise([0, *ends])))
        """The parts of a `Choice` that can be arranged in any order."""
        self.span_of = [number for number, run in enumerate(runs) for _ in run]
        """The index into `spans` of each kind."""
        self._runs = runs
        self.clauses = next((kind.group.traits.clauses for kind in self.kinds if kind.unsuffixed), ())
        """Trait clauses that the unsuffixed group's providers meet together."""
        self.listed: list[list[int]] = [[] for _ in query.same_subtree]
        """The kinds in each `same_subtree` list."""
        for number, kind in enumerate(self.kinds):
            for at in kind.subtrees:
                self.listed[at].append(number)

        self.isolations = frozenset(name for kind in self.kinds for name in kind.isolations)
        self.split_classes = frozenset(name for at in self.splits for name, _ in self.kinds[at].resources)
        takes = [kind.takes for kind in self.kinds]
        asked: defaultdict[str, list[int]] = defaultdict(list)
        for kind, amounts in zip(self.kinds, takes, strict=True):
            for name, amount in amounts.items():
                asked[name] += [amount] * kind.count
        self.contended = tuple(name for name, some in asked.items() if len(some) > 1 or name in self.split_classes)
        """The classes on which slots can get in each other's way."""
        for at in self.splits:
            takes[at] = dict.fromkeys(takes[at], 1)
        self.demands = [tuple(amounts.get(name, 0) for name in self.contended) for amounts in takes]
        """The least that a slot of each kind takes of each contended class."""
        self.steps = {
            name: range(1, sum(some) + 1) if name in self.split_classes else sums_of(tuple(sorted(some)))
            for name, some in asked.items()
        }
        """Every total that one provider could be asked for, by class. Rooms between two steps are alike."""

    @functools.cached_property
    def interchangeable(self) -> list[list[slice]]:
        """The spans, joined where their groups differ in nothing but their `isolate` lists."""
        joined: defaultdict[Hashable, list[slice]] = defaultdict(list)
        for number, ((kind, *_), span) in enumerate(zip(self._runs, self.spans, strict=True)):
            joined[number if kind.unsuffixed else (_demand(kind.group), kind.subtrees)].append(span)
        return list(joined.values())

    @property
    def has_lookalikes(self) -> bool:
        return bool(self.query.isolated) and len(self.interchangeable) < len(self.spans)

    def filled(self, assignment: Assignment) -> Iterable[tuple[int, Slot]]:
        """Returns each provider's position with a slot that it fills, or with its share of a split group."""
        if not isinstance(assignment, Divided):
            return zip(assignment, self.slots, strict=True)
        filled = list(zip(assignment.whole, self.slots, strict=True))
        for number, part in zip(self.splits, assignment.parts, strict=True):
            (suffix,), names = self.kinds[number].suffixes, [name for name, _ in self.kinds[number].resources]
            filled += [(at, (suffix, tuple(zip(names, shares, strict=True)))) for at, shares in part]
        return filled

    def allocations(self, assignment: Assignment) -> dict[int, dict[str, int]]:
        """Returns the amounts that each provider gives, by its position."""
        given: dict[int, dict[str, int]] = {}
        for position, (_, resources) in self.filled(assignment):
            for name, amount in resources:
                amounts = given.setdefault(position, {})
                amounts[name] = amounts.get(name, 0) + amount
        return given

    def mappings(self, assignment: Assignment) -> dict[str, list[int]]:
        """Returns the positions of the providers that serve each group, by suffix."""
        served: dict[str, list[int]] = {}
        for position, (suffix, _) in self.filled(assignment):
            if position not in served.setdefault(suffix, []):
                served[suffix].append(position)
        return served

    def choice(self, assignment: Assignment, identity: Callable[[int], int] = int) -> Choice:
        whole, parts = (assignment.whole, assignment.parts) if isinstance(assignment, Divided) else (assignment, ())
        return (*[(identity(at),) for at in whole], *[tuple(sorted([identity(at) for at, _ in one])) for one in parts])


def highest_subtrees(compiled: CompiledQuery, problem: Problem, number: int) -> tuple[list[int], dict[int, int]]:
    """Returns the kinds in one `same_subtree` list, and the subtree of each highest provider that could be its top."""
    listed = [at for at, kind in enumerate(compiled.kinds) if number in kind.subtrees]
    tops, ancestry = able(problem, listed), problem.ancestry
    if ancestry is None:
        return listed, {}
    return listed, {top: ancestry.below[top] for top in members(tops) if ancestry.above[top] & tops == 1 << top}


def unordered(choice: Choice, alike: Iterable[Iterable[slice]]) -> tuple[Choice, ...]:
    """Returns a key that is equal for choices which differ only in the order within each of these sets of spans."""
    return tuple([tuple(sorted([providers for span in spans for providers in choice[span]])) for spans in alike])


def _demand(group: RequestGroup) -> RequestGroup:
    return replace(group, suffix="", resources=tuple(sorted(group.resources)))


def _runs(query: Query) -> Iterator[list[SlotKind]]:
    """Yields each kind in a list of its own, except that split groups which can trade places share a list."""
    alike: defaultdict[tuple[RequestGroup, tuple[int, ...], tuple[str, ...]], list[RequestGroup]] = defaultdict(list)
    for group in query.groups:
        if group.suffix == UNSUFFIXED:
            yield from ([SlotKind(group, (asked,), (UNSUFFIXED,))] for asked in group.resources)
            if group.open_slots:
                yield [SlotKind(group, (), (UNSUFFIXED,) * group.open_slots)]
        else:
            subtrees = tuple(at for at, suffixes in enumerate(query.same_subtree) if group.suffix in suffixes)
            lists = (f"isolation {at}" for at, suffixes in enumerate(query.isolated) if group.suffix in suffixes)
            alike[_demand(group), subtrees, ("isolation",) if query.isolate else tuple(lists)].append(group)
    for (_, subtrees, isolations), groups in alike.items():
        first, suffixes = groups[0], tuple(group.suffix for group in groups)
        each = [(suffix,) for suffix in suffixes] if first.is_split else [suffixes]
        yield [SlotKind(first, first.resources, some, subtrees, isolations, first.is_split) for some in each]


@functools.lru_cache(1024)
def sums_of(amounts: tuple[int, ...]) -> Sequence[int]:
    """Returns the positive sums of subsets of `amounts`, ascending. If they are too many, a range that holds them."""
    sums = {0}
    for amount, count in Counter(amounts).items():
        sums = {total + amount * times for total in sums for times in range(count + 1)}
        if len(sums) > _MAX_LISTED_SUMS:
            return range(min(amounts), sum(amounts) + 1, math.gcd(*amounts))
    return sorted(sums)[1:]
