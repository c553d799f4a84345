"""Reads a YAML or JSON file into a part of a request's body.

YAML is read as text, so a field's type comes from a shape. Only the shape is checked, to name the line of a mistake;
the rules about values are the server's.
"""

from typing import Any

from placement.fleet import DocumentLimits, Place
from placement.fleet.checking import LIST, SchemaPart, keys_of
from placement.fleet.fields import WHOLE_NUMBER, as_text
from placement.fleet.reading import parse_file
from placement.fleet.yaml_text import place_of
from placement.model import schema


class _Limits(DocumentLimits):
    @property
    def too_deep(self) -> str:
        return "The document is nested too deeply."


LIMITS = _Limits(max_bytes=2**20)

TEXTS = schema.array(schema.TEXT)
LABEL_KEYS: schema.Schema = {"type": ["string", "array"], "items": schema.TEXT}

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TRUE_OR_FALSE = SchemaPart({"enum": ["true", "false"]})


def read_mapping(source: str, data: bytes, kind: str, holds: str, keys: str) -> dict[str, Any]:
    """Returns the file's only document. `source` is its name, and the other words describe it in errors."""
    place = Place(source)
    document, *more = parse_file(source, data, LIMITS)
    if more:
        raise place.error(f"A {kind} file holds {holds}, but this has {1 + len(more)} YAML documents.")
    if not isinstance(document, dict):
        raise place.error(f"A {kind} file is a mapping with {keys}.")
    return document


def typed(value: Any, shape: schema.Schema, place: Place) -> Any:
    """Returns the value with the types that the shape gives it."""
    match shape["type"]:
        case [_, "null"] if value is None:
            return None
        case [kind, "null"]:
            return typed(value, {**shape, "type": kind}, place)
        case ["string", "array"]:
            return typed(value, {**shape, "type": "array" if isinstance(value, list) else "string"}, place)
        case "object":
            SchemaPart(keys_of(shape)).check(value, place)
            known = shape["properties"]
            return {key: typed(value[key], known[key], place_of(value, key, place)) for key in value if key in known}
        case "array":
            LIST.check(value, place)
            return [typed(item, shape["items"], place_of(value, index, place)) for index, item in enumerate(value)]
        case "boolean":
            if (word := str(value).lower()) not in _TRUTHS:
                _TRUE_OR_FALSE.check(value, place)
            return _TRUTHS[word]
        case "integer":
            value = str(value) if isinstance(value, int | float) else value  # so that JSON reads as YAML does
            if isinstance(value, str) and (whole := WHOLE_NUMBER.fullmatch(value)):
                return int(whole[1])
        case "string":
            value = as_text(value)
    SchemaPart(shape).check(value, place)
    return value
