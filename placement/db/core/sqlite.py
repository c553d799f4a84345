"""SQLite: one file, and one write at a time."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from placement.db.core.backend import Backend
from placement.db.core.prepared import run_on_driver
from placement.model.errors import Invalid

_BUSY_SECONDS = 10
_WAL_BYTES = 8 * 2**20
"""A write-ahead log that has grown past this is cut back to it. SQLite would keep its largest size."""


class Sqlite(Backend):
    dialect = "sqlite"
    drivers = ("pysqlite",)

    def _configured(self, url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
        if url.database in (None, "", ":memory:"):
            raise Invalid("An SQLite database must be a file, such as sqlite:///placement.db.")
        return url, {"connect_args": {"isolation_level": None, "timeout": _BUSY_SECONDS}}

    def _prepare(self, connection: Any, record: sa.pool.ConnectionPoolEntry) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        connection.execute(f"PRAGMA synchronous = {'FULL' if self.synchronous else 'OFF'}")

    def begin(self, connection: sa.Connection) -> None:
        run_on_driver(connection, "BEGIN IMMEDIATE" if self.writes else "BEGIN")

    def allow_pause(self, connection: sa.Connection, seconds: int) -> None:
        """Its locks end with their process, so no transaction is ever an orphan."""

    def misconfigurations(self, connection: sa.Connection) -> Iterator[str]:
        return iter(())
