"""Turns the query string of `/allocation_candidates` into a `Query`."""

import re
from collections.abc import Sequence

from placement.api import validation
from placement.api.parameters import Parameters
from placement.api.query_syntax import parse_group, parse_traits
from placement.api.versions import LATEST, Since
from placement.config import Limits
from placement.model import schema
from placement.model.errors import BadQueryValue, Invalid, PastLimit
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement

_GROUP_KEY = re.compile("(resources|required|member_of|in_tree)(.*)")
_GROUP_KEYS = {
    "resources": Since.CANDIDATES,
    "required": Since.CANDIDATES_REQUIRED,
    "member_of": Since.CANDIDATES_MEMBER_OF,
    "in_tree": Since.CANDIDATES_IN_TREE,
}
_OTHER_KEYS: dict[str, tuple[Since, schema.Schema]] = {
    "limit": (Since.CANDIDATES_LIMIT, schema.LIMIT),
    "group_policy": (Since.NUMBERED_GROUPS, {"type": "string", "enum": ["none", "isolate"]}),
    "root_required": (Since.ROOT_REQUIRED, schema.TEXT),
    "same_subtree": (Since.SAME_SUBTREE, schema.TEXT),
}


def query_schema(version: int) -> schema.Schema:
    grouped = [key for key, since in _GROUP_KEYS.items() if version >= since]
    others = {key: rules for key, (since, rules) in _OTHER_KEYS.items() if version >= since}
    if version < Since.NUMBERED_GROUPS:
        return schema.record({"resources": schema.TEXT}, dict.fromkeys(grouped, schema.TEXT) | others)
    suffix = "[a-zA-Z0-9_-]{1,64}" if version >= Since.NAMED_GROUPS else "[1-9][0-9]*"
    return {**schema.record({}, others), "patternProperties": {f"^{key}({suffix})?$": schema.TEXT for key in grouped}}


def parse_query_string(text: str, limits: Limits) -> Query:
    """For a query that arrives other than in a URL. It is read at the latest version."""
    parameters = Parameters.parse(text)
    validation.check_parameters(parameters, query_schema, LATEST)
    return parse_query(parameters, LATEST, limits)


def parse_query(parameters: Parameters, version: int, limits: Limits) -> Query:
    """`parameters` have been checked against `query_schema`."""
    suffixes = dict.fromkeys(found[2] for found in map(_GROUP_KEY.fullmatch, parameters) if found)
    suffixed = suffixes.keys() - {UNSUFFIXED}
    if len(suffixed) > limits.max_query_groups:
        raise PastLimit(
            f"The query has {len(suffixed)} request groups; the limit is {limits.max_query_groups} (max_query_groups)."
        )
    root_traits = _root_traits(parameters, version)
    same_subtree = tuple(dict.fromkeys(map(_subtree, parameters.get("same_subtree", ()))))
    groups = tuple(parse_group(parameters, suffix, version) for suffix in suffixes)
    if version >= Since.SAME_SUBTREE:
        _check_subtrees(groups, frozenset[str]().union(*same_subtree))
    else:
        _check_all_have_resources(groups)
    if conflicts := [f"required{one.suffix}: ({names})" for one in groups if (names := _contradiction(one.traits))]:
        raise Invalid(
            f"Conflicting required and forbidden traits found in the following traits keys: {', '.join(conflicts)}"
        )
    if len(suffixed) > 1 and "group_policy" not in parameters:
        raise Invalid(
            'The "group_policy" parameter is required when specifying more than one "resources{N}" parameter.'
        )
    return Query(
        groups,
        root_traits,
        same_subtree,
        isolate=parameters.get("group_policy", ["none"])[0] == "isolate",
        limit=int(parameters["limit"][0]) if "limit" in parameters else None,
        one_provider_per_tree=version < Since.NESTED_CANDIDATES,
    )


def _root_traits(parameters: Parameters, version: int) -> Requirement:
    value = parameters.one("root_required")
    if value is None:
        return Requirement()
    if value.startswith("in:"):
        raise BadQueryValue(f"Invalid query string parameters: root_required does not take 'in:'. Got: {value}")
    traits = parse_traits([value], version)
    if names := _contradiction(traits):
        raise BadQueryValue(f"Conflicting required and forbidden traits found in root_required: {names}")
    return traits


def _contradiction(traits: Requirement) -> str:
    return ", ".join(sorted({name for clause in traits.clauses if clause <= traits.forbidden for name in clause}))


def _subtree(value: str) -> frozenset[str]:
    suffixes = frozenset(suffix.strip() for suffix in value.split(","))
    if UNSUFFIXED in suffixes:
        raise BadQueryValue("Empty string (unsuffixed group) can not be specified in `same_subtree`.")
    return suffixes


def _check_subtrees(groups: Sequence[RequestGroup], listed: frozenset[str]) -> None:
    if not any(group.resources for group in groups):
        raise Invalid(
            "There must be at least one resources or resources[$S] parameter.", "placement.query.missing_value"
        )
    if unknown := sorted(listed.difference(group.suffix for group in groups)):
        raise BadQueryValue(f"Real suffixes should be specified in `same_subtree`: {unknown} not found.")
    if adrift := [group.suffix for group in groups if not group.resources and group.suffix not in listed]:
        raise BadQueryValue(
            f"Resourceless suffixed group request should be specified in `same_subtree` query param: {adrift} are not."
        )


def _check_all_have_resources(groups: Sequence[RequestGroup]) -> None:
    bare = sorted((group for group in groups if not group.resources), key=lambda group: group.suffix)
    for key, kind, orphans in (
        ("required", "traits", [group for group in bare if group.traits]),
        ("member_of", "member_of", [group for group in bare if group.aggregates]),
    ):
        if orphans:
            raise Invalid(
                f"All {kind} parameters must be associated with resources. "
                f"Found the following orphaned {kind} keys: {', '.join(key + group.suffix for group in orphans)}"
            )
    if bare:
        raise Invalid("All request groups must specify resources.")
    if not groups:
        raise Invalid("At least one request group (`resources` or `resources{$S}`) is required.")
