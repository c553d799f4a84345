"""What a person typed to find something, and the order in which people expect names."""

import re

from placement.model.names import canonical_uuid

_UUID_START = re.compile(r"[0-9a-f]{4}[0-9a-f-]{0,32}")
_DIGITS = re.compile(r"([0-9]+)")


class Sought:
    """Any part of a name in any case, or at least four characters from the start of a UUID."""

    def __init__(self, typed: str) -> None:
        self.text = typed.strip()
        self._folded = self.text.casefold()
        self.uuid_start = canonical_uuid(self.text) or (self._folded if _UUID_START.fullmatch(self._folded) else None)

    def is_in(self, name: str) -> bool:
        return self._folded in name.casefold()

    def starts(self, uuid: str) -> bool:
        return self.uuid_start is not None and uuid.startswith(self.uuid_start)

    def is_all_of(self, name: str | None, uuid: str | None) -> bool:
        return self._folded == (name or "").casefold() or (uuid is not None and self.uuid_start == uuid)


def name_order(name: str) -> list[str | int]:
    """Ignores case, and puts g2 before g10."""
    return [int(part) if at % 2 else part for at, part in enumerate(_DIGITS.split(name.casefold()))]
