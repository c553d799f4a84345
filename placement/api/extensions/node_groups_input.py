"""What the node group routes accept. A body's faults are gathered, so that admission can report them all at once."""

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from placement.api.extensions.shared import OWNER, REQUEST, STRATEGY
from placement.model import labels, schema
from placement.model.constraints import LABEL_KEYS, MAX_LEVELS, Violation
from placement.model.inventory import MAX_AMOUNT
from placement.model.node_groups import MAX_MEMBERS
from placement.model.phrases import did_you_mean
from placement.model.validator import Validator
from placement.services.node_groups.admission import Draft

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_VALUES = 1000
_MAX_VIOLATIONS = 50
_MAX_MESSAGE = 200


def _text(longest: int, shortest: int = 0) -> schema.Schema:
    return {**schema.TEXT, "minLength": shortest, "maxLength": longest}


def _count(most: int = MAX_MEMBERS) -> schema.Schema:
    return {**schema.INTEGER, "minimum": 1, "maximum": most}


_VALUES = {
    "type": "array",
    "minItems": 1,
    "maxItems": _MAX_VALUES,
    # A list past the limit is refused without looking at its items.
    "if": {"maxItems": _MAX_VALUES},
    "then": {"items": _text(labels.MAX_VALUE_LENGTH * MAX_LEVELS, 1), "uniqueItems": True},
}
_SPREAD = schema.record(
    {},
    {
        "label": LABEL_KEYS,
        "values": _VALUES,
        "max_per_host": _count(MAX_AMOUNT),
        "max_skew": _count(),
    },
    title="Spread",
)
FIELDS = {
    "name": _text(200, 1),
    "cluster": _text(200),
    "description": _text(1000),
    **OWNER,
    "node_count": _count(),
    "request": REQUEST,
    "spread": {**_SPREAD, "dependentRequired": {"values": ["label"], "max_skew": ["label"]}},
    "replication_factor": _count(),
    "allow_shrink": schema.BOOLEAN,
    "strategy": STRATEGY,
}
_GENERATION = {"generation": schema.INTEGER}
_CHANGEABLE = ("name", "description", "allow_shrink")

CREATE = schema.record(
    {name: FIELDS[name] for name in ("name", "node_count", "request")}, FIELDS, title="NodeGroupSpec"
)
UPDATE = schema.record(
    {},
    {name: FIELDS[name] for name in _CHANGEABLE} | {"spread": schema.record({"max_skew": _count()})} | _GENERATION,
)
SCALE = schema.record({"node_count": FIELDS["node_count"], **_GENERATION})
_FIXED_SPREAD = Violation(
    "spread", "immutable", "Only max_skew can be changed in spread. For any other change, create another group."
)


def draft(body: Any, validator: Validator) -> Draft:
    faults = itertools.chain.from_iterable(map(_violations, validator.iter_errors(body)))
    violations = list(dict.fromkeys(itertools.islice(faults, _MAX_VIOLATIONS)))
    # Past the most that are reported, the fields that follow have not been checked.
    checked = isinstance(body, dict) and next(faults, None) is None
    broken = {one.field for one in violations}
    return Draft(_well_formed(body, validator.schema, broken) if checked else {}, violations)


def _well_formed(given: Mapping[str, Any], rules: schema.Schema, broken: set[str], prefix: str = "") -> dict[str, Any]:
    known = rules["properties"]
    return {
        name: _well_formed(value, known[name], broken, f"{name}.") if isinstance(value, dict) else value
        for name, value in given.items()
        if name in known and prefix + name not in broken
    }


def _violations(error: "ValidationError") -> Iterator[Violation]:
    path = [step for step in error.absolute_path if isinstance(step, str)]
    given: Any = error.instance
    rules: Any = error.schema
    if path == ["spread"] and error.validator == "required":
        yield _FIXED_SPREAD
    elif error.validator == "required":
        for name in rules["required"]:
            if name not in given:
                yield Violation(name, "required", "It is required.")
    elif error.validator == "pattern":
        yield Violation(".".join(path), "pattern", f"It must be {schema.meaning_of(rules['pattern'])}.")
    elif error.validator == "dependentRequired":
        yield Violation("spread.label", "required", "spread.values and spread.max_skew need spread.label.")
    elif error.validator == "additionalProperties":
        yield from (_misplaced(path, name, rules["properties"]) for name in given if name not in rules["properties"])
    else:
        message = error.message if len(error.message) <= _MAX_MESSAGE else f"... {error.message[-_MAX_MESSAGE:]}"
        limit = f" (at most {error.validator_value})" if error.validator in ("maxLength", "maxItems") else ""
        yield Violation(".".join(path) or "body", str(error.validator), f"{message}{limit}.")


def _misplaced(path: list[str], name: str, known: Mapping[str, Any]) -> Violation:
    if path == ["spread"] and name in _SPREAD["properties"]:
        return _FIXED_SPREAD
    if not path and "request" in known and name in FIELDS:
        return Violation(name, "unknown_field", "A group in a cluster takes this field from the cluster.")
    if path or name not in FIELDS or "node_groups" in known:
        name = name[:_MAX_MESSAGE]
        return Violation(
            ".".join([*path, name]), "unknown_field", f"There is no such field.{did_you_mean(name, known)}"
        )
    if name == "node_count":
        return Violation(name, "immutable", "Only POST /node_groups/{uuid}/scale can change this field.")
    if name in (*_CHANGEABLE, "spread"):
        return Violation(name, "immutable", "Only PATCH /node_groups/{uuid} can change this field.")
    return Violation(name, "immutable", "This field cannot be changed; create another group instead.")
