"""PostgreSQL through psycopg 2 or 3, directly or behind a pooler such as PgBouncer."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from placement.db.core.backend import CONNECT_SECONDS, Backend
from placement.db.core.prepared import PREPARED
from placement.db.core.watchdog import Watchdog

_IDLE_LIMIT = "idle_in_transaction_session_timeout"
_NOTICE_A_LOST_SERVER = {"keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "10000"}


class Postgresql(Backend):
    dialect = "postgresql"
    drivers = ("psycopg2", "psycopg")
    joins_statements = True

    def _configured(self, url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
        query = {"connect_timeout": str(CONNECT_SECONDS), **_NOTICE_A_LOST_SERVER, **url.query}
        url = url.set(query={**query, "client_encoding": "utf8"})
        # The drivers would spend a round trip on BEGIN and another on COMMIT, so a transaction sends both itself.
        options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "use_native_hstore": False}
        watchdog, driver = Watchdog(self.timeouts.answer), importlib.import_module(url.get_driver_name())
        if driver.__name__ == "psycopg2":
            connection, cursor = _watched(watchdog, driver.extensions.connection, driver.extensions.cursor)
            arguments = {"connection_factory": connection, "cursor_factory": cursor}
            return url, options | {"connect_args": arguments, "executemany_mode": "values_plus_batch"}
        # Its ClientCursor sends the same text as psycopg2, and so gets the same plans.
        connection, cursor = _watched(watchdog, driver.Connection, driver.ClientCursor)
        dialect: Any = url.get_dialect()
        _, address = dialect(dbapi=driver).create_connect_args(url)
        return url, options | {"creator": lambda: connection.connect(**address, cursor_factory=cursor)}

    def _prepare(self, connection: Any, record: sa.pool.ConnectionPoolEntry) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_backend_pid()")
            # A pooler makes up the process id that it greets a client with. It lends a session for one transaction,
            # so what is set or prepared in that would be lost to us and left to others.
            if cursor.fetchone()[0] == connection.info.backend_pid:
                cursor.execute(self._settings("SESSION"))
                record.info[PREPARED] = set()

    def opening(self, connection: sa.Connection) -> Sequence[str]:
        begin = f"BEGIN ISOLATION LEVEL {self._isolation}"
        return [begin] if PREPARED in connection.info else [begin, self._settings("LOCAL")]

    def _settings(self, scope: str) -> str:
        settings = {
            # Compiling a statement takes longer than running any of ours, and so does planning a prepared one anew.
            "jit": "off",
            "plan_cache_mode": "force_generic_plan",
            # A plan that was made while a table was nearly empty would go on reading all of that table as it grows.
            "enable_seqscan": "off" if self.writes else "on",
            "lock_timeout": self.timeouts.lock * 1000,
            # The second ends a transaction whose client fell silent while rows were sent to it.
            **dict.fromkeys([_IDLE_LIMIT, "tcp_user_timeout"], self.timeouts.idle * 1000),
        }
        return "; ".join(f"SET {scope} {name} = {value}" for name, value in settings.items())

    def allow_pause(self, connection: sa.Connection, seconds: int) -> None:
        connection.exec_driver_sql(f"SET LOCAL {_IDLE_LIMIT} = {seconds * 1000}")

    def misconfigurations(self, connection: sa.Connection) -> Iterator[str]:
        return iter(())


def _watched(watchdog: Watchdog, connection_class: type, cursor_class: type) -> tuple[Any, Any]:
    """Subclasses that give up on a silent server, for which libpq has no timeout."""

    def subclass(base: type, names: list[str], connection_of: Callable[[Any], Any]) -> type:
        def watched(method: Callable[..., Any]) -> Callable[..., Any]:
            return lambda self, *args, **kwargs: watchdog.call(connection_of(self), method, self, *args, **kwargs)

        return type(base.__name__, (base,), {name: watched(getattr(base, name)) for name in names})

    return (
        subclass(connection_class, ["commit", "rollback"], lambda connection: connection),
        subclass(cursor_class, ["execute", "executemany"], lambda cursor: cursor.connection),
    )
