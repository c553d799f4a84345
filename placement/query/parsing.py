"""Turns the query string of `/allocation_candidates` into a `Query`."""

import re
from collections.abc import Sequence, Set

from placement.model import schema
from placement.model.errors import BadQueryValue, Invalid, PastLimit
from placement.model.phrases import did_you_mean, listed
from placement.model.query import UNSUFFIXED, Query, RequestGroup, Requirement
from placement.query.checking import check_parameters
from placement.query.parameters import Parameters
from placement.query.syntax import parse_aggregates, parse_group, parse_traits
from placement.query.versions import LATEST, OUR_ADDITIONS, Since

_GROUP_KEY = re.compile("(resources|required|member_of|in_tree|can_split)(.*)")
_GROUP_KEYS = {
    "resources": Since.CANDIDATES,
    "required": Since.CANDIDATES_REQUIRED,
    "member_of": Since.CANDIDATES_MEMBER_OF,
    "in_tree": Since.CANDIDATES_IN_TREE,
    "can_split": OUR_ADDITIONS,
}
_OTHER_KEYS: dict[str, tuple[Since, schema.Schema]] = {
    "limit": (Since.CANDIDATES_LIMIT, schema.LIMIT),
    "group_policy": (Since.NUMBERED_GROUPS, {"type": "string", "enum": ["none", "isolate"]}),
    "root_required": (Since.ROOT_REQUIRED, schema.TEXT),
    "same_subtree": (Since.SAME_SUBTREE, schema.TEXT),
    "root_member_of": (OUR_ADDITIONS, schema.TEXT),
    "isolate": (OUR_ADDITIONS, schema.TEXT),
    "distinct": (OUR_ADDITIONS, schema.TEXT),
}
PARAMETER_PATTERN = "|".join([*(f"{key}[a-zA-Z0-9_-]{{0,64}}" for key in _GROUP_KEYS), *_OTHER_KEYS])
"""The name of any parameter of a query."""


def query_schema(version: int) -> schema.Schema:
    grouped = [key for key, since in _GROUP_KEYS.items() if version >= since]
    others = {key: rules for key, (since, rules) in _OTHER_KEYS.items() if version >= since}
    if version < Since.NUMBERED_GROUPS:
        return schema.record({"resources": schema.TEXT}, dict.fromkeys(grouped, schema.TEXT) | others)
    suffix = "[a-zA-Z0-9_-]{1,64}" if version >= Since.NAMED_GROUPS else "[1-9][0-9]*"
    return {**schema.record({}, others), "patternProperties": {f"^{key}({suffix})?$": schema.TEXT for key in grouped}}


def parse_query_string(text: str, max_groups: int) -> Query:
    """For a query that arrives other than in a URL. It is read at the latest version."""
    parameters = Parameters.parse(text)
    check_parameters(parameters, query_schema, LATEST)
    return parse_query(parameters, LATEST, max_groups)


def parse_preference(fragment: str, request: Query, max_groups: int) -> Query:
    """The request's amounts, under the conditions of a fragment and no others. `Query.joined` adds the rest."""
    parameters = Parameters.parse(fragment)
    check_parameters(parameters, query_schema, LATEST)
    if not parameters:
        raise BadQueryValue("A preference is empty. Write a preference such as root_member_of=zone=a.")
    if barred := [name for name in parameters if name.startswith("resources") or name in ("limit", "distinct")]:
        raise BadQueryValue(f"A fragment only adds conditions to the request, so it cannot have {barred[0]}.")
    parameters.setdefault("group_policy", ["none"])
    for group in request.groups:
        if group.resources:
            parameters[f"resources{group.suffix}"] = [",".join(f"{name}:{count}" for name, count in group.resources)]
        else:
            parameters.setdefault(f"required{group.suffix}", [])
        if group.is_split:
            parameters.setdefault(f"can_split{group.suffix}", [str(group.can_split)])
    parameters["same_subtree"] = [*map(",".join, request.same_subtree), *parameters.get("same_subtree", ())]
    return parse_query(parameters, LATEST, max_groups)


