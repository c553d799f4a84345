"""What UUIDs, resource classes, traits and stored text may look like."""

import re
import uuid

import os_resource_classes
import os_traits

from placement.model.errors import Invalid

STANDARD_CLASSES: tuple[str, ...] = tuple(os_resource_classes.STANDARDS)
STANDARD_TRAITS: frozenset[str] = frozenset(os_traits.get_traits())
SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"

NAME_PATTERN = "^[A-Z0-9_]+$"
CUSTOM_NAME_PATTERN = "^CUSTOM_[A-Z0-9_]+$"
MIGRATION_TYPE = "MIGRATION"
UNTYPED = "unknown"
"""What the API calls the type of a consumer that has none."""
CONSUMER_TYPE_FILTER_PATTERN = f"^([A-Z0-9_]+|{UNTYPED})$"
MAX_NAME_LENGTH = 255
MAX_PROVIDER_NAME_LENGTH = 200
UUID_PATTERN = r"^(urn:uuid:)?\{?[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}\}?$"

_UUID = re.compile(UUID_PATTERN)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def is_custom(name: str) -> bool:
    return name.startswith("CUSTOM_")


def canonical_uuid(text: str) -> str | None:
    """The lower-case, dashed spelling of a UUID, or None when `text` is not one."""
    return str(uuid.UUID(text)) if _UUID.fullmatch(text) else None


def check_text(text: str) -> str:
    """Refuses the characters that some database cannot store exactly."""
    if found := _UNSTORABLE.search(text):
        cause = "a NUL character" if found[0] == "\0" else "a lone surrogate"
        raise Invalid(f"Text may not contain {cause}: {text[:80]!a}")
    return text
