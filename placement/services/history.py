"""Lists events, and keeps them in order without a process of their own."""

import contextlib
import threading
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.history import publishing, reading, rows
from placement.db.store import providers
from placement.model.errors import NoSchema, PlacementError
from placement.model.events import Change, Event

_WRITES_BETWEEN_STEPS = 256
_START = 0
"""The cursor of a history that has no events yet."""
MAX_EXAMINED = 50_000
"""The most events examined for one page. A page ends early when its filters pass over so many."""


class CursorExpired(PlacementError):
    status = 410
    code = "placement.events.cursor_expired"


class Selection(NamedTuple):
    limit: int
    after: int | None = None
    before: int | None = None
    since: int | None = None
    latest: bool = False
    """Whether to list the last `limit` events rather than the first."""
    in_tree: str | None = None
    consumer_uuid: str | None = None
    project_id: str | None = None
    kinds: Set[str] | None = None
    seen: Callable[[Change], Change | None] = lambda change: change
    """Gives a change as the caller sees it. The filters apply to that, so that they cannot find what is hidden."""


class EventPage(NamedTuple):
    events: Sequence[Event]
    next: int
    more: bool
    earlier: int | None = None
    """The cursor before which nothing was examined, if a page of the latest events ended early."""


class Upkeep:
    """Publishes and drops events now and then, before a write.

    Without it, a history that nobody reads would grow for ever.
    """

    def __init__(self, database: Database, keep_seconds: int) -> None:
        self._database, self._keep_seconds = database, keep_seconds
        self._writes_left, self._busy = _WRITES_BETWEEN_STEPS, threading.Lock()

    def __call__(self) -> None:
        self._writes_left -= 1
        if self._writes_left <= 0 and self._busy.acquire(blocking=False):
            self._writes_left = _WRITES_BETWEEN_STEPS
            try:
                with contextlib.suppress(NoSchema):
                    if self._database.write(publishing.step, self._keep_seconds):
                        self._writes_left = 0
            finally:
                self._busy.release()


def page(database: Database, selection: Selection, keep_seconds: int) -> EventPage:
    """Returns a page of events. It covers every write that was committed before the call."""
    is_due = database.read(publishing.is_due, keep_seconds)
    while is_due:
        is_due = database.write(publishing.step, keep_seconds)
    return database.read(_page, selection)


def _page(tx: Transaction, selection: Selection) -> EventPage:
    dropped, latest = map(rows.last_cursor, publishing.span(tx))
    after = dropped if selection.after is None else selection.after
    if after not in (dropped, max(dropped, _START)) and not reading.exists(tx, after):
        cause = (
            "The events after the cursor were deleted because they were too old"
            if after < dropped
            else "The database may have been restored"
        )
        raise CursorExpired(f"The cursor is not in the history. {cause}. Get a new cursor with latest=true.")
    if selection.in_tree and (member := providers.by_uuid(tx, [selection.in_tree]).get(selection.in_tree)):
        selection = selection._replace(in_tree=member.root_uuid)
    found: list[Event] = []
    end = max(latest, _START)
    before = end + 1 if selection.before is None else selection.before
    walked = reading.walk(tx, after, before, selection.since, _key(selection), selection.latest)
    for examined, event in enumerate(walked):
        if (is_full := len(found) == selection.limit) or examined == MAX_EXAMINED:
            if selection.latest:
                return EventPage(found[::-1], end, False, None if is_full else after)
            return EventPage(found, after, True)
        after = event.cursor
        if event.time >= (selection.since or 0) and (change := _shown(event.change, selection)):
            found.append(event._replace(change=change))
    return EventPage(found[::-1] if selection.latest else found, end, False)


def _key(selection: Selection) -> int | None:
    """Returns the index key of the filter that fewest events are likely to pass, or None."""
    given = {"consumer": selection.consumer_uuid, "tree": selection.in_tree, "project": selection.project_id}
    return next((rows.key(kind, value) for kind, value in given.items() if value is not None), None)


def _shown(change: Change, selection: Selection) -> Change | None:
    seen = selection.seen(change)
    is_selected = seen and (
        selection.consumer_uuid in (None, seen.subject)
        and selection.in_tree in (None, *seen.trees)
        and selection.project_id in (None, *seen.projects)
        and (selection.kinds is None or seen.kind in selection.kinds)
    )
    return seen if is_selected else None
