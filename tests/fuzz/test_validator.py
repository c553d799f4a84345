"""The quick test of a schema, held to jsonschema."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placement.api.http.routing import Router
from placement.api.routes import ROUTES
from placement.model.validator import Validator
from placement.query.checking import validator_at
from placement.query.versions import LATEST
from tests.fuzz.mutation import ODD_TEXT, ODD_VALUES, spoil_document, spoiled
from tests.fuzz.test_requests import BODIES

SCHEMAS = [
    *({"type": name} for name in ("string", "integer", "number", "boolean", "null", "array", "object")),
    *({keyword: 1} for keyword in ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")),
    *({keyword: 1} for keyword in ("minProperties", "maxProperties", "const")),
    *({"enum": ["0", 1]}, {"format": "uuid"}, {"pattern": "^[0-9]*$"}, {"uniqueItems": True}, {"required": ["a"]}),
    *({"items": {"type": "null"}}, {"anyOf": [{"type": "null"}, {"type": "string", "maxLength": 1}]}),
    {"properties": {"a": {"minimum": 1}}, "patternProperties": {"^a$": {"maximum": 1}}, "additionalProperties": False},
    {"additionalProperties": {"type": "integer"}},
    {"if": {"const": 1}, "then": {"type": "string"}},
    {"if": {"type": "integer"}, "then": {"minimum": 1}, "else": {"type": "string"}},
]
VALUES = [*ODD_TEXT, *ODD_VALUES, 1.0, ["a", "a"], [1, 1.0], *({key: n} for key in ("a", "a\n", "b") for n in range(3))]


@pytest.mark.parametrize("schema", SCHEMAS, ids=str)
def test_no_keyword_lets_an_invalid_value_pass(schema):
    validator = Validator(schema)
    for value in VALUES:
        assert validator.is_valid(value) == validator.judge.is_valid(value), value


@given(data=st.data())
def test_no_spoiled_body_passes_unless_it_is_valid(data):
    (method, path), body = data.draw(st.sampled_from(list(BODIES.items())))
    schema_at = Router(ROUTES).match(path.partition("?")[0])[0][method].body
    if validator := schema_at and validator_at(schema_at, LATEST):
        document = data.draw(spoiled([body], spoil_document))
        assert not validator.is_plainly_valid(document) or validator.judge.is_valid(document)
