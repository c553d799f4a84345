"""Checks that the database is usable."""

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.store import health


def check(tx: Transaction) -> None:
    health.touch_every_table(tx)


def ping(tx: Transaction) -> None:
    clock.now(tx)
