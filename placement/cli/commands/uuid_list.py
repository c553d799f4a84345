"""Reads a list of UUIDs, as `openstack server list -f value -c ID` prints it."""

import os
import time
from typing import NamedTuple

from placement.cli.commands.files import STANDARD_INPUT, read_file
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid

_MAX_BYTES = 64 * 2**20
_HEADINGS = ("id", "uuid")


class UuidList(NamedTuple):
    uuids: list[str]
    age: int
    """Seconds since the file was written."""


def read_uuids(path: str) -> UuidList:
    """Any other line is refused: it may be an error that cut the list short."""
    source, data = read_file(path, _MAX_BYTES)
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Invalid(f"{source}: The file is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None
    uuids = []
    for number, line in enumerate(lines, 1):
        word = next(iter(line.split()), "").strip('"')
        if uuid := canonical_uuid(word):
            uuids.append(uuid)
        elif word and not word.startswith("#") and word.lower() not in _HEADINGS:
            raise Invalid(f"{source}, line {number}: {line[:80]!r} is not a UUID. Print the list with -f value.")
        if len(found := {one for one in map(canonical_uuid, line.split()) if one}) > 1:
            raise Invalid(f"{source}, line {number}: The line has {len(found)} UUIDs. Give each a line of its own.")
    return UuidList(uuids, 0 if path == STANDARD_INPUT else max(0, int(time.time() - os.stat(path).st_mtime)))
