"""Tells apart what the three databases' errors mean for a transaction."""

import enum

import sqlalchemy as sa


class Failure(enum.Enum):
    CONTENTION = enum.auto()
    DUPLICATE = enum.auto()
    BAD_TEXT = enum.auto()
    NO_SCHEMA = enum.auto()
    DOWN = enum.auto()
    DISK_FULL = enum.auto()
    STATEMENT_BINLOG = enum.auto()


_BY_CODE: dict[object, Failure] = {
    # MySQL: row changed since read, lock wait, deadlock or Galera certification, table changed.
    **dict.fromkeys([1020, 1205, 1213, 1412], Failure.CONTENTION),
    # MySQL: interrupted by Galera; another migration made, or is changing, the table, column or index.
    **dict.fromkeys([1317, 1050, 1060, 1061, 1684], Failure.CONTENTION),
    # MySQL: a character that the column's character set lacks, stored or compared.
    **dict.fromkeys([1267, 1270, 1271, 1366, 3988], Failure.BAD_TEXT),
    # MySQL: no such column, key column, thing to drop, or table.
    **dict.fromkeys([1054, 1072, 1091, 1146], Failure.NO_SCHEMA),
    # PostgreSQL: serialization failure, deadlock, lock timeout.
    **dict.fromkeys(["40001", "40P01", "55P03"], Failure.CONTENTION),
    **dict.fromkeys(["22021", "22P05"], Failure.BAD_TEXT),
    **dict.fromkeys(["42703", "42P01"], Failure.NO_SCHEMA),
    **dict.fromkeys([1021, 1114, "53100"], Failure.DISK_FULL),
    1665: Failure.STATEMENT_BINLOG,
    "25P03": Failure.DOWN,  # ended for being idle
    "25006": Failure.DOWN,  # a read-only standby
}


def classify(error: sa.exc.DBAPIError) -> Failure | None:
    """None for an error that only a bug explains."""
    cause = error.orig
    code = getattr(cause, "pgcode", None) or getattr(cause, "sqlstate", None)
    for known in code, next(iter(cause.args if cause else ()), None):
        if known in _BY_CODE:
            return _BY_CODE[known]
    if sqlite_name := getattr(cause, "sqlite_errorname", ""):
        if sqlite_name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            return Failure.CONTENTION
        if sqlite_name == "SQLITE_FULL":
            return Failure.DISK_FULL
        if str(cause).startswith(("no such table", "no such column")):
            return Failure.NO_SCHEMA
    if isinstance(error, sa.exc.IntegrityError):
        return Failure.DUPLICATE
    if error.connection_invalidated or isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError):
        return Failure.DOWN
    return None
