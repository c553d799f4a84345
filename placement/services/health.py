"""Is the database usable, and how full is the fleet?"""

from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import health
from placement.db.store.catalog import CLASSES


class ClassTotal(NamedTuple):
    resource_class: str
    capacity: float
    used: float


class Gauges(NamedTuple):
    totals: list[ClassTotal]
    cordoned_hosts: int


def check(tx: Transaction) -> None:
    health.touch_every_table(tx)


def gauges(tx: Transaction) -> Gauges:
    return Gauges(_class_totals(tx), health.cordoned_hosts(tx))


def _class_totals(tx: Transaction) -> list[ClassTotal]:
    """Standard classes first, then custom ones, oldest first."""
    totals = health.totals_by_class(tx)
    names = CLASSES.names(tx, totals)
    return [ClassTotal(names[class_id], *sums) for class_id, sums in totals.items() if class_id in names]
