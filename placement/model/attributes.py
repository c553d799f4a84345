"""Attributes: text on a provider that no query reads, and that a claim hands to whoever starts the work."""

import re
from collections.abc import Mapping

from placement.model import schema
from placement.model.errors import Invalid
from placement.model.names import UUID_PATTERN, check_text

Attributes = Mapping[str, str]

KEY_PATTERN = "^[a-z][a-z0-9_]{0,62}$"
"""A key can be part of the name of an environment variable."""
MAX_COUNT = 32
MAX_LENGTH = 4096
"""Of one provider's keys and values together. The cpuset of a large cell can take a quarter of that."""
SCHEMA = schema.keyed(KEY_PATTERN, schema.TEXT)
BY_PROVIDER = schema.keyed(UUID_PATTERN, SCHEMA)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def check_key(key: str) -> str:
    if not re.fullmatch(KEY_PATTERN, key):
        hint = " Inside {...}, put a value that has a comma in quotes." if key[:1].isdigit() else ""
        raise Invalid(
            f"The key {key[:80]!r} must be 1 to 63 of the small letters a to z, digits and _, "
            f"and start with a letter.{hint}"
        )
    return key


def check_value(value: str) -> str:
    if _CONTROL.search(check_text(value)):
        raise Invalid(f"An attribute is one line of text, with no control character: {value[:80]!a}")
    return value


def length_of(attributes: Attributes) -> int:
    return sum(len(key) + len(value) for key, value in attributes.items())


def excess_of(attributes: Attributes) -> str | None:
    """Returns what is too large about one provider's attributes, if anything."""
    if len(attributes) > MAX_COUNT:
        return f"more than {MAX_COUNT} attributes"
    return f"attributes of more than {MAX_LENGTH:,} characters" if length_of(attributes) > MAX_LENGTH else None
