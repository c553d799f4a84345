"""A consistent copy of an SQLite database that is in use."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

import sqlalchemy as sa

from placement.model.errors import Invalid


def copy(url: sa.URL, target: Path) -> None:
    """`target` appears whole or not at all, and is never replaced. Writers go on meanwhile."""
    if url.get_backend_name() != "sqlite":
        tool = "pg_dump" if url.get_backend_name() == "postgresql" else "mariadb-dump --single-transaction"
        raise Invalid(f"db backup copies only SQLite databases. For this database, use {tool}.")
    source = Path(str(url.database))
    if not source.is_file():
        raise Invalid(f"There is no database at {source}.")
    if target.exists():
        raise Invalid(f"{target} exists already. Name a new file.")
    try:
        with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
            with contextlib.closing(sqlite3.connect(source)) as live:
                live.execute("VACUUM INTO ?", [partial.name])
            os.fsync(partial.fileno())
            os.link(partial.name, target)
    except (OSError, sqlite3.Error) as error:
        raise Invalid(f"Cannot copy {source} to {target}: {getattr(error, 'strerror', None) or error}.") from None
