"""Opens SQLite, MariaDB and PostgreSQL so that they behave alike."""

import importlib
import select
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from placement.model.errors import Invalid

_DEFAULT_DRIVERS = {"mysql": "mysql+pymysql", "mariadb": "mysql+pymysql", "postgresql": "postgresql+psycopg2"}
_DEFAULT_DRIVERS["mariadb+pymysql"] = _DEFAULT_DRIVERS["mysql"]
_CONNECT_SECONDS = 3


@dataclass(frozen=True, repr=False)
class DatabaseSettings:
    url: str
    url_parameters: str = ""
    sqlite_synchronous: bool = True
    recycle_seconds: int = 3600
    pool_size: int = 5
    pool_overflow: int = 50
    pool_timeout: int = 30
    retry_seconds: float = 60
    answer_seconds: int = 15
    """How long the server may be silent during a statement; 0 for ever."""
    cached_providers: int = 500_000


def create_engine(settings: DatabaseSettings, isolation: str) -> sa.Engine:
    """SQLite has no isolation levels: there the caller begins each transaction by a statement."""
    try:
        url = sa.make_url(settings.url).update_query_string(settings.url_parameters)
    except (sa.exc.ArgumentError, ValueError):
        raise Invalid("[placement_database] connection is not a database URL.") from None
    url = url.set(drivername=_DEFAULT_DRIVERS.get(url.drivername, url.drivername))
    backend = url.get_backend_name()
    if backend != "sqlite" and "@" in f"{url.host}{url.database}":
        # Part of the password would be taken for the host, and be logged as such.
        raise Invalid("[placement_database] connection has more than one @: write those in the password as %40.")
    options: dict[str, Any] = {
        "pool_size": settings.pool_size,
        "max_overflow": settings.pool_overflow,
        "pool_timeout": settings.pool_timeout,
        "pool_recycle": settings.recycle_seconds,
        "pool_use_lifo": True,
        "hide_parameters": True,
    }
    try:
        if backend == "sqlite":
            return _sqlite(url, settings, options)
        if backend == "mysql":
            return _mysql(url, settings.answer_seconds, options | {"isolation_level": isolation})
        if backend == "postgresql":
            return _postgresql(url, settings.answer_seconds, options | {"isolation_level": isolation})
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise Invalid(f"The database driver is missing ({error}): install placement-engine[{backend}].") from None
    raise Invalid(f"The database {backend} is not supported: use sqlite, mysql or postgresql.")


def _sqlite(url: sa.URL, settings: DatabaseSettings, options: dict[str, Any]) -> sa.Engine:
    if url.database in (None, "", ":memory:"):
        raise Invalid("An SQLite database must be a file, such as sqlite:///placement.db.")
    engine = sa.create_engine(url, connect_args={"isolation_level": None, "timeout": 10}, **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"PRAGMA synchronous = {'FULL' if settings.sqlite_synchronous else 'OFF'}")

    return engine


def _lock_seconds(answer_seconds: int) -> int:
    """A wait for a lock must end, and be tried again, before it is taken for a silent server."""
    return max(1, answer_seconds // 3) if answer_seconds else 30


def _mysql(url: sa.URL, answer_seconds: int, options: dict[str, Any]) -> sa.Engine:
    timeouts = dict.fromkeys(["read_timeout", "write_timeout"], str(answer_seconds)) if answer_seconds else {}
    query = {"connect_timeout": str(_CONNECT_SECONDS), **timeouts, **url.query, "charset": "utf8mb4"}
    engine = sa.create_engine(url.set(query=query), **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        with connection.cursor() as cursor:
            # Strict mode refuses what it would otherwise alter, and VCPU's id is 0.
            cursor.execute("SET sql_mode = 'TRADITIONAL,NO_AUTO_VALUE_ON_ZERO', group_concat_max_len = 16777216")
            cursor.execute(
                "SET innodb_lock_wait_timeout = %s, lock_wait_timeout = %s", [_lock_seconds(answer_seconds)] * 2
            )
            if cursor.execute("SHOW VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'"):
                # A Galera node first applies all that the cluster has committed.
                cursor.execute("SET wsrep_sync_wait = 7")

    return engine


def _postgresql(url: sa.URL, answer_seconds: int, options: dict[str, Any]) -> sa.Engine:
    notice_a_lost_server = {"keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "10000"}
    query = {"connect_timeout": str(_CONNECT_SECONDS), **notice_a_lost_server, **url.query, "client_encoding": "utf8"}
    if url.get_driver_name() == "psycopg2":
        options |= {"executemany_mode": "values_plus_batch", "use_native_hstore": False}
        options["connect_args"] = {"connection_factory": _impatient_psycopg2(answer_seconds)}
    engine = sa.create_engine(url.set(query=query), **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        with connection.cursor() as cursor:
            # Compiling a statement takes longer than running any of ours, and so does planning a prepared one anew.
            cursor.execute("SET jit = off; SET plan_cache_mode = force_generic_plan")
            cursor.execute(f"SET lock_timeout = '{_lock_seconds(answer_seconds)}s'")
        connection.commit()

    return engine


def _impatient_psycopg2(answer_seconds: int) -> type:
    """A class of connection that gives up on a silent server. libpq has no such timeout, so we do its waiting."""
    psycopg2 = importlib.import_module("psycopg2")
    extensions = psycopg2.extensions
    events = {extensions.POLL_READ: select.POLLIN, extensions.POLL_WRITE: select.POLLOUT}

    def wait(connection: Any) -> None:
        milliseconds = getattr(connection, "patience_ms", None)  # the callback serves the whole process
        while state := connection.poll():
            poller = select.poll()
            poller.register(connection, events[state])
            if not poller.poll(milliseconds):
                raise psycopg2.OperationalError("the server does not answer")

    extensions.set_wait_callback(wait)
    return type("Connection", (extensions.connection,), {"patience_ms": answer_seconds * 1000 or None})
