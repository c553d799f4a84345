"""The constraint fields as JSON. Claims, consumers, plans and moves all take the same ones."""

from collections.abc import Mapping
from typing import Any

from placement.api.extensions.shared import STRATEGY
from placement.api.http import validation
from placement.engine.constraints import BY_FIELD
from placement.model import schema
from placement.model.constraints import Stated, without_nulls
from placement.model.names import UUID_PATTERN

MAX_PREFERENCES = 16

_FRAGMENT = {**schema.TEXT, "maxLength": 4096}
FRAGMENTS = schema.array(_FRAGMENT, maxItems=MAX_PREFERENCES)
FIELDS = {
    "requires": schema.nullable(_FRAGMENT),
    "prefer": FRAGMENTS,
    "strategy": {**schema.nullable(schema.TEXT), "enum": [*STRATEGY["enum"], None]},
    **{field: schema.nullable(constraint.schema) for field, constraint in BY_FIELD.items()},
    "movable": schema.nullable(schema.BOOLEAN),
}
CONSTRAINTS = schema.record({}, FIELDS, title="Constraints")
BY_CONSUMER = schema.keyed(UUID_PATTERN, CONSTRAINTS)


def stated_in(body: Mapping[str, Any]) -> Stated:
    """Returns the constraint fields of a body, without those that say nothing."""
    return without_nulls({field: body[field] for field in FIELDS if field in body and body[field] != []})


def stated_by_consumer(body: Mapping[str, Any]) -> dict[str, Stated]:
    """Returns a body's `constraints`. A field that is null stays, because it takes a stored field away."""
    return {
        validation.uuid_of(uuid): {**fields, **without_nulls(fields)}
        for uuid, fields in body.get("constraints", {}).items()
    }


def stated_view(stated: Stated) -> dict[str, Any]:
    return {field: stated.get(field, [] if field == "prefer" else None) for field in FIELDS}
