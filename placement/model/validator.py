"""Applies JSON Schemas. jsonschema judges and explains, and a quick test spares it the values that are plainly valid.

jsonschema takes 3 MB, and about 0.3 ms for a small request, so it is imported when a value first fails that test.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from placement.model import names

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = Mapping[str, Any]
_Test = Callable[[Any], object]

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}
_ANY = tuple({kind for kinds in _TYPES.values() for kind in kinds})
_NO_TEST_OF_THEIR_OWN = {
    *("title", "description", "default"),
    *("type", "properties", "patternProperties", "additionalProperties", "if", "then", "else"),
}


class Validator:
    """It accepts every spelling of a UUID, and anchors patterns strictly."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def is_valid(self, value: Any) -> bool:
        return next(self.iter_errors(value), None) is None

    def iter_errors(self, value: Any) -> Iterator["ValidationError"]:
        return iter(()) if self.is_plainly_valid(value) else self.judge.iter_errors(value)

    @functools.cached_property
    def is_plainly_valid(self) -> _Test:
        """A test that no invalid value passes. A valid one fails if it meets a keyword or a type unknown here."""
        return _test_of(self.schema)

    @functools.cached_property
    def judge(self) -> Any:
        """jsonschema's validator."""
        return _judge_maker()(self.schema)


@functools.cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # Python's `$` also matches before a final newline; JSON Schema's does not.
    return re.compile(re.sub(r"\$$", r"\\Z", pattern))


def _test_of(schema: Schema | bool) -> _Test:
    if isinstance(schema, bool):
        return lambda _: schema
    listed = schema.get("type", list(_TYPES))
    tests: dict[type, list[_Test]] = {
        kind: [] for name in ([listed] if isinstance(listed, str) else listed) for kind in _TYPES[name]
    }
    if dict in tests:
        tests[dict].append(_test_of_members(schema))
    for own in tests.values() if "if" in schema else ():
        own.append(_test_of_branches(schema))
    for keyword, given in schema.items():
        if keyword not in _NO_TEST_OF_THEIR_OWN and not keyword.startswith("x-"):
            if keyword not in _KEYWORDS:
                return lambda _: False
            kinds, make = _KEYWORDS[keyword]
            for kind in tests.keys() & kinds:
                tests[kind].append(make(given))

    def passes(value: Any) -> bool:
        if (own := tests.get(type(value))) is None:
            return False
        for test in own:  # noqa: SIM110  all() of a generator takes twice as long
            if not test(value):
                return False
        return True

    return passes


def _test_of_members(schema: Schema) -> _Test:
    by_name = {name: _test_of(rules) for name, rules in schema.get("properties", {}).items()}
    by_pattern = [
        (_compiled(text).search, _test_of(rules)) for text, rules in schema.get("patternProperties", {}).items()
    ]
    for_others = [_test_of(schema.get("additionalProperties", True))]

    def passes(members: dict[Any, Any]) -> bool:
        for key, value in members.items():
            if type(key) is not str or key.endswith("\n"):
                return False
            tests = [test for matches, test in by_pattern if matches(key)]
            if key in by_name:
                tests.append(by_name[key])
            for test in tests or for_others:
                if not test(value):
                    return False
        return True

    return passes


def _test_of_branches(schema: Schema) -> _Test:
    """A value that fails the test of `if` may yet meet it, so that value must pass both branches."""
    condition, then, otherwise = (_test_of(schema.get(keyword, True)) for keyword in ("if", "then", "else"))
    return lambda value: then(value) and (condition(value) or otherwise(value))


def _at_least(count: int) -> _Test:
    return lambda value: len(value) >= count


def _at_most(count: int) -> _Test:
    return lambda value: len(value) <= count


def _each_item(schema: Schema) -> _Test:
    test = _test_of(schema)
    return lambda items: all(map(test, items))


def _any_of(schemas: list[Schema]) -> _Test:
    tests = list(map(_test_of, schemas))
    return lambda value: any(test(value) for test in tests)


def _are_distinct_texts(items: list[Any]) -> bool:
    return all(type(item) is str for item in items) and len(set(items)) == len(items)


def _is_uuid(value: Any) -> bool:
    return not isinstance(value, str) or names.canonical_uuid(value) is not None


_KEYWORDS: dict[str, tuple[tuple[type, ...], Callable[[Any], _Test]]] = {
    "anyOf": (_ANY, _any_of),
    "enum": (_ANY, lambda values: lambda value: type(value) is str and value in values),
    "format": ((str,), lambda name: _is_uuid if name == "uuid" else lambda _: False),
    "items": ((list,), _each_item),
    "maxItems": ((list,), _at_most),
    "maxLength": ((str,), _at_most),
    "maxProperties": ((dict,), _at_most),
    "maximum": ((int, float), lambda most: lambda value: value <= most),
    "minItems": ((list,), _at_least),
    "minLength": ((str,), _at_least),
    "minProperties": ((dict,), _at_least),
    "minimum": ((int, float), lambda least: lambda value: value >= least),
    "pattern": ((str,), lambda text: _compiled(text).search),
    "required": ((dict,), lambda keys: frozenset(keys).issubset),
    "uniqueItems": ((list,), lambda _: _are_distinct_texts),
}
"""For each keyword, the types that it concerns, and what makes a test of its argument."""


@functools.cache
def _judge_maker() -> Callable[[Schema], Any]:
    import jsonschema

    base = jsonschema.Draft202012Validator

    def pattern(validator: Any, text: str, value: Any, schema: Schema) -> Iterator["ValidationError"]:
        if isinstance(value, str) and not _compiled(text).search(value):
            yield jsonschema.ValidationError(f"{value!r} does not match {text!r}")

    def pattern_properties(
        validator: Any, patterns: Mapping[str, Schema], value: Any, schema: Schema
    ) -> Iterator["ValidationError"]:
        for key in value if isinstance(value, dict) else ():
            if key.endswith("\n"):
                yield jsonschema.ValidationError(f"{key!r} does not match any of the regexes: {', '.join(patterns)}")
        yield from base.VALIDATORS["patternProperties"](validator, patterns, value, schema)

    formats = jsonschema.FormatChecker(formats=())
    formats.checks("uuid")(_is_uuid)
    strict = jsonschema.validators.extend(  # type: ignore[no-untyped-call]
        base, {"pattern": pattern, "patternProperties": pattern_properties}
    )
    return functools.partial(strict, format_checker=formats)
