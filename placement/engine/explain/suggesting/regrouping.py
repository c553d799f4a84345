"""Edits a query's groups: moves their clauses, and cuts one group into several that ask for as much."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement


def shares_of(group: RequestGroup, fleet: FleetFacts, rank: int) -> dict[str, list[int]]:
    """The amounts that are too large, cut for providers of the `rank`th largest size that falls short."""
    counts, steps = {}, {}
    for name, amount in group.resources:
        sizes = sorted((one for one in fleet.pieces[name] if 0 < one[0] < amount), reverse=True)
        if sizes and (amount > fleet.largest[name] or name in fleet.blamed):
            size, steps[name] = sizes[min(rank, len(sizes) - 1)]
            counts[name] = -(-amount // size)
    if counts and group.suffix != UNSUFFIXED:  # one provider gives all its classes, so they are cut alike
        counts = {name: max(counts.values()) for name, _ in group.resources}
    if any(count > min(fleet.max_groups, dict(group.resources)[name]) for name, count in counts.items()):
        return {}
    return {name: _evenly(dict(group.resources)[name], count, steps.get(name, 1)) for name, count in counts.items()}


def split(query: Query, group: RequestGroup, shares: Mapping[str, list[int]], fleet: FleetFacts) -> Query:
    if group.suffix == UNSUFFIXED:
        return _split_classes(query, group, shares, fleet)
    return _split_group(query, group, shares)


def _evenly(amount: int, count: int, step: int) -> list[int]:
    step = 1 if amount % step or amount < count * step else step
    share, extra = divmod(amount // step, count)
    return [(share + (at < extra)) * step for at in range(count)]


def _split_group(query: Query, group: RequestGroup, shares: Mapping[str, list[int]]) -> Query:
    pieces = [
        replace(group, suffix=suffix, resources=tuple(zip(shares, amounts, strict=True)))
        for amounts, suffix in zip(zip(*shares.values(), strict=True), free_suffixes(group.suffix, query), strict=False)
    ]
    suffixes = {piece.suffix for piece in pieces}
    lists = tuple(one - {group.suffix} | suffixes if group.suffix in one else one for one in query.same_subtree)
    return replace(query, groups=(*(one for one in query.groups if one != group), *pieces), same_subtree=lists)


def _split_classes(query: Query, group: RequestGroup, shares: Mapping[str, list[int]], fleet: FleetFacts) -> Query:
    """The unsuffixed group stays, with one piece if need be, for what only it can ask."""
    others = tuple(one for one in query.groups if one != group)
    rest = replace(group, resources=tuple(one for one in group.resources if one[0] not in shares))
    pieces: list[RequestGroup] = []
    for name, amounts in shares.items():
        clauses = tuple(one for one in group.traits.clauses if one & fleet.traits_with[name])
        rest = replace(rest, traits=without_clauses(rest.traits, clauses))
        traits, avoided = replace(group.traits, clauses=clauses), replace(group.aggregates, clauses=())
        for amount, suffix in zip(
            amounts, free_suffixes(name, replace(query, groups=(*others, *pieces))), strict=False
        ):
            pieces.append(RequestGroup(suffix, ((name, amount),), traits, avoided, group.in_tree))
    if not rest.resources and (rest.aggregates or rest.traits.clauses):
        first = pieces.pop(0)
        rest = replace(rest, resources=first.resources, traits=with_clauses(rest.traits, first.traits.clauses))
    return replace(query, groups=(*[rest] * bool(rest.resources), *others, *pieces))


def free_suffixes(word: str, query: Query) -> Iterator[str]:
    stem, taken = re.sub(r"[^A-Za-z0-9_-]", "", word).strip("_")[:50], {group.suffix for group in query.groups}
    return (suffix for number in itertools.count(1) if (suffix := f"_{stem}{number}") not in taken)


def with_clauses(requirement: Requirement, clauses: Iterable[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(dict.fromkeys([*requirement.clauses, *clauses])))


def without_clauses(requirement: Requirement, clauses: Sequence[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(one for one in requirement.clauses if one not in clauses))
