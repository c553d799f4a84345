"""Creates, adopts and upgrades the schema. Our revisions are recorded apart from OpenStack Placement's."""

import contextlib
from collections.abc import Iterator
from importlib import resources

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from placement.db.transaction import Transaction
from placement.model.errors import Invalid

VERSION_TABLE = "engine_alembic_version"
SHARED_VERSION_TABLE = "alembic_version"
SHARED_REVISION = "a082b8bb98d0"
"""OpenStack Placement's name for the layout of the shared tables."""
OLDER_SHARED_REVISIONS = ("b4ed3a175331", "611cd6dffd7b", "b5c396305c25", "422ece571366")

_ADVISORY_LOCK = 0x706C6163


def revisions() -> list[str]:
    """Ours, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def recorded(tx: Transaction, table: str = VERSION_TABLE) -> str | None:
    if not sa.inspect(tx.connection).has_table(table):
        return None
    return max(
        (revision for (revision,) in tx.rows(sa.select(sa.table(table, sa.column("version_num"))))), default=None
    )


def upgrade(tx: Transaction) -> None:
    with _one_migration_at_a_time(tx):
        _refuse_unknown_schema(tx)
        command.upgrade(_config(tx), "head")


def _refuse_unknown_schema(tx: Transaction) -> None:
    shared, ours = recorded(tx, SHARED_VERSION_TABLE), recorded(tx)
    if shared in OLDER_SHARED_REVISIONS:
        raise Invalid(
            f"The database has an older schema of OpenStack Placement ({shared}). Run `placement-manage db sync` "
            f"from OpenStack Placement 16.0.0 to bring it to {SHARED_REVISION}, then run this again."
        )
    if shared not in (None, SHARED_REVISION):
        raise Invalid(
            f"The database has a schema that this release does not know ({shared}); it knows {SHARED_REVISION}. "
            "Check that the connection names a Placement database, or upgrade placement-engine."
        )
    if ours not in (None, *revisions()):
        raise Invalid(f"A later release of placement-engine upgraded this database (to {ours}): use that release.")
    inspector = sa.inspect(tx.connection)
    if shared is None and inspector.has_table("resource_providers") and not inspector.has_table(VERSION_TABLE):
        raise Invalid(
            "The database has Placement's tables but no record of their version. "
            "Record it with `placement-manage db stamp VERSION`, then run this again."
        )


@contextlib.contextmanager
def _one_migration_at_a_time(tx: Transaction) -> Iterator[None]:
    """On SQLite the writing transaction is that lock already."""
    if tx.dialect == "postgresql":
        tx.rows(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    if tx.dialect != "mysql":
        yield
        return
    name = sa.func.md5(sa.func.concat("placement ", sa.func.database()))
    tx.rows(sa.select(sa.func.get_lock(name, 3600)))
    try:
        yield
        tx.connection.commit()
    finally:
        if not tx.connection.invalidated:
            tx.rows(sa.select(sa.func.release_lock(name)))


def _config(tx: Transaction | None = None) -> Config:
    config = Config(attributes={"connection": tx.connection, "version_table": VERSION_TABLE} if tx else {})
    config.set_main_option("script_location", str(resources.files("placement_migrations")).replace("%", "%%"))
    return config
