"""MariaDB, Galera and MySQL."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from placement.db.core.backend import CONNECT_SECONDS, Backend
from placement.db.tables import metadata

STATEMENT_BINLOG = (
    "The database has binlog_format = STATEMENT, so it refuses this service's writes. Set binlog_format to ROW."
)

_MULTI_STATEMENTS = 1 << 16
_LAST_USED = "placement.last_used"
_IDLE_LIMIT = "placement.idle_limit"
_NOT_TRANSACTIONAL = sa.text(
    "SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND engine <> 'InnoDB'"
)


class Mysql(Backend):
    dialect = "mysql"
    drivers = ("pymysql", "mysqldb", "mysqlconnector", "mariadbconnector")

    def _configured(self, url: sa.URL) -> tuple[sa.URL, dict[str, Any]]:
        answer = self.timeouts.answer
        timeouts = dict.fromkeys(["read_timeout", "write_timeout"], str(answer)) if answer else {}
        query = {"connect_timeout": str(CONNECT_SECONDS), **timeouts, **url.query, "charset": "utf8mb4"}
        if url.get_driver_name() == "pymysql":
            self.joins_statements = True
            query["client_flag"] = str(int(str(query.get("client_flag", 0))) | _MULTI_STATEMENTS)
        return url.set(query=query), {"isolation_level": self._isolation, "pool_events": [(self._renew, "checkout")]}

    def _prepare(self, connection: Any, record: sa.pool.ConnectionPoolEntry) -> None:
        with connection.cursor() as cursor:
            cursor.execute("SHOW VARIABLES WHERE Variable_name IN ('wsrep_on', 'idle_transaction_timeout')")
            offered = dict(cursor.fetchall())
            # MySQL can only end every idle connection, in a transaction or not.
            limit = "idle_transaction_timeout" if "idle_transaction_timeout" in offered else "wait_timeout"
            record.info[_IDLE_LIMIT] = limit
            if is_galera := offered.get("wsrep_on") == "ON":
                # If Galera aborts a transaction between two statements of one text, it still runs the later ones.
                self.joins_statements = False
            numbers = {
                "group_concat_max_len": 2**24,
                **dict.fromkeys(["innodb_lock_wait_timeout", "lock_wait_timeout"], self.timeouts.lock),
                **dict.fromkeys([limit, "net_read_timeout", "net_write_timeout"], self.timeouts.idle),
                # A Galera node first applies all that the cluster has committed.
                **({"wsrep_sync_wait": 7} if is_galera else {}),
            }
            # Strict mode refuses what it would otherwise alter, and VCPU's id is 0.
            assignments = "".join(f", {name} = {number}" for name, number in numbers.items())
            cursor.execute(f"SET sql_mode = 'TRADITIONAL,NO_AUTO_VALUE_ON_ZERO'{assignments}")

    def _renew(self, connection: Any, record: sa.pool.ConnectionPoolEntry, proxy: object) -> None:
        """Replaces a connection that MySQL has ended for being idle, or is about to."""
        if record.info[_IDLE_LIMIT] == "wait_timeout":
            now = time.monotonic()
            if now - record.info.get(_LAST_USED, now) > self.timeouts.idle * 0.8:
                raise sa.exc.DisconnectionError
            record.info[_LAST_USED] = now

    def opening(self, connection: sa.Connection) -> Sequence[str]:
        """Returns none, since the first statement begins a transaction."""
        return []

    def allow_pause(self, connection: sa.Connection, seconds: int) -> None:
        connection.exec_driver_sql(f"SET {connection.info[_IDLE_LIMIT]} = {seconds}")
        connection.connection.invalidate(soft=True)  # so that no later transaction inherits it

    def misconfigurations(self, connection: sa.Connection) -> Iterator[str]:
        if connection.scalar(sa.text("SELECT @@log_bin AND @@sql_log_bin AND @@binlog_format = 'STATEMENT'")):
            yield STATEMENT_BINLOG
        if tables := sorted(metadata.tables.keys() & set(connection.scalars(_NOT_TRANSACTIONAL))):
            yield (
                f"These tables have no transactions, so claims are unsafe: {', '.join(tables)}. "
                "Convert these tables to InnoDB."
            )