def parse_query(parameters: Parameters, version: int, max_groups: int) -> Query:
    """`parameters` have been checked against `query_schema`."""
    suffixes = dict.fromkeys(found[2] for found in map(_GROUP_KEY.fullmatch, parameters) if found)
    suffixed = suffixes.keys() - {UNSUFFIXED}
    if len(suffixed) > max_groups:
        raise PastLimit(f"The query has {len(suffixed)} request groups; the limit is {max_groups} (max_query_groups).")
    root_traits = _root_traits(parameters, version)
    same_subtree = tuple(dict.fromkeys(map(_subtree, parameters.get("same_subtree", ()))))
    groups = tuple(parse_group(parameters, suffix, version) for suffix in suffixes)
    if version >= Since.SAME_SUBTREE:
        _check_subtrees(groups, frozenset[str]().union(*same_subtree))
    else:
        _check_all_have_resources(groups)
    for group in groups:
        if names := _contradiction(group.traits):
            raise Invalid(f"required{group.suffix} both asks for and forbids {names}.")
    isolated = tuple(dict.fromkeys(_isolated(value, suffixed) for value in parameters.get("isolate", ())))
    if len(isolated) > max_groups:
        raise PastLimit(f"The query has {len(isolated)} isolate lists; the limit is {max_groups} (max_query_groups).")
    if len(suffixed) > 1 and "group_policy" not in parameters:
        other = "" if isolated else ", or group_policy=isolate to keep the groups on different providers"
        raise Invalid(
            f"Add group_policy=none{other}. "
            '(The "group_policy" parameter is required when specifying more than one "resources{N}" parameter.)'
        )
    return Query(
        groups,
        root_traits,
        same_subtree,
        isolate=parameters.get("group_policy", ["none"])[0] == "isolate",
        limit=int(parameters["limit"][0]) if "limit" in parameters else None,
        one_provider_per_tree=version < Since.NESTED_CANDIDATES,
        root_aggregates=parse_aggregates(parameters, "root_member_of", version),
        isolated=isolated,
        distinct=bool(parameters.flag("distinct")),
    )


def _root_traits(parameters: Parameters, version: int) -> Requirement:
    value = parameters.one("root_required")
    if value is None:
        return Requirement()
    if value.startswith("in:"):
        raise BadQueryValue(f"root_required does not take an in: list, such as {value!r}.")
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


def _isolated(value: str, known: Set[str]) -> frozenset[str]:
    suffixes = frozenset(suffix.strip() for suffix in value.split(","))
    if len(suffixes) < 2 or UNSUFFIXED in suffixes:
        raise BadQueryValue(
            f"List the suffixes of two or more groups, as in isolate=_A,_B, or write group_policy=isolate for all. "
            f"Got: {value[:80]!r}."
        )
    if unknown := sorted(suffixes - known):
        raise BadQueryValue(
            f"isolate lists {unknown[0][:80]!r}, which is the suffix of no group."
            f"{did_you_mean(unknown[0], sorted(known))} The suffixes are: {listed(sorted(known)) or 'none'}."
        )
    return suffixes


def _check_subtrees(groups: Sequence[RequestGroup], in_lists: frozenset[str]) -> None:
    if not any(group.resources for group in groups):
        raise Invalid(
            "There must be at least one resources or resources[$S] parameter.", "placement.query.missing_value"
        )
    if unknown := sorted(in_lists.difference(group.suffix for group in groups)):
        raise BadQueryValue(
            f"No group has the suffix {unknown[0]!r}.{did_you_mean(unknown[0], (one.suffix for one in groups))} "
            f"(Real suffixes should be specified in `same_subtree`: {', '.join(unknown)})"
        )
    for group in groups:
        if not group.resources and group.suffix not in in_lists:
            taker = next(one.suffix for one in groups if one.resources)
            raise BadQueryValue(_unlisted(group.suffix) if group.suffix else _without_resources(group, taker))


def _unlisted(suffix: str) -> str:
    return (
        f"The group {suffix} takes nothing: add resources{suffix}=, or list {suffix} in same_subtree=. "
        "(Resourceless suffixed group request should be specified in `same_subtree` query param)"
    )


def _without_resources(unsuffixed: RequestGroup, suffix: str) -> str:
    """Says what to write instead, with the group `suffix` as the example."""
    key = "member_of" if unsuffixed.aggregates else "required" if unsuffixed.traits else "in_tree"
    advice = f"{key}= applies only to resources=, which this query lacks. For a group's provider, write {key}{suffix}=."
    return advice if key == "in_tree" else f"{advice} For its host, write root_{key}=."


def _check_all_have_resources(groups: Sequence[RequestGroup]) -> None:
    bare = sorted((group for group in groups if not group.resources), key=lambda group: group.suffix)
    cause = "Each group needs a resources parameter with its suffix."
    if keys := ", ".join(f"required{group.suffix}" for group in bare if group.traits):
        raise Invalid(f"{cause} (Found the following orphaned traits keys: {keys})")
    if keys := ", ".join(f"member_of{group.suffix}" for group in bare if group.aggregates):
        raise Invalid(
            f"{cause} (All member_of parameters must be associated with resources. "
            f"Found the following orphaned member_of keys: {keys})"
        )
    if bare:
        raise Invalid("All request groups must specify resources.")
    if not groups:
        raise Invalid("At least one request group (`resources` or `resources{$S}`) is required.")
