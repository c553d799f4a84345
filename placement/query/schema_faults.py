"""Says plainly why a value fails its schema. The validator's words follow in brackets, since programs match them."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from placement.model import schema
from placement.model.phrases import did_you_mean

if TYPE_CHECKING:
    from jsonschema import ValidationError

BAD_QUERY = "Invalid query string parameters"

_LONGEST_QUOTED = 100
_STEM = re.compile(r"\^(\w+)\(")
_TYPES = {"string": "text", "integer": "a whole number", "number": "a number", "array": "a list", "object": "an object"}
_DEMANDS = {
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "minLength": "must not be empty",
    "maxLength": "must have at most {} characters",
    "minItems": "must not be empty",
    "minProperties": "must not be empty",
    "uniqueItems": "must not list anything twice",
    "format": "must be a UUID",
}


def in_body(error: "ValidationError") -> str:
    place = ".".join(str(step)[:_LONGEST_QUOTED] for step in error.path) or "the body"
    if error.validator == "additionalProperties":
        plain = _unknown_field(error, place)
    else:
        plain = f"{f'The field {place}' if error.path else 'The body'} {_demand(error)}."
    rule = "".join(f"[{step!r}]" for step in list(error.schema_path)[:-1])
    return f"{plain} (JSON does not validate: {error.message}. {_failed(error)} in schema{rule})"


def in_path(error: "ValidationError", what: str) -> str:
    return f"{what} {_demand(error)}. ({_failed(error)})"


def in_query(error: "ValidationError", first_version_with: Callable[[str], int | None]) -> str:
    """`first_version_with` gives the later minor version that brought a parameter, if one did."""
    if error.validator == "additionalProperties":
        name = _unknown_key(error)
        return _unknown_parameter(error, name, first_version_with(name))
    subject = f"The parameter {error.path[0]}" if error.path else "The query"
    words = _failed(error) if error.validator in ("pattern", "minLength", "maxLength") else error.message
    return f"{subject} {_demand(error)}. ({BAD_QUERY}: {words})"


def _unknown_parameter(error: "ValidationError", name: str, since: int | None) -> str:
    rules: Any = error.schema
    stems, quoted = list(_stems(rules)), _quoted(name)
    words = "".join(error.message.partition(" any of the regexes")[:2])
    if since is not None:
        return f"The parameter {quoted} needs microversion 1.{since} or later. ({BAD_QUERY}: {words})"
    if stem := next(filter(name.startswith, stems), None):
        suffix = _quoted(name.removeprefix(stem))
        advice = "use up to 64 letters, digits, _ and -"
        return f"{suffix} cannot be a suffix of {stem}: {advice}. ({BAD_QUERY}: {error.message})"
    known = [*rules.get("properties", ()), *stems]
    suffixed = [f"{stem}_{name[:_LONGEST_QUOTED].rpartition('_')[2]}" for stem in stems if "_" in name]
    if hint := did_you_mean(name[:_LONGEST_QUOTED], known + suffixed):
        return f"There is no parameter {quoted}.{hint}"
    return f"There is no parameter {quoted}; this route takes {', '.join(known) or 'none'}. ({BAD_QUERY}: {words})"


def _unknown_field(error: "ValidationError", place: str) -> str:
    rules: Any = error.schema
    key = _unknown_key(error)
    if patterns := rules.get("patternProperties"):
        return f"The key {_quoted(key)} in {place} must be {' or '.join(map(schema.meaning_of, patterns))}."
    return f"There is no field {_quoted(key)} in {place}.{did_you_mean(key[:_LONGEST_QUOTED], rules['properties'])}"


def _demand(error: "ValidationError") -> str:
    wanted: Any = error.validator_value
    given: Any = error.instance
    match error.validator:
        case "required":
            return f"lacks {', '.join(name for name in wanted if name not in given)}"
        case "pattern":
            return f"must be {schema.meaning_of(wanted)}, not {_quoted(given)}"
        case "enum":
            return f"must be {' or '.join(map(str, wanted))}"
        case "type":
            kinds = [wanted] if isinstance(wanted, str) else wanted
            return f"must be {' or '.join(_TYPES.get(kind, kind) for kind in kinds)}"
    return _DEMANDS.get(str(error.validator), "is not valid").format(wanted)


def _unknown_key(error: "ValidationError") -> str:
    given: Any = error.instance
    rules: Any = error.schema
    return next(str(key) for key in given if not schema.has_key(rules, key))


def _stems(rules: schema.Schema) -> Iterator[str]:
    """The words that the names of suffixed parameters start with."""
    return (found[1] for found in map(_STEM.match, rules.get("patternProperties", ())) if found)


def _failed(error: "ValidationError") -> str:
    return f"Failed validating {error.validator!r}"


def _quoted(text: str) -> str:
    return repr(text[:_LONGEST_QUOTED])
