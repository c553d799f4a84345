"""Writes a `Query` as the query string that parses to it."""

from collections.abc import Iterator, Mapping
from urllib.parse import urlencode

from placement.model.query import UNSUFFIXED, Query, Requirement


def query_string(query: Query) -> str:
    return urlencode(list(_parameters(query.as_written())), safe=":,!=")


def request_for(allocations: Mapping[str, Mapping[str, int]]) -> str:
    """Returns a request for the same amounts, with a group for what each provider gives."""
    parts = sorted(",".join([f"{name}:{held[name]}" for name in sorted(held)]) for held in allocations.values())
    if len(parts) == 1:
        return f"resources={parts[0]}"
    return "&".join([*(f"resources{number}={part}" for number, part in enumerate(parts, 1)), "group_policy=none"])


def _parameters(query: Query) -> Iterator[tuple[str, object]]:
    for group in query.groups:
        if group.resources:
            yield f"resources{group.suffix}", ",".join(f"{name}:{amount}" for name, amount in group.resources)
        yield from ((f"required{group.suffix}", value) for value in _traits(group.traits))
        yield from ((f"member_of{group.suffix}", value) for value in _aggregates(group.aggregates))
        if group.in_tree:
            yield f"in_tree{group.suffix}", group.in_tree
        if group.is_split:
            yield f"can_split{group.suffix}", group.can_split
    yield from (("root_required", value) for value in _traits(query.root_traits))
    yield from (("root_member_of", value) for value in _aggregates(query.root_aggregates))
    yield from (("same_subtree", ",".join(sorted(listed))) for listed in query.same_subtree)
    yield from (("isolate", ",".join(sorted(listed))) for listed in query.isolated)
    if query.isolate or sum(group.suffix != UNSUFFIXED for group in query.groups) > 1:
        yield "group_policy", "isolate" if query.isolate else "none"
    if query.distinct:
        yield "distinct", "true"
    if query.limit:
        yield "limit", query.limit


def _traits(traits: Requirement) -> Iterator[str]:
    singles = [name for clause in traits.clauses if len(clause) == 1 for name in clause]
    if names := singles + [f"!{name}" for name in sorted(traits.forbidden)]:
        yield ",".join(names)
    yield from (_any_of(clause) for clause in traits.clauses if len(clause) > 1)


def _aggregates(aggregates: Requirement) -> Iterator[str]:
    yield from map(_any_of, aggregates.clauses)
    if aggregates.forbidden:
        yield f"!{_any_of(aggregates.forbidden)}"


def _any_of(names: frozenset[str]) -> str:
    return ("in:" if len(names) > 1 else "") + ",".join(sorted(names))
