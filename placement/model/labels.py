"""Labels: `key=value` names for aggregates."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from placement.model.errors import Invalid

MAX_KEY_LENGTH = 63
MAX_VALUE_LENGTH = 120

KEY_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_./-]*$"
VALUE_PATTERN = r"^(?!\s)[^,=\u0000-\u001f\u007f-\u009f\ud800-\udfff]+(?<!\s)$"

_KEY = re.compile(KEY_PATTERN)
_VALUE = re.compile(VALUE_PATTERN)


class Label(NamedTuple):
    key: str
    value: str


def check_key(key: str) -> str:
    if len(key) > MAX_KEY_LENGTH or not _KEY.fullmatch(key):
        raise Invalid(
            f"{key[:80]!r} is not a label key: use 1 to {MAX_KEY_LENGTH} ASCII letters, digits and _ . / -, "
            "starting with a letter or digit."
        )
    return key


def check_value(value: str) -> str:
    if len(value) > MAX_VALUE_LENGTH or not _VALUE.fullmatch(value):
        raise Invalid(
            f"{value[:80]!r} is not a label value: use 1 to {MAX_VALUE_LENGTH} characters, "
            "with no comma, equals sign or control character, and no space at either end."
        )
    return value


def is_label(text: str) -> bool:
    """As opposed to an aggregate's UUID."""
    return "=" in text


def parse_label(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise Invalid(f"{text[:80]!r} is not a label: write key=value, such as zone=a.")
    return check_key(key), check_value(value)


def format_label(key: str, value: str) -> str:
    return f"{key}={value}"


def format_labels(labels: Mapping[str, str]) -> str:
    return ",".join(format_label(key, value) for key, value in sorted(labels.items()))
