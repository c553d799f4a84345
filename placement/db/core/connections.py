"""Opens SQLite, MariaDB, MySQL and PostgreSQL so that they behave alike."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from placement.db.core import mysql, postgresql, sqlite
from placement.db.core.backend import Backend, Timeouts
from placement.model.errors import Invalid

_BACKENDS: dict[str, type[Backend]] = {
    "sqlite": sqlite.Sqlite,
    "mysql": mysql.Mysql,
    "mariadb": mysql.Mysql,
    "postgresql": postgresql.Postgresql,
}
_READER_IDLE_SECONDS = 300
"""A reader searches between its statements, and its orphan keeps no writer waiting."""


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
    orphan_seconds: int = 10
    """How long we may be silent during a write before the server ends it."""
    cached_providers: int = 500_000


def open_backend(settings: DatabaseSettings, writes: bool) -> Backend:
    url = _url(settings)
    name = url.get_backend_name()
    if name not in _BACKENDS:
        raise Invalid(f"The database {name} is not supported: use sqlite, mysql or postgresql.")
    idle_seconds = settings.orphan_seconds if writes else max(settings.orphan_seconds, _READER_IDLE_SECONDS)
    options: dict[str, Any] = {
        "pool_size": settings.pool_size,
        "max_overflow": settings.pool_overflow,
        "pool_timeout": settings.pool_timeout,
        "pool_recycle": settings.recycle_seconds,
        "pool_use_lifo": True,
        "pool_reset_on_return": None,  # closing has rolled back whatever was not committed
        "hide_parameters": True,
    }
    try:
        timeouts = Timeouts(settings.answer_seconds, idle_seconds)
        return _BACKENDS[name](url, writes, timeouts, settings.sqlite_synchronous, options)
    except ImportError as error:
        extra = "mysql" if name == "mariadb" else name
        raise Invalid(f"The database driver is missing ({error}): install it, or placement-engine[{extra}].") from None


def _url(settings: DatabaseSettings) -> sa.URL:
    try:
        url = sa.make_url(settings.url).update_query_string(settings.url_parameters)
    except (sa.exc.ArgumentError, ValueError):
        raise Invalid("[placement_database] connection is not a database URL.") from None
    if url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}":
        # Part of the password would be taken for the host, and be logged as such.
        raise Invalid("[placement_database] connection has more than one @: write each @ in the password as %40.")
    for plugin in url.normalized_query.get("plugin", ()):
        try:
            sa.dialects.plugins.load(plugin)
        except (sa.exc.NoSuchModuleError, ImportError):
            raise Invalid(
                f"The SQLAlchemy plugin {plugin} is not installed: install it, or take plugin={plugin} out of "
                "[placement_database] connection."
            ) from None
    return url
