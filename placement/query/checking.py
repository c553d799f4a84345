"""Holds parameters and documents to the schema of a microversion."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from placement.model import schema
from placement.model.errors import Invalid
from placement.model.validator import Validator
from placement.query import schema_faults
from placement.query.parameters import Parameters
from placement.query.versions import LATEST

if TYPE_CHECKING:
    from jsonschema import ValidationError

SchemaAt = Callable[[int], schema.Schema | None]
"""The schema at a minor version."""


@functools.cache
def validator_at(schema_at: SchemaAt, version: int) -> Validator | None:
    rules = schema_at(version)
    return None if rules is None else schema.validator(rules)


def check(instance: Any, validator: Validator, in_words: Callable[["ValidationError"], str]) -> None:
    for error in validator.iter_errors(instance):
        raise Invalid(in_words(error))


def check_parameters(parameters: Parameters, schema_at: SchemaAt, version: int) -> None:
    """Each value of a repeated parameter is checked."""

    def first_version_with(name: str) -> int | None:
        return next((at for at in range(version + 1, LATEST + 1) if schema.has_key(schema_at(at) or {}, name)), None)

    if validator := validator_at(schema_at, version):
        in_words = functools.partial(schema_faults.in_query, first_version_with=first_version_with)
        check({name: values[0] for name, values in parameters.items()}, validator, in_words)
        for name, values in parameters.items():
            for value in set(values[1:]):
                check({name: value}, _with_nothing_required(validator), in_words)


@functools.cache
def _with_nothing_required(validator: Validator) -> Validator:
    return Validator({**validator.schema, "required": []})
