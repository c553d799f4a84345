"""Reads a list of UUIDs, as `openstack server list -f value -c ID` prints it."""

import os
import stat
import sys
import time
from typing import NamedTuple

from placement.cli.commands.files import STANDARD_INPUT, read_file
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid

_MAX_BYTES = 64 * 2**20
_HEADINGS = ("id", "uuid")


class UuidList(NamedTuple):
    uuids: frozenset[str]
    age: int
    """Seconds since the file was written."""


def read_uuids(path: str) -> UuidList:
    """Any other line is refused: it may be an error that cut the list short."""
    source, data = read_file(path, _MAX_BYTES)
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Invalid(f"{source}: The file is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None
    uuids = set()
    for number, line in enumerate(lines, 1):
        words = [word.strip('"') for word in line.partition("#")[0].split()]
        if len(found := {uuid for uuid in map(canonical_uuid, words) if uuid}) > 1:
            raise Invalid(f"{source}, line {number}: The line has {len(found)} UUIDs. Give each a line of its own.")
        is_heading = not found and any(word.lower() in _HEADINGS for word in words[:1])
        if words and not canonical_uuid(words[0]) and not is_heading:
            raise Invalid(f"{source}, line {number}: {line[:80]!r} is not a UUID. Print the list with -f value -c ID.")
        uuids |= found
    return UuidList(frozenset(uuids), _age(path))


def _age(path: str) -> int:
    """Standard input may be a file too. What comes through a pipe is taken to be new."""
    status = os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path)
    return max(0, int(time.time() - status.st_mtime)) if stat.S_ISREG(status.st_mode) else 0
