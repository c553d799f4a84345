"""The requests of the latest claims, in a ring of slots that each worker goes round from a place of its own."""

import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction, upsert
from placement.db.tables import recent_requests

SLOTS = 1024
MAX_LENGTH = 2000

_COUNTS = Prepared(sa.select(recent_requests.c.request, sa.func.count()).group_by(recent_requests.c.request))


def record(tx: Transaction, turn: int, request: str) -> None:
    if len(request) <= MAX_LENGTH:
        overwrite = upsert(tx.dialect, recent_requests, ("slot",), ("request",))
        tx.run_each(overwrite, [{"slot": turn % SLOTS, "request": request}])


def counts(tx: Transaction) -> dict[str, int]:
    return dict(tx.rows(_COUNTS))
