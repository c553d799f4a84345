"""Reads lists of UUIDs, as `openstack server list -f value` prints them."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from placement.cli.commands.files import STANDARD_INPUT, read_file
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid

_MAX_BYTES = 64 * 2**20
_HEADINGS = ("id", "uuid")
_STAMP = "# listed at "
_STATUS = re.compile("[A-Z_]+")


class UuidList(NamedTuple):
    uuids: frozenset[str]
    listed_at: datetime | None
    """The earliest time in a line `# listed at TIME`."""
    written_at: datetime | None
    """When the file was written. A pipe has no such time."""


def read_uuids(path: str) -> UuidList:
    """Returns the UUID that starts each line, and what is known of the list's time."""
    lines = _lines(path)
    stamps = [_stamp(where, line) for where, line in lines if line.startswith(_STAMP)]
    return UuidList(frozenset(uuid for _, uuid, _ in _rows(lines)), min(stamps, default=None), _written_at(path))


def read_statuses(path: str) -> dict[str, str]:
    """Returns the status of each server, from lines that have a UUID and a status."""
    statuses: dict[str, str] = {}
    for where, uuid, rest in _rows(_lines(path)):
        if len(rest) != 1 or not _STATUS.fullmatch(rest[0]):
            raise Invalid(
                f"{where}: The line must have a UUID and a status, since a soft-deleted server can still be restored. "
                "Print the list with -f value -c ID -c Status."
            )
        if statuses.get(uuid, "DELETED") == "DELETED":  # of two lines for one server, the safer counts
            statuses[uuid] = rest[0]
    return statuses


def _lines(path: str) -> list[tuple[str, str]]:
    """Returns each line after the words that name its place in a message."""
    source, data = read_file(path, _MAX_BYTES)
    try:
        lines = data.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise Invalid(f"{source}: The file is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None
    return [(f"{source}, line {number}", line) for number, line in enumerate(lines, 1)]


def _rows(lines: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str, list[str]]]:
    """Yields each line's place, UUID and other words. Other text is refused: it may be an error that cut the list."""
    for where, line in lines:
        words = [word.strip('"') for word in line.partition("#")[0].split()]
        if len(found := {uuid for uuid in map(canonical_uuid, words) if uuid}) > 1:
            raise Invalid(f"{where}: The line has {len(found)} UUIDs. Give each a line of its own.")
        if not words or (not found and words[0].lower() in _HEADINGS):
            continue
        if not (uuid := canonical_uuid(words[0])):
            raise Invalid(f"{where}: {line[:80]!r} is not a UUID. Print the list with -f value -c ID.")
        yield where, uuid, words[1:]


def _stamp(where: str, line: str) -> datetime:
    try:
        time = datetime.fromisoformat(line.removeprefix(_STAMP).strip())
    except ValueError:
        time = None
    if not time or not time.tzinfo:
        raise Invalid(f"{where}: {line[:80]!r} has no time with a zone, such as 2026-05-01T22:00:00Z.")
    return time


def _written_at(path: str) -> datetime | None:
    status = os.stat(sys.stdin.fileno() if path == STANDARD_INPUT else path)  # standard input may be a file too
    return datetime.fromtimestamp(status.st_mtime, UTC) if stat.S_ISREG(status.st_mode) else None
