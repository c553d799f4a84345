"""What a consumer states that it needs, besides its amounts."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from placement.model import labels, schema

Stated = Mapping[str, Any]
"""The constraint fields of a request, as JSON: `requires`, `prefer`, `strategy`, `movable`, `apart` and so on."""

MAX_LEVELS = 4
LABEL_KEY = {**schema.TEXT, "minLength": 1, "maxLength": labels.MAX_KEY_LENGTH}
LABEL_KEYS = {
    **LABEL_KEY,
    "type": ["string", "array"],
    "items": LABEL_KEY,
    "minItems": 1,
    "maxItems": MAX_LEVELS,
    "uniqueItems": True,
}
"""The schema of a `label` field: one key, or a list of keys from loose to tight."""


class Violation(NamedTuple):
    """A rule that a request breaks, or that placed consumers break where they are now."""

    field: str
    rule: str
    detail: str


def without_nulls(stated: Stated) -> dict[str, Any]:
    """Drops the fields that are null, at any depth, because null means the same as leaving a field out."""
    return {
        name: without_nulls(value) if isinstance(value, Mapping) else value
        for name, value in stated.items()
        if value is not None
    }
