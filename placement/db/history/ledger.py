"""The ledger of usage: by project and class, every change in what is held, with its time. It outlives the events.

It is written when events are published, so a claim pays nothing for it. Old rows are merged by quarter hours and then
by hours. A merged row's `lateness` keeps the sum exact for any interval that does not cut through the row's own.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.db.tables import events, usage_changes, usage_marks
from placement.model.events import Change

Key = tuple[str, str]
"""A project and a class."""

_HOUR = 3_600_000
_DAY = 24 * _HOUR
_MERGES = {"hours": (_HOUR, 100 * _DAY), "quarters": (_HOUR // 4, 2 * _DAY)}
"""By the kind of the mark that says how far it has come: the width of a merged row, and the age at which it is made."""
_KEPT = 1100 * _DAY
_BEGAN, _GAP = "began", "gap"
_STEP = 2000
"""So many rows make a short transaction."""
_LIMB = 2**20
"""Milliseconds are multiplied in two parts, since a project's unit-milliseconds can pass 64 bits."""

_row = usage_changes.c
_KEY = (_row.project_id, _row.resource_class)
MATTERS = sa.or_(*(events.c.changes.contains(word) for word in ('"allocations"', '"resource_class.updated"')))
"""Holds for every row of events that changes the ledger, and for few others."""


class Marks(NamedTuple):
    began: int | None
    gaps: Sequence[int]
    """The times at which changes that left no events were entered, in order."""
    merged_until: Mapping[str, int]

    def rounded(self, time: int) -> int:
        """Returns the latest time, up to this one, that cuts through no merged row."""
        widths = [width for kind, (width, _) in _MERGES.items() if time < self.merged_until.get(kind, 0)]
        return time - time % max(widths, default=1)


class Entries:
    """The changes of usage that some events make, and the classes that they rename."""

    def __init__(self, events: Iterable[tuple[int, Change]], began: int | None) -> None:
        """Takes events in their order, each with its time. One from before the ledger began counts from then."""
        self.changes: Counter[tuple[str, str, int]] = Counter()
        self.renames: list[tuple[str, str]] = []
        for time, event in events:
            if event.kind == "resource_class.updated" and event.before and event.after:
                self._rename(event.before["name"], event.after["name"])
            elif event.kind.startswith("consumer."):
                for sign, facts in (-1, event.before or {}), (1, event.after or {}):
                    for held in facts.get("allocations", {}).values() if facts.get("project_id") else ():
                        for name, amount in held["resources"].items():
                            self.changes[facts["project_id"], name, max(time, began or 0)] += sign * amount

    def _rename(self, old: str, new: str) -> None:
        self.renames.append((old, new))
        for project, name, time in [key for key in self.changes if key[1] == old]:
            self.changes[project, new, time] += self.changes.pop((project, name, time))


class Sums(NamedTuple):
    held: Counter[Key]
    """What the ledger says is held now."""
    unit_milliseconds: Counter[Key]


def marks(tx: Transaction) -> Marks:
    rows = sorted(tx.rows(sa.select(usage_marks)))
    latest: dict[str, int] = dict(rows)
    return Marks(latest.get(_BEGAN), [time for kind, time in rows if kind == _GAP], latest)


def enter(tx: Transaction, entries: Entries) -> None:
    """Writes the entries of events that are being published."""
    for old, new in entries.renames:
        tx.run(usage_changes.update().where(_row.resource_class == old).values(resource_class=new))
    _insert(tx, [(*key, change, 0) for key, change in entries.changes.items()])


def correct(tx: Transaction, known: Marks, differences: Mapping[Key, int], now: int) -> None:
    """Enters changes that no event told of. The first call begins the ledger, with what is held by then."""
    if known.began is None:
        tx.run(usage_changes.update().where(_row.time < now).values(time=now))
        _mark(tx, _BEGAN, now)
    else:
        now = max(now, known.began, *(time + 1 for time in known.gaps))
        tx.run(usage_marks.insert(), kind=_GAP, time=now)
    _insert(tx, [(*key, now, change, 0) for key, change in differences.items()])


