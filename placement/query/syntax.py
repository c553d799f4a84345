"""The values of a request group's parameters, for candidates and provider listings alike."""

import re
from collections.abc import Sequence

from placement.model.errors import BadQueryValue, Invalid
from placement.model.inventory import MAX_AMOUNT
from placement.model.labels import format_label, is_label, parse_label
from placement.model.names import canonical_uuid
from placement.model.query import RequestGroup, Requirement
from placement.query.parameters import Parameters
from placement.query.schema_faults import BAD_QUERY
from placement.query.versions import OUR_ADDITIONS, Since

_WHOLE_NUMBER = re.compile(r"\s*[+-]?[0-9]{1,100}\s*")


def parse_group(parameters: Parameters, suffix: str, version: int) -> RequestGroup:
    resources = parameters.one(f"resources{suffix}")
    return RequestGroup(
        suffix,
        () if resources is None else _resources(resources),
        parse_traits(parameters.get(f"required{suffix}", ()), version),
        parse_aggregates(parameters, f"member_of{suffix}", version),
        _in_tree(parameters.one(f"in_tree{suffix}"), suffix),
        can_split=_can_split(parameters.one(f"can_split{suffix}"), suffix, resources),
    )


def _resources(value: str) -> tuple[tuple[str, int], ...]:
    amounts: dict[str, int] = {}
    for entry in value.split(","):
        if entry.count(":") != 1:
            raise Invalid(
                "Write each resource as CLASS:AMOUNT. (Badly formed resources parameter. Expected resources query "
                f"string parameter in form: VCPU:2,MEMORY_MB:1024. Got: {entry if value else 'empty string'}.)"
            )
        name, amount = entry.split(":")
        if not _WHOLE_NUMBER.fullmatch(amount):
            raise Invalid(f"Requested resource {name} expected positive integer amount. Got: {amount}.")
        if int(amount.strip()) < 1:
            raise Invalid(f"Requested resource {name} requires amount >= 1. Got: {amount}.")
        if name in amounts:
            raise Invalid(f"The class {name} is named twice in {value}.", "placement.query.bad_value")
        amounts[name] = int(amount.strip())
        if amounts[name] > MAX_AMOUNT * 2**20:
            raise Invalid(f"{name}:{amount} is far beyond what any inventory holds.")
    return tuple(amounts.items())


def _can_split(value: str | None, suffix: str, resources: str | None) -> int:
    if value is None:
        return 1
    if not suffix:
        raise BadQueryValue(
            "Only a group with a suffix can be split. Write, for example, resources_GPU=PGPU:8&can_split_GPU=8."
        )
    if resources is None:
        raise BadQueryValue(f"can_split{suffix} has nothing to divide: add resources{suffix}=, or correct the suffix.")
    if not _WHOLE_NUMBER.fullmatch(value) or int(value.strip()) < 1:
        raise BadQueryValue(
            f"Write the largest number of providers that may serve the group, such as can_split{suffix}=2. "
            f"Got: {value[:80]!r}."
        )
    return min(int(value.strip()), MAX_AMOUNT)


def parse_traits(values: Sequence[str], version: int) -> Requirement:
    clauses: list[frozenset[str]] = []
    forbidden: set[str] = set()
    may_forbid = version >= Since.FORBIDDEN_TRAITS
    # Until the parameter could be repeated, its last value stood, and clients rely on that.
    for value in values if version >= Since.ANY_TRAITS else values[-1:]:
        any_of = value.startswith("in:")
        names = [name.strip() for name in value.removeprefix("in:").split(",")]
        if any_of and version < Since.ANY_TRAITS:
            raise Invalid(
                f"{value!r} needs a later microversion. "
                "(The format 'in:HW_CPU_X86_VMX,CUSTOM_MAGIC' only supported since microversion 1.39.)"
            )
        if any_of and any(name.startswith("!") for name in names):
            raise Invalid(f"An in: list cannot forbid a trait, as {value!r} does. Give the ! traits separately.")
        if any(name in ("", "!") or (name.startswith("!") and not may_forbid) for name in names):
            example = f"HW_CPU_X86_VMX,{'!' if may_forbid else ''}CUSTOM_MAGIC"
            cause = (
                "A trait's name is empty" if {"", "!"} & set(names) else "Forbidding a trait needs microversion 1.22"
            )
            raise Invalid(
                f"{cause}. ({BAD_QUERY}: Expected 'required' parameter value of the form: {example}. Got: {value})"
            )
        forbidden.update(name[1:] for name in names if name.startswith("!"))
        clauses += [frozenset(names)] if any_of else [frozenset([name]) for name in names if name[0] != "!"]
    return Requirement.of(clauses, forbidden)


def parse_aggregates(parameters: Parameters, key: str, version: int) -> Requirement:
    """Labels stay as they are written, since only the database knows their aggregates."""
    values = parameters.get(key, ())
    if len(values) > 1 and version < Since.REPEATED_MEMBER_OF:
        raise Invalid(f"Repeating member_of needs microversion 1.24. (Multiple {key} parameters are not supported)")
    clauses: list[frozenset[str]] = []
    forbidden: set[str] = set()
    for value in values:
        negated, listed = value.startswith("!"), value.removeprefix("!")
        if negated and version < Since.FORBIDDEN_AGGREGATES:
            raise Invalid(
                "Forbidding an aggregate needs microversion 1.32. "
                "(Forbidden member_of parameters are not supported in the specified microversion)"
            )
        if "," in listed and not listed.startswith("in:"):
            or_all = "" if negated else f" for any of them, or repeat {key} for all"
            raise Invalid(
                f"Write {key}={'!' * negated}in:{listed}{or_all}. (Multiple values for 'member_of' must be "
                "prefixed with the 'in:' or '!in:' keyword using the valid microversion.)"
            )
        names = frozenset([_aggregate(text, key, version) for text in listed.removeprefix("in:").split(",")])
        if negated:
            forbidden |= names
        else:
            clauses.append(names)
    return Requirement.of(clauses, forbidden)


def _aggregate(text: str, key: str, version: int) -> str:
    if uuid := canonical_uuid(text):
        return uuid
    if version < OUR_ADDITIONS:
        cause = "is a label, which needs microversion 1.39" if is_label(text) else "is not an aggregate's UUID"
    elif text.startswith("!"):
        cause = f"cannot stand in an in: list. Forbid it in a {key}=! of its own"
    elif is_label(text):
        return format_label(*parse_label("=".join(part.strip() for part in text.split("=", 1))))
    else:
        cause = "is neither an aggregate's UUID nor a label such as zone=a"
    raise Invalid(
        f"{text!r} {cause}; GET /aggregates lists them. "
        f"({BAD_QUERY}: Expected 'member_of' parameter to contain valid UUID(s).)"
    )


def _in_tree(value: str | None, suffix: str) -> str | None:
    if value is not None and canonical_uuid(value.strip()) is None:
        raise Invalid(
            f"{value!r} is not a provider's UUID. (Expected 'in_tree{suffix}' parameter to be a format of uuid)"
        )
    return value and canonical_uuid(value.strip())
