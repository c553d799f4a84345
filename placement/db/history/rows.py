"""How events are kept in a row, and the keys that find them."""

from collections.abc import Iterator, Sequence

import orjson

from placement.db.core.locks import digest
from placement.model.events import Change

PER_ROW = 100
"""A cursor is a row's position times this, plus a place in the row. The last event has the last place."""
_ROW_BYTES = 2**18
"""A row ends with the event that passes this, far below what MySQL takes in one packet."""


def last_cursor(position: int) -> int:
    return position * PER_ROW + PER_ROW - 1


def encoded(changes: Sequence[Change]) -> Iterator[tuple[int, str]]:
    """Each row's number of events, and its text."""
    row: list[bytes] = []
    size = 0
    for number, change in enumerate(changes, 1):
        row.append(orjson.dumps(change._asdict()))
        size += len(row[-1])
        if len(row) == PER_ROW or size > _ROW_BYTES or number == len(changes):
            yield len(row), f"[{b','.join(row).decode()}]"
            row, size = [], 0


def decoded(text: str) -> list[Change]:
    return [Change(**fields) for fields in orjson.loads(text)]


def key(kind: str, value: str) -> int:
    """`kind` is "consumer", "tree" or "project"."""
    return digest(kind, value)


def keys_of(change: Change) -> list[int]:
    own = [key("consumer", change.subject)] if change.kind.startswith("consumer.") else []
    return own + [key("tree", uuid) for uuid in change.trees] + [key("project", one) for one in change.projects]