def sums(tx: Transaction, pending: Entries, since: int, until: int, project_id: str | None) -> Sums:
    """Adds up the ledger and the entries that are not in it yet. Both times must be `Marks.rounded`."""
    span = sa.case((_row.time < since, until - since), (_row.time < until, until - _row.time), else_=0)
    lag = sa.case((sa.and_(_row.time >= since, _row.time < until), _row.lateness), else_=0)
    low = span % _LIMB
    terms = _row.amount, _row.amount * ((span - low) // _LIMB), _row.amount * low - lag
    statement = sa.select(*_KEY, *map(sa.func.sum, terms)).group_by(*_KEY)
    found, statement = Sums(Counter(), Counter()), statement.where(_is_of(project_id))
    for project, name, change, high, rest in tx.rows(statement):
        for old, new in pending.renames:
            name = new if name == old else name
        found.held[project, name] += int(change)
        found.unit_milliseconds[project, name] += int(high) * _LIMB + int(rest)
    for (project, name, time), change in pending.changes.items():
        if project_id in (None, project):
            found.held[project, name] += change
            found.unit_milliseconds[project, name] += change * max(0, until - max(time, since))
    return found


def compact(tx: Transaction, known: Marks, now: int) -> bool:
    """Merges some old rows, and folds the oldest into what was held at the start. Says whether there may be more."""
    if known.began is None:
        return False
    has_more = False
    for kind, (width, age) in _MERGES.items():
        start, goal = known.merged_until.get(kind, 0), _floor(now - age, width)
        if goal > max(start, known.began):
            later = sa.select(_row.time).where(_row.time >= start, _row.time < goal).order_by(_row.time)
            cut = tx.rows(later.offset(_STEP).limit(1))
            end = _floor(cut[0][0], width) + width if cut else goal
            offset = _row.time % sa.literal_column(str(width), sa.BigInteger)
            merged = sa.select(*_KEY, _row.time - offset).group_by(*_KEY, _row.time - offset)
            merged = merged.add_columns(sa.func.sum(_row.amount), sa.func.sum(_row.amount * offset + _row.lateness))
            _replace(tx, sa.and_(_row.time >= start, _row.time < end), merged)
            _mark(tx, kind, end)
            has_more |= end < goal
    if not has_more and (began := _floor(now - _KEPT, _DAY)) > known.began:
        opening = sa.select(*_KEY, sa.literal(began, sa.BigInteger), sa.func.sum(_row.amount), sa.literal(0))
        _replace(tx, _row.time < began, opening.group_by(*_KEY))
        tx.run(usage_marks.delete().where(usage_marks.c.kind == _GAP, usage_marks.c.time < began))
        _mark(tx, _BEGAN, began)
    return has_more


def _is_of(project_id: str | None) -> sa.ColumnElement[bool]:
    return sa.true() if project_id is None else _row.project_id == project_id


def _floor(time: int, width: int) -> int:
    return time - time % width


def _replace(tx: Transaction, which: sa.ColumnElement[bool], by: sa.Select[*tuple[Any, ...]]) -> None:
    rows = [(project, name, *map(int, numbers)) for project, name, *numbers in tx.rows(by.where(which))]
    tx.run(usage_changes.delete().where(which))
    _insert(tx, rows)


def _insert(tx: Transaction, rows: Iterable[Sequence[object]]) -> None:
    names = ("project_id", "resource_class", "time", "amount", "lateness")
    tx.run_each(usage_changes.insert().inline(), [dict(zip(names, row, strict=True)) for row in rows if any(row[3:])])


def _mark(tx: Transaction, kind: str, time: int) -> None:
    tx.run(usage_marks.delete().where(usage_marks.c.kind == kind))
    tx.run(usage_marks.insert(), kind=kind, time=time)
