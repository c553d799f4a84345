"""Turns a query into slots, each of which one provider fills."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from placement.model.query import UNSUFFIXED, Query, RequestGroup

ISOLATION = "isolation"
"""`isolate` as a resource: each provider has one unit, and each suffixed group takes one. No class is lower-case."""

_MAX_LISTED_SUMS = 1024


@dataclass(frozen=True, slots=True)
class SlotKind:
    """Interchangeable slots: one class of the unsuffixed group, or suffixed groups that ask for the same thing."""

    group: RequestGroup
    resources: tuple[tuple[str, int], ...]
    suffixes: tuple[str, ...]
    """One for each slot."""
    subtrees: tuple[int, ...] = ()
    """The positions of the `same_subtree` lists that these slots stand in."""

    @property
    def count(self) -> int:
        return len(self.suffixes)

    @property
    def unsuffixed(self) -> bool:
        return self.group.suffix == UNSUFFIXED


class CompiledQuery:
    """A query's slots, numbered kind by kind. An assignment is a provider position for each slot."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.kinds = tuple(_kinds(query))
        self.slots = [(suffix, kind.resources) for kind in self.kinds for suffix in kind.suffixes]
        ends = itertools.accumulate(kind.count for kind in self.kinds)
        self.spans = list(itertools.starmap(slice, itertools.pairwise([0, *ends])))
        """By kind, its slots."""
        self.clauses = next((kind.group.traits.clauses for kind in self.kinds if kind.unsuffixed), ())
        """Trait clauses that the unsuffixed group's providers meet together."""
        self.listed: list[list[int]] = [[] for _ in query.same_subtree]
        """By `same_subtree` list, the kinds that stand in it."""
        for number, kind in enumerate(self.kinds):
            for at in kind.subtrees:
                self.listed[at].append(number)

        asked: defaultdict[str, list[int]] = defaultdict(list)
        for kind in self.kinds:
            for name, amount in self._takes(kind).items():
                asked[name] += [amount] * kind.count
        self.contended = tuple(name for name, amounts in asked.items() if len(amounts) > 1)
        """The classes on which slots can get in each other's way."""
        self.demands = [tuple(self._takes(kind).get(name, 0) for name in self.contended) for kind in self.kinds]
        self.steps = {name: sums_of(tuple(sorted(amounts))) for name, amounts in asked.items()}
        """By class, every total that one provider could be asked for. Rooms between two steps are alike."""

    def allocations(self, assignment: Sequence[int]) -> dict[int, dict[str, int]]:
        """By provider position, the amounts that it gives."""
        given: dict[int, dict[str, int]] = {}
        for position, (_, resources) in zip(assignment, self.slots, strict=True):
            for name, amount in resources:
                amounts = given.setdefault(position, {})
                amounts[name] = amounts.get(name, 0) + amount
        return given

    def mappings(self, assignment: Sequence[int]) -> dict[str, list[int]]:
        """By suffix, the positions of the providers that serve the group."""
        served: dict[str, list[int]] = {}
        for position, (suffix, _) in zip(assignment, self.slots, strict=True):
            if position not in served.setdefault(suffix, []):
                served[suffix].append(position)
        return served

    def _takes(self, kind: SlotKind) -> dict[str, int]:
        isolated = self.query.isolate and not kind.unsuffixed
        return dict(kind.resources) | ({ISOLATION: 1} if isolated else {})


def _kinds(query: Query) -> Iterable[SlotKind]:
    alike: defaultdict[tuple[RequestGroup, tuple[int, ...]], list[RequestGroup]] = defaultdict(list)
    for group in query.groups:
        if group.suffix == UNSUFFIXED:
            yield from (SlotKind(group, (asked,), (UNSUFFIXED,)) for asked in group.resources)
            if group.open_slots:
                yield SlotKind(group, (), (UNSUFFIXED,) * group.open_slots)
        else:
            subtrees = tuple(at for at, suffixes in enumerate(query.same_subtree) if group.suffix in suffixes)
            alike[replace(group, suffix="", resources=tuple(sorted(group.resources))), subtrees].append(group)
    for (_, subtrees), groups in alike.items():
        yield SlotKind(groups[0], groups[0].resources, tuple(group.suffix for group in groups), subtrees)


@functools.lru_cache(1024)
def sums_of(amounts: tuple[int, ...]) -> Sequence[int]:
    """The positive sums of subsets of `amounts`, ascending; when they are too many to list, a range that has them."""
    sums = {0}
    for amount, count in Counter(amounts).items():
        sums = {total + amount * times for total in sums for times in range(count + 1)}
        if len(sums) > _MAX_LISTED_SUMS:
            return range(min(amounts), sum(amounts) + 1, math.gcd(*amounts))
    return sorted(sums)[1:]
