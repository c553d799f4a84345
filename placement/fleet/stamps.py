"""The `exported` stamp, which records what each field of a provider was when it was exported."""

import hashlib
import json
import re
from typing import Any

from placement.model.provider_spec import ProviderSpec

FIELDS = ("parent", "labels", "aggregates", "traits", "inventories", "attributes")
_DIGITS = 6
FORM = re.compile(f"(?:[0-9a-f]{{{_DIGITS}}}){{{len(FIELDS)},{1 + len(FIELDS)}}}")


def stamp_of(spec: ProviderSpec) -> str:
    """Returns a digest of the UUID, followed by a digest of each field. No attributes have no digest."""
    return "".join(_part(field, getattr(spec, field)) for field in ("uuid", *FIELDS))


def is_stamped(spec: ProviderSpec) -> bool:
    """Says whether the entry has its own stamp. An entry that was copied to describe another provider has not."""
    return spec.exported is not None and spec.exported.startswith(_digest(spec.uuid))


def is_as_exported(stamp: str, field: str, value: Any) -> bool:
    """Says whether the field had this value when the stamp was made."""
    start = _DIGITS * (1 + FIELDS.index(field))
    return stamp[start : start + _DIGITS] == _part(field, value)


def _part(field: str, value: Any) -> str:
    return "" if field == "attributes" and not value else _digest(value)


def _digest(value: Any) -> str:
    text = json.dumps(sorted(value) if isinstance(value, frozenset) else value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]
