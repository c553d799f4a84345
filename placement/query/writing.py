"""Writes a `Query` as the query string that parses to it."""

from collections.abc import Iterator
from urllib.parse import urlencode

from placement.model.query import UNSUFFIXED, Query, Requirement


def query_string(query: Query) -> str:
    return urlencode(list(_parameters(query)), safe=":,!")


def _parameters(query: Query) -> Iterator[tuple[str, object]]:
    for group in query.groups:
        if group.resources:
            yield f"resources{group.suffix}", ",".join(f"{name}:{amount}" for name, amount in group.resources)
        yield from ((f"required{group.suffix}", value) for value in _traits(group.traits))
        yield from ((f"member_of{group.suffix}", _any_of(clause)) for clause in group.aggregates.clauses)
        if group.aggregates.forbidden:
            yield f"member_of{group.suffix}", f"!{_any_of(group.aggregates.forbidden)}"
        if group.in_tree:
            yield f"in_tree{group.suffix}", group.in_tree
    yield from (("root_required", value) for value in _traits(query.root_traits))
    yield from (("same_subtree", ",".join(sorted(listed))) for listed in query.same_subtree)
    if query.isolate or sum(group.suffix != UNSUFFIXED for group in query.groups) > 1:
        yield "group_policy", "isolate" if query.isolate else "none"
    if query.limit:
        yield "limit", query.limit


def _traits(traits: Requirement) -> Iterator[str]:
    singles = [name for clause in traits.clauses if len(clause) == 1 for name in clause]
    if names := singles + [f"!{name}" for name in sorted(traits.forbidden)]:
        yield ",".join(names)
    yield from (_any_of(clause) for clause in traits.clauses if len(clause) > 1)


def _any_of(names: frozenset[str]) -> str:
    return ("in:" if len(names) > 1 else "") + ",".join(sorted(names))
