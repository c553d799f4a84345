"""Opens SQLite, MariaDB and PostgreSQL so that they behave alike."""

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
    cached_providers: int = 500_000


def create_engine(settings: DatabaseSettings, isolation: str) -> sa.Engine:
    """SQLite has no isolation levels: there the caller begins each transaction by a statement."""
    try:
        url = sa.make_url(settings.url).update_query_string(settings.url_parameters)
    except (sa.exc.ArgumentError, ValueError):
        raise Invalid("[placement_database] connection is not a database URL.") from None
    url = url.set(drivername=_DEFAULT_DRIVERS.get(url.drivername, url.drivername))
    options: dict[str, Any] = {
        "pool_size": settings.pool_size,
        "max_overflow": settings.pool_overflow,
        "pool_timeout": settings.pool_timeout,
        "pool_recycle": settings.recycle_seconds,
        "pool_use_lifo": True,
        "hide_parameters": True,
    }
    backend = url.get_backend_name()
    try:
        if backend == "sqlite":
            return _sqlite(url, settings, options)
        if backend == "mysql":
            return _mysql(url, options | {"isolation_level": isolation})
        if backend == "postgresql":
            return _postgresql(url, options | {"isolation_level": isolation})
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


def _mysql(url: sa.URL, options: dict[str, Any]) -> sa.Engine:
    query = {"connect_timeout": str(_CONNECT_SECONDS), **url.query, "charset": "utf8mb4"}
    engine = sa.create_engine(url.set(query=query), **options)

    @sa.event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        with connection.cursor() as cursor:
            # Strict mode refuses what it would otherwise alter, and VCPU's id is 0.
            cursor.execute("SET sql_mode = 'TRADITIONAL,NO_AUTO_VALUE_ON_ZERO', group_concat_max_len = 16777216")
            if cursor.execute("SHOW VARIABLES WHERE Variable_name = 'wsrep_on' AND Value = 'ON'"):
                # A Galera node first applies all that the cluster has committed.
                cursor.execute("SET wsrep_sync_wait = 7")

    return engine


def _postgresql(url: sa.URL, options: dict[str, Any]) -> sa.Engine:
    notice_a_lost_server = {"keepalives_idle": "5", "keepalives_interval": "2", "tcp_user_timeout": "10000"}
    query = {"connect_timeout": str(_CONNECT_SECONDS), **notice_a_lost_server, **url.query, "client_encoding": "utf8"}
    if url.get_driver_name() == "psycopg2":
        options |= {"executemany_mode": "values_plus_batch", "use_native_hstore": False}
    return sa.create_engine(url.set(query=query), **options)
