"""Builds and applies JSON Schemas, for every document that the project reads."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from placement.model import names
from placement.model.validator import Validator

Schema = Mapping[str, Any]

TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
NUMBER: Schema = {"type": "number"}
BOOLEAN: Schema = {"type": "boolean"}
UUID: Schema = {"type": "string", "format": "uuid"}
LIMIT: Schema = {"type": "string", "pattern": "^[1-9][0-9]*$", "maxLength": 100}
WHOLE_NUMBER: Schema = {"type": "string", "pattern": "^[0-9]+$"}
EXTERNAL_ID: Schema = {"type": "string", "minLength": 1, "maxLength": names.MAX_NAME_LENGTH}
NAME: Schema = {"type": "string", "pattern": names.NAME_PATTERN, "maxLength": names.MAX_NAME_LENGTH}
CUSTOM_NAME: Schema = {**NAME, "pattern": names.CUSTOM_NAME_PATTERN}
PROVIDER_NAME: Schema = {"type": "string", "minLength": 1, "maxLength": names.MAX_PROVIDER_NAME_LENGTH}

SELDOM_NULL = "x-seldom-null"
TYPED_AS = "x-typed-as"
"""The keyword by which a schema shares the generated type of another, whose title it gives."""

PATH_SEGMENT_PATTERN = r"^(?!\.\.?$)[^/]+$"

_MEANINGS = {
    PATH_SEGMENT_PATTERN: "a name that can stand in a URL's path: no slash, and not . or ..",
    LIMIT["pattern"]: "a whole number of 1 or more",
    WHOLE_NUMBER["pattern"]: "a whole number",
    names.CONSUMER_TYPE_FILTER_PATTERN: f"capital letters, digits and _, or {names.UNTYPED}",
    names.NAME_PATTERN: "capital letters, digits and _",
    names.CUSTOM_NAME_PATTERN: "CUSTOM_ followed by capital letters, digits and _",
    names.UUID_PATTERN: "a UUID",
}


def meaning_of(pattern: str) -> str:
    return _MEANINGS.get(pattern, f"of the form {pattern}")


def has_key(schema: Schema, key: str) -> bool:
    """Whether an object's schema provides for this key, by name or by pattern."""
    patterns = schema.get("patternProperties", ())
    return key in schema.get("properties", ()) or any(re.search(pattern, key) for pattern in patterns)


def record(required: Mapping[str, Schema], optional: Mapping[str, Schema] | None = None, title: str = "") -> Schema:
    """An object with these properties and no others. With a title, the client and the console get its type."""
    properties = {**required, **(optional or {})}
    rules = {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}
    return {"title": title, **rules} if title else rules


def choice(values: Iterable[str], title: str) -> Schema:
    """One of these words. The client and the console get a type that lists them."""
    return {"title": title, **TEXT, "enum": list(values)}


def keyed(pattern: str, value: Schema, at_least: int = 0) -> Schema:
    """An object whose keys all match `pattern`."""
    return {
        "type": "object",
        "minProperties": at_least,
        "patternProperties": {pattern: value},
        "additionalProperties": False,
    }


def array(item: Schema, **rules: Any) -> Schema:
    return {"type": "array", "items": item, **rules}


def nullable(schema: Schema) -> Schema:
    types = schema["type"]
    return {**schema, "type": [*types, "null"] if isinstance(types, list) else [types, "null"]}


def seldom_null(schema: Schema) -> Schema:
    """Null only in a rare case, such as under a policy that hides it. Its type spares callers the check."""
    return {**nullable(schema), SELDOM_NULL: True}


def validator(schema: Schema) -> Validator:
    return Validator(schema)
