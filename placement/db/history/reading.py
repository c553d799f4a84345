"""Walks through the published events."""

from collections.abc import Iterator

import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.db.history import rows
from placement.db.tables import event_keys, events
from placement.model.events import Actor, Event

_ROWS_AT_A_TIME = 50
_EVENTS = sa.select(events.c.position, events.c.time, events.c.user_id, events.c.request_id, events.c.changes)


def exists(tx: Transaction, cursor: int) -> bool:
    return bool(tx.rows(sa.select(events.c.id).where(events.c.position == cursor // rows.PER_ROW)))


def walk(
    tx: Transaction, after: int, before: int, since: int | None, key: int | None, newest_first: bool
) -> Iterator[Event]:
    """Yields every event between two cursors that is as late as `since` and has this key, and perhaps some others."""
    statement, position = _EVENTS, events.c.position
    if key is not None:
        position = event_keys.c.position
        statement = statement.where(event_keys.c.digest == key, position == events.c.position)
    first = max((after + 1) // rows.PER_ROW, 1000 * (since or 0))
    statement = statement.where(position.between(first, before // rows.PER_ROW))
    statement = statement.order_by(position.desc() if newest_first else position)
    rest = statement = statement.limit(_ROWS_AT_A_TIME)
    while found := tx.rows(rest):
        for at, time, user_id, request_id, text in found:
            changes, actor = rows.decoded(text), Actor(user_id, request_id)
            numbered = list(enumerate(changes, rows.last_cursor(at) + 1 - len(changes)))
            for cursor, change in reversed(numbered) if newest_first else numbered:
                if after < cursor < before:
                    yield Event(cursor, time, actor, change)
        if len(found) < _ROWS_AT_A_TIME:
            return
        rest = statement.where(position < at if newest_first else position > at)
