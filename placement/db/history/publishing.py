"""Gives committed events their positions, and drops old ones. Writers take no part in it, and never wait for it.

Positions are given by one transaction at a time and only rise, so whoever has read up to one has missed nothing.
"""

import itertools
from collections.abc import Sequence

import sqlalchemy as sa

from placement.db.core import clock, locks
from placement.db.core.clock import NOW
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Row, Transaction, upsert
from placement.db.history import ledger, rows
from placement.db.tables import event_horizon, event_keys, events

_STEP = 1000
"""So many events make a short transaction."""

_IN_ORDER = sa.select(events.c.size).order_by(events.c.position, events.c.id)
_IS_PENDING, _IS_PUBLISHED = events.c.position.is_(None), events.c.position.is_not(None)
_PENDING = _IN_ORDER.add_columns(events.c.id).where(_IS_PENDING).limit(_STEP)
_OLDEST = _IN_ORDER.add_columns(events.c.id, events.c.position, NOW - events.c.time).where(_IS_PUBLISHED)
_DROPPED = sa.select(sa.func.coalesce(sa.func.max(event_horizon.c.position), -1)).scalar_subquery()
_LATEST = sa.select(sa.func.max(events.c.position)).scalar_subquery()
_SPAN = Prepared(sa.select(_DROPPED, sa.func.coalesce(_LATEST, _DROPPED)))
_LISTED = events.c.id.in_(KEYS)
_TEXTS = sa.select(events.c.id, events.c.time, events.c.changes).order_by(events.c.id)


def span(tx: Transaction) -> tuple[int, int]:
    """The last position that was dropped and the last that was given. Each is -1 if there is none."""
    [(dropped, latest)] = tx.rows(_SPAN)
    return dropped, latest


def is_due(tx: Transaction, keep_seconds: int) -> bool:
    return bool(tx.rows(_PENDING.limit(1))) or _has_old(tx, keep_seconds)


def step(tx: Transaction, keep_seconds: int) -> bool:
    """Says whether there may be more to do."""
    lock(tx)
    marks = ledger.marks(tx)
    return (_publish(tx, marks) or ledger.compact(tx, marks, clock.now(tx))) | _drop_old(tx, keep_seconds)


def lock(tx: Transaction) -> None:
    """Takes the lock that guards the positions and the ledger."""
    locks.lock_name(tx, "events")


def pending_entries(tx: Transaction, marks: ledger.Marks) -> ledger.Entries:
    """Returns what the events that have no position yet will add to the ledger."""
    texts = tx.rows(_TEXTS.where(_IS_PENDING, ledger.MATTERS))
    return ledger.Entries(((time, one) for _, time, text in texts for one in rows.decoded(text)), marks.began)


def _publish(tx: Transaction, marks: ledger.Marks) -> bool:
    waiting, is_cut = _one_step_of(tx.rows(_PENDING))
    if ids := [number for _, number in waiting]:
        # Positions keep up with the clock, so that they also rise across a restore, and narrow a search by time.
        offset = max(span(tx)[1] + 1, 1000 * clock.now(tx)) - ids[0]
        texts = tx.rows_in(_TEXTS.where(_LISTED), ids)
        found = [(at, time, one) for at, time, text in texts for one in rows.decoded(text)]
        keys = {(key, at + offset) for at, _, one in found for key in rows.keys_of(one)}
        ledger.enter(tx, ledger.Entries(((time, one) for _, time, one in found), marks.began))
        tx.run_in(events.update().where(_LISTED).values(position=events.c.id + sa.literal(offset, sa.BigInteger)), ids)
        tx.run_each(event_keys.insert(), [{"digest": key, "position": position} for key, position in sorted(keys)])
    return is_cut


def _has_old(tx: Transaction, keep_seconds: int) -> bool:
    return any(age > 1000 * keep_seconds for *_, age in tx.rows(_OLDEST.limit(1)))


def _drop_old(tx: Transaction, keep_seconds: int) -> bool:
    if not _has_old(tx, keep_seconds):
        return False
    oldest = tx.rows(_OLDEST.limit(_STEP))
    old, is_cut = _one_step_of(list(itertools.takewhile(lambda row: row[-1] > 1000 * keep_seconds, oldest)))
    last = old[-1][2]
    tx.run_in(events.delete().where(_LISTED), [row[1] for row in old])
    tx.run(event_keys.delete().where(event_keys.c.position <= last))
    tx.run(upsert(tx.dialect, event_horizon, ("id",), ("position",)), id=1, position=last)
    return is_cut


def _one_step_of(found: Sequence[Row]) -> tuple[Sequence[Row], bool]:
    """Each row starts with its number of events."""
    totals = itertools.accumulate(row[0] for row in found)
    count = next((count for count, total in enumerate(totals, 1) if total >= _STEP), None)
    return found[:count], count is not None
