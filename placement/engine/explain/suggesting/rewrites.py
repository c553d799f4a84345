"""Rewrites a query, to mend the usual misreadings of what one means. No rewrite lowers an amount."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.engine.explain.suggesting.regrouping import providers_needed, split, with_clauses, without_clauses
from placement.model.query import UNSUFFIXED, Query

_SIZES_TRIED = (0, 1, -1)
"""The providers' sizes, by their place from the largest."""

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
    groups = []
    for group in query.groups:
        clauses = [one for one in group.aggregates.clauses if group.resources and one & fleet.root_aggregates]
        if group.suffix != UNSUFFIXED and clauses:
            moved += clauses
            group = replace(group, aggregates=without_clauses(group.aggregates, clauses))
        groups.append(group)
    if moved:
        why = "a suffixed group does not count its root's aggregates, so root_member_of asks for them"
        yield replace(query, groups=tuple(groups), root_aggregates=with_clauses(query.root_aggregates, moved)), why


def amounts_split(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    for together, rank in itertools.product((True, False), _SIZES_TRIED):
        cut, words = query, []
        for group in query.groups:
            if needed := providers_needed(group, fleet, rank):
                cut = split(cut, group, needed, fleet, together)
                words += [f"{name}:{amount}" for name, amount in group.resources if name in needed]
        if words:
            yield cut, f"it takes more providers to give {' and '.join(dict.fromkeys(words))}, which can_split allows"


def only_alike_groups_isolated(query: Query, fleet: FleetFacts) -> Iterator[tuple[Query, str]]:
    """Yields the query with only alike groups isolated.

    It is the one rewrite that asks for less: `group_policy=isolate` is often written for only some of the groups.
    """
    if not query.isolate or all(one.key != "group_policy" for one in fleet.conflict):
        return
    alike: defaultdict[frozenset[str], set[str]] = defaultdict(set)
    for group in query.groups:
        if group.suffix != UNSUFFIXED:
            alike[frozenset(dict(group.resources))].add(group.suffix)
    lists = [frozenset(suffixes) for suffixes in alike.values() if len(suffixes) > 1]
    if lists and len(alike) > 1:
        why = "the policy keeps all groups apart, so isolate lists only those that ask for the same classes"
        yield replace(query, isolate=False, isolated=tuple(dict.fromkeys([*query.isolated, *lists]))), why


REWRITES: Sequence[Rewrite] = (only_alike_groups_isolated, amounts_split, traits_on_the_root, aggregates_on_the_root)
"""All rewrites, in order. Each is also applied to what those before it give."""
