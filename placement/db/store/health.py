"""What monitoring reads."""

import sqlalchemy as sa

from placement.db.core.transaction import Transaction
from placement.db.tables import cordons, metadata, stocks

# SQLite's sum of integers overflows, and that of fractions does not.
_ONE: sa.ColumnElement[float] = sa.literal_column("1.0", sa.Float)
_TOTALS = (
    sa.select(stocks.c.class_id, sa.func.sum(stocks.c.capacity * _ONE), sa.func.sum(stocks.c.used * _ONE))
    .group_by(stocks.c.class_id)
    .order_by(stocks.c.class_id)
)


def touch_every_table(tx: Transaction) -> None:
    """Fails unless every table and column that statements use is there. It reads no row."""
    for table in metadata.tables.values():
        tx.rows(table.select().where(sa.false()))


def misconfigurations(tx: Transaction) -> list[str]:
    return list(tx.backend.misconfigurations(tx.connection))


def cordoned_hosts(tx: Transaction) -> int:
    return int(tx.rows(sa.select(sa.func.count()).select_from(cordons))[0][0])


def totals_by_class(tx: Transaction) -> dict[int, tuple[float, float]]:
    """Capacity and usage, in the order of class ids."""
    return {class_id: (float(capacity), float(used)) for class_id, capacity, used in tx.rows(_TOTALS)}
