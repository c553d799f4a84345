"""Edits a query's groups: moves their clauses, and lets their amounts be split."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from placement.engine.explain.suggesting.fleet_facts import FleetFacts
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement


def providers_needed(group: RequestGroup, fleet: FleetFacts, rank: int) -> dict[str, int]:
    """Returns how many providers it takes to give each amount that is too large for one.

    It assumes providers of the `rank`th largest size that falls short.
    """
    blamed, needed = {one.names[0] for one in fleet.conflict if one.parameter == f"resources{group.suffix}"}, {}
    for name, amount in group.resources:
        share = group.largest_share(amount)
        sizes = sorted((size for size in fleet.pieces[name] if size < share), reverse=True)
        if sizes and (share > fleet.largest[name] or name in blamed):
            needed[name] = -(-amount // sizes[min(rank, len(sizes) - 1)])
    return needed


def split(query: Query, group: RequestGroup, needed: Mapping[str, int], fleet: FleetFacts, together: bool) -> Query:
    """Returns the query with `can_split` on these amounts.

    Classes of the unsuffixed group move to a group each, or `together` to one.
    """
    if group.suffix != UNSUFFIXED:
        groups = (replace(one, can_split=max(needed.values())) if one == group else one for one in query.groups)
        return replace(query, groups=tuple(groups))
    others = [one for one in query.groups if one != group]
    rest = replace(group, resources=tuple(one for one in group.resources if one[0] not in needed))
    pieces: list[RequestGroup] = []
    for names in [list(needed)] if together else [[name] for name in needed]:
        clauses = tuple(one for one in group.traits.clauses if any(one & fleet.traits_with[name] for name in names))
        rest = replace(rest, traits=without_clauses(rest.traits, clauses))
        piece = replace(
            group,
            suffix=_free_suffix(names[0], [*others, *pieces]),
            resources=tuple(one for one in group.resources if one[0] in names),
            traits=replace(group.traits, clauses=clauses),
            can_split=max(needed[name] for name in names),
        )
        pieces.append(piece)
    if not rest.resources:
        pieces[0] = replace(pieces[0], traits=with_clauses(pieces[0].traits, rest.traits.clauses))
        avoided = query.root_aggregates.forbidden | group.aggregates.forbidden
        query = replace(query, root_aggregates=replace(query.root_aggregates, forbidden=avoided))
    if query.isolate:  # it did not hold for these amounts
        isolated = (frozenset(one.suffix for one in others),) if len(others) > 1 else ()
        query = replace(query, isolate=False, isolated=isolated)
    unsuffixed = [rest] if rest.resources else []
    return replace(query, groups=(*unsuffixed, *others, *pieces))


def _free_suffix(word: str, groups: Sequence[RequestGroup]) -> str:
    stem, taken = re.sub(r"[^A-Za-z0-9_-]", "", word).strip("_")[:50], {group.suffix for group in groups}
    endings = itertools.chain([""], itertools.count(2))
    return next(suffix for ending in endings if (suffix := f"_{stem}{ending}") not in taken)


def with_clauses(requirement: Requirement, clauses: Iterable[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(dict.fromkeys([*requirement.clauses, *clauses])))


def without_clauses(requirement: Requirement, clauses: Sequence[frozenset[str]]) -> Requirement:
    return replace(requirement, clauses=tuple(one for one in requirement.clauses if one not in clauses))
