"""Other ways to write a query, for the usual misreadings of what one means. None drops a demand or an amount."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.engine.explain.suggesting.regrouping import (
    free_suffixes,
    shares_of,
    split,
    with_clauses,
    without_clauses,
)
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement

_SIZES_TRIED = 3

Rewrite = Callable[[Query, FleetFacts], Iterator[tuple[Query, str]]]
"""Gives queries, best first, each with a clause that says why. Whether they fit is for the search to say."""


def traits_on_the_root(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    moved: set[str] = set()
    groups = []
    for group in query.groups:
        clauses = [one for one in group.traits.clauses if group.resources and one & fleet.root_traits]
        # root_required takes no any-of list, so one name stands for the clause.
        moved.update(min(one & fleet.root_traits) for one in clauses)
        groups.append(replace(group, traits=without_clauses(group.traits, clauses)))
    if names := sorted(moved):
        root_traits = with_clauses(query.root_traits, [frozenset([name]) for name in names])
        why = f"only providers that give resources count for required, so root_required asks for {', '.join(names)}"
        yield replace(query, groups=tuple(groups), root_traits=root_traits), why


def aggregates_on_the_root(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    moved: list[frozenset[str]] = []
    groups, below = [], []
    for group in query.groups:
        clauses = [one for one in group.aggregates.clauses if group.resources and one & fleet.root_aggregates]
        if group.suffix != UNSUFFIXED and clauses:
            moved += clauses
            below.append(group.suffix)
            group = replace(group, aggregates=without_clauses(group.aggregates, clauses))
        groups.append(group)
    if moved:
        host = RequestGroup(next(free_suffixes("HOST", query)), aggregates=with_clauses(Requirement(), moved))
        same_subtree = (*query.same_subtree, frozenset([host.suffix, *below]))
        why = f"a suffixed group does not count its root's aggregates, so the group {host.suffix} asks for them"
        yield replace(query, groups=(*groups, host), same_subtree=same_subtree), why


def one_group_per_piece(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    for rank in range(_SIZES_TRIED):
        cut, words = query, []
        for group in query.groups:
            if shares := shares_of(group, fleet, rank):
                cut = split(cut, group, shares, fleet)
                words += [f"{name}:{sum(pieces)} in {len(pieces)} groups" for name, pieces in shares.items()]
        if words:
            yield cut, f"an amount comes whole from one provider, so this asks for {' and '.join(words)}"


REWRITES: Sequence[Rewrite] = (traits_on_the_root, aggregates_on_the_root, one_group_per_piece)
"""Each is also applied to what those before it give."""
