"""Reads bodies and checks them against their schemas, once, at the edge."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import webob

from placement.config import Limits
from placement.model.errors import Invalid, TooLarge, UnsupportedMediaType
from placement.model.json_text import parse_json
from placement.model.names import canonical_uuid
from placement.query import schema_faults
from placement.query.checking import SchemaAt, check, validator_at

Value = TypeVar("Value")


def json_body(request: webob.Request, limits: Limits, schema_at: SchemaAt, version: int) -> Any:
    """None for a route that takes no body at this version."""
    if (validator := validator_at(schema_at, version)) is None:
        return None
    document = json_document(request, limits)
    check(document, validator, schema_faults.in_body)
    return document


def check_part(part: Any, schema_at: SchemaAt, version: int) -> None:
    """Checks a part of a body that is answered by itself, as if it were a whole body."""
    if validator := validator_at(schema_at, version):
        check(part, validator, schema_faults.in_body)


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
        length = request.content_length
        if (length or 0) <= limit and len(body := request.body_file.read(length or limit + 1)) <= limit:
            return body
    except OSError as error:
        raise Invalid(f"The request body could not be read: {error}") from None
    raise body_too_large(limits)


def body_too_large(limits: Limits) -> TooLarge:
    return TooLarge(f"The request body is larger than {limits.max_body_bytes} bytes (max_body_bytes).")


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
