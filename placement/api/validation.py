"""Checks bodies and query strings against their schemas, once, at the edge."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import jsonschema
import webob

from placement.api import schema_faults
from placement.api.parameters import Parameters
from placement.api.versions import LATEST
from placement.config import Limits
from placement.model import schema
from placement.model.errors import Invalid, TooLarge, UnsupportedMediaType
from placement.model.json_text import parse_json
from placement.model.names import canonical_uuid

Value = TypeVar("Value")
_SchemaAt = Callable[[int], schema.Schema | None]


@functools.cache
def _validator(schema_at: _SchemaAt, version: int) -> jsonschema.protocols.Validator | None:
    rules = schema_at(version)
    return None if rules is None else schema.validator(rules)


def check(
    instance: Any, validator: jsonschema.protocols.Validator, in_words: Callable[[jsonschema.ValidationError], str]
) -> None:
    for error in validator.iter_errors(instance):
        raise Invalid(in_words(error))


def check_parameters(parameters: Parameters, schema_at: _SchemaAt, version: int) -> None:
    """Each value of a repeated parameter is checked."""

    def first_version_with(name: str) -> int | None:
        return next((at for at in range(version + 1, LATEST + 1) if schema.has_key(schema_at(at) or {}, name)), None)

    if validator := _validator(schema_at, version):
        in_words = functools.partial(schema_faults.in_query, first_version_with=first_version_with)
        check({name: values[0] for name, values in parameters.items()}, validator, in_words)
        each = validator.evolve(schema={**schema_at(version), "required": []})  # type: ignore[dict-item]
        for name, values in parameters.items():
            for value in set(values[1:]):
                check({name: value}, each, in_words)


def json_body(request: webob.Request, limits: Limits, schema_at: _SchemaAt, version: int) -> Any:
    """None for a route that takes no body at this version."""
    if (validator := _validator(schema_at, version)) is None:
        return None
    document = json_document(request, limits)
    check(document, validator, schema_faults.in_body)
    return document


def json_document(request: webob.Request, limits: Limits) -> Any:
    if not request.content_type:
        raise UnsupportedMediaType(
            "The request needs a JSON body. (The media type None is not supported, use application/json)"
        )
    if request.content_type.strip().lower() != "application/json":
        raise UnsupportedMediaType(f"Send the body as application/json, not {request.content_type}.")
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
