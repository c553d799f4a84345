"""SQLite: one file, and one write at a time."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from placement.db.core.backend import Backend
from placement.model.errors import Invalid, Unavailable

_BUSY_SECONDS = 10
_CACHE_KIB = 512
"""Each connection's cache of pages. Another connection's write empties it, and the system caches the file anyway."""
_WAL_BYTES = 8 * 2**20
"""A write-ahead log that has grown past this is cut back to it. SQLite would keep its largest size."""


class Sqlite(Backend):
    dialect = "sqlite"
    drivers = ("pysqlite",)
    _opened: tuple[str, os.stat_result] | None = None
    """The file of the first connection."""

    def _configured(self, url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
        if url.database in (None, "", ":memory:"):
            raise Invalid("An SQLite database must be a file, such as sqlite:///placement.db.")
        return url, {"connect_args": {"isolation_level": None, "timeout": _BUSY_SECONDS}}

    def _prepare(self, connection: Any, record: sa.pool.ConnectionPoolEntry) -> None:
        self._require_same_file()
        connection.execute("PRAGMA journal_mode = WAL")
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        self._opened = path, os.stat(path)
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        connection.execute(f"PRAGMA synchronous = {'FULL' if self.synchronous else 'OFF'}")

    def opening(self, connection: sa.Connection) -> Sequence[str]:
        self._require_same_file()
        return ["BEGIN IMMEDIATE" if self.writes else "BEGIN"]

    def _require_same_file(self) -> None:
        """An open connection would go on with a file that has lost its name, and every write to that would be lost."""
        with contextlib.suppress(FileNotFoundError):
            if self._opened is None or os.path.samestat(self._opened[1], os.stat(self._opened[0])):
                return
        raise Unavailable("The database's file was deleted or replaced while it was in use. Restart the service.")

    def allow_pause(self, connection: sa.Connection, seconds: int) -> None:
        """Its locks end with their process, so no transaction is ever an orphan."""

    def misconfigurations(self, connection: sa.Connection) -> Iterator[str]:
        return iter(())
