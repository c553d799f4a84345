"""Checks bodies and query strings against their schemas, once, at the edge."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import jsonschema
import webob

from placement.api.parameters import Parameters
from placement.config import Limits
from placement.model import schema
from placement.model.errors import Invalid, TooLarge, UnsupportedMediaType, did_you_mean
from placement.model.json_text import parse_json
from placement.model.names import canonical_uuid

Value = TypeVar("Value")
_SchemaAt = Callable[[int], schema.Schema | None]
_STEM = re.compile(r"\^(\w+)\(")
_LONGEST_GUESSED = 100


@functools.cache
def _validator(schema_at: _SchemaAt, version: int) -> jsonschema.protocols.Validator | None:
    rules = schema_at(version)
    return None if rules is None else schema.validator(rules)


def check(instance: Any, validator: jsonschema.protocols.Validator, context: str) -> None:
    error = next(iter(validator.iter_errors(instance)), None)
    if error is None:
        return
    rule, place = ("".join(f"[{step!r}]" for step in path) for path in (list(error.schema_path)[:-1], error.path))
    failed = f"Failed validating {error.validator!r} in schema{rule}, on instance{place}."
    raise Invalid(f"{context}: {error.message}. {failed}{_likely_key(error)}")


def _likely_key(error: jsonschema.ValidationError) -> str:
    """A hint for the first unknown key. A pattern stands for the word that it starts with."""
    if error.validator != "additionalProperties":
        return ""
    given: Any = error.instance
    rules: Any = error.schema
    named, patterns = rules.get("properties", {}), rules.get("patternProperties", {})
    unknown = next(key for key in given if key not in named and not any(re.search(one, key) for one in patterns))
    stems = [found[1] for found in map(_STEM.match, patterns) if found]
    return did_you_mean(unknown[:_LONGEST_GUESSED], [*named, *stems])


def check_parameters(parameters: Parameters, schema_at: _SchemaAt, version: int) -> None:
    """Each value of a repeated parameter is checked."""
    if validator := _validator(schema_at, version):
        first = {name: values[0] for name, values in parameters.items()}
        check(first, validator, "Invalid query string parameters")
        each = validator.evolve(schema={**schema_at(version), "required": []})  # type: ignore[dict-item]
        for name, values in parameters.items():
            for value in set(values[1:]):
                check({name: value}, each, "Invalid query string parameters")


def json_body(request: webob.Request, limits: Limits, schema_at: _SchemaAt, version: int) -> Any:
    """None for a route that takes no body at this version."""
    if (validator := _validator(schema_at, version)) is None:
        return None
    document = json_document(request, limits)
    check(document, validator, "JSON does not validate")
    return document


def json_document(request: webob.Request, limits: Limits) -> Any:
    if request.content_type.strip().lower() != "application/json":
        raise UnsupportedMediaType(
            f"The media type {request.content_type or None} is not supported, use application/json"
        )
    return parse_json(read_body(request, limits), limits.max_json_depth)


def read_body(request: webob.Request, limits: Limits) -> bytes:
    limit = limits.max_body_bytes
    try:
        if (request.content_length or 0) <= limit and len(body := request.body_file.read(limit + 1)) <= limit:
            return body
    except OSError as error:
        raise Invalid(f"The request body could not be read: {error}") from None
    raise TooLarge(f"The request body is larger than {limit} bytes (max_body_bytes).")


def uuid_of(text: str) -> str:
    if (uuid := canonical_uuid(text)) is None:
        raise Invalid(f"{text[:80]!r} is not a UUID.")
    return uuid


def by_uuid(pairs: Mapping[str, Value] | Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """Keys in their one spelling. Two spellings of one UUID are refused rather than one being lost."""
    found: dict[str, Value] = {}
    for text, value in pairs.items() if isinstance(pairs, Mapping) else pairs:
        if (uuid := uuid_of(text)) in found:
            raise Invalid(f"The UUID {uuid} is given twice.")
        found[uuid] = value
    return found
