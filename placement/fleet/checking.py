"""Holds a value to one part of a schema, and says in plain words what is wrong and where."""

import reprlib
from typing import TYPE_CHECKING, Any

from placement.fleet.schema import IGNORED_PREFIX
from placement.fleet.yaml_text import place_of
from placement.model import schema
from placement.model.phrases import did_you_mean
from placement.model.provider_spec import Place
from placement.model.schema import Schema

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPE_NAMES = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
}
_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 80
_BRIEF.maxlevel = 2


def keys_of(record: Schema) -> Schema:
    """The part of an object's schema that is about its keys alone."""
    return {**record, "properties": dict.fromkeys(record["properties"], True)}


class SchemaPart:
    """One part of the schema, ready to apply."""

    def __init__(self, part: Schema) -> None:
        self._validator = schema.validator(part)

    def check(self, value: Any, place: Place) -> None:
        # Additional properties first: a misspelt key is also the cause of a missing one.
        errors = sorted(self._validator.iter_errors(value), key=lambda error: error.validator != "additionalProperties")
        if errors:
            raise _explained(errors[0], value, place)


TEXT = SchemaPart(schema.TEXT)
LIST = SchemaPart({"type": "array"})
MAPPING = SchemaPart({"type": "object"})


def _explained(error: "ValidationError", value: Any, place: Place) -> Exception:
    for step in error.absolute_path:
        value, place = value[step], place_of(value, step, place)
    if error.validator != "additionalProperties":
        return place.error(_cause(error, value))
    rules: Any = error.schema
    known, ignored = rules["properties"], (IGNORED_PREFIX,) if "patternProperties" in rules else ()
    key = next(key for key in value if key not in known and not key.startswith(ignored))
    listed = ", ".join([*known, *(f"any that starts with {prefix}" for prefix in ignored)])
    hint = did_you_mean(key[:80].lower(), known) or f" The keys here are: {listed}."
    if key == "meta" and "providers" in known:
        hint = " If this is Nova's provider.yaml, pass it through placement import nova."
    elif key == "remove" and "state" in known:
        hint = " To remove single things, list the provider under edits, not providers."
    return place_of(value, key, place).error(f"Unknown key {_BRIEF.repr(key)}.{hint}")


def _cause(error: "ValidationError", value: Any) -> str:
    rule: Any = error.validator_value
    found = "nothing" if value is None else _BRIEF.repr(value)
    match error.validator:
        case "type":
            return f"Expected {_TYPE_NAMES[rule]}, found {found}.{_type_hint(rule, value)}"
        case "anyOf":
            return f"{' or '.join(repr(one['required'][0]) for one in rule)} is a required property."
        case "enum":
            return f"Expected {' or '.join(rule)}, found {found}."
        case "format":
            return f"{found} is not a UUID."
        case "pattern":
            return f"{found} may hold only the capitals A to Z, digits and _."
        case "maxLength":
            return f"{found} is longer than {rule} characters."
        case _:
            return f"{error.message}."


def _type_hint(expected: str, value: Any) -> str:
    if value is None and expected in ("object", "array"):
        return f" Write {'{}' if expected == 'object' else '[]'} for none, or leave the key out."
    if expected == "string" and value is not None:
        return " Put it in quotes."
    return ""
