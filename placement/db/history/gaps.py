"""Marks the place in the history at which writes that left no events were noticed."""

import sqlalchemy as sa

from placement.db.core import locks
from placement.db.core.journal import State
from placement.db.core.transaction import Transaction
from placement.db.history import publishing, rows
from placement.db.tables import events

_LAST = sa.select(events.c.changes).order_by(events.c.id.desc()).limit(1)


def mark(tx: Transaction) -> None:
    """Records `history.interrupted`, unless that is the last event already or no event was ever recorded."""
    locks.lock_name(tx, "history gap")
    if last := tx.rows(_LAST):
        is_needed = rows.decoded(last[0][0])[-1].kind != "history.interrupted"
    else:
        is_needed = publishing.span(tx)[0] >= 0
    if is_needed:
        tx.journal.note("history", "history", None, State({}), "interrupted")
