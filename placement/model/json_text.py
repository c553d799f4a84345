"""Reads JSON strictly: what a lenient parser would guess at or drop is refused with the cause."""

import json
import math
from collections import Counter
from typing import Any

from placement.model.errors import Invalid, PastLimit
from placement.model.names import check_text


def parse_json(text: bytes | str, max_depth: int) -> Any:
    """Whole numbers come back as integers, however they were written."""
    too_deep = PastLimit(f"The JSON is nested more than {max_depth} levels deep (max_json_depth).")
    try:
        document = json.loads(text, object_pairs_hook=_object, parse_float=_number, parse_constant=_number)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Invalid(f"Malformed JSON: {error}") from None
    level = [document]
    for _ in range(max_depth):
        level = _next_level(level)
        if not level:
            return document
    if any(isinstance(value, dict | list) for value in level):
        raise too_deep
    _next_level(level)  # checks the innermost text
    return document


def _next_level(values: list[Any]) -> list[Any]:
    inner: list[Any] = []
    for value in values:
        if isinstance(value, str):
            check_text(value)
        elif isinstance(value, dict):
            inner += value
            inner += value.values()
        elif isinstance(value, list):
            inner += value
    return inner


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:80]!a} appears twice in one object")
    return members


def _number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text[:80]} is not a finite number")
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number
