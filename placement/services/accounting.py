"""Answers what projects have held over time, and keeps the ledger true to the allocations."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.history import ledger, publishing
from placement.db.store import quotas


class UsageHistory(NamedTuple):
    since: int
    until: int
    """The interval that was summed. All times are in milliseconds since 1970."""
    began: int
    gaps: Sequence[int]
    unit_milliseconds: Mapping[ledger.Key, int]


class _Reading(NamedTuple):
    history: UsageHistory
    marks: ledger.Marks
    now: int
    differences: Mapping[ledger.Key, int]
    """What is held beyond what the ledger says. A write that leaves events changes both alike."""


def usage_history(database: Database, since: int | None, until: int | None, project_id: str | None) -> UsageHistory:
    """Returns the usage of one project or of all. What has changed without events is first entered, as of now."""
    reading = database.read(_read, since, until, project_id)
    if reading.marks.began is None or reading.differences:
        database.write(_correct, reading)
        reading = database.read(_read, since, until, project_id)
    return reading.history


def reconcile(database: Database) -> None:
    """Begins the ledger, or enters what another service or a restore has changed."""
    reading = database.read(_read, None, None, None)
    if reading.marks.began is None or reading.differences:
        database.write(_correct, reading)


def _read(tx: Transaction, since: int | None, until: int | None, project_id: str | None) -> _Reading:
    marks, now = ledger.marks(tx), clock.now(tx)
    began, project_id = (now, None) if marks.began is None else (marks.began, project_id)
    start, end = (marks.rounded(max(began, min(time, now))) for time in (since or 0, now if until is None else until))
    sums = ledger.sums(tx, publishing.pending_entries(tx, marks), start, end, project_id)
    differences = quotas.held_by_project(tx, project_id)
    differences.subtract(sums.held)
    gaps = [time for time in marks.gaps if time >= start]
    history = UsageHistory(max(start, began), max(end, began), began, gaps, +sums.unit_milliseconds)
    return _Reading(history, marks, now, {key: amount for key, amount in differences.items() if amount})


def _correct(tx: Transaction, reading: _Reading) -> None:
    """Enters the differences, unless another process has entered some since they were read."""
    publishing.lock(tx)
    marks = ledger.marks(tx)
    if (marks.began, marks.gaps) == (reading.marks.began, reading.marks.gaps):
        ledger.correct(tx, marks, reading.differences, reading.now)
