"""Creates, adopts and upgrades the schema.

Several processes may do so at once. SQLite and PostgreSQL make them take turns. MySQL commits at each schema change
and Galera has no lock that spans nodes, so there they all go ahead: every step can be repeated, and whoever trips
over another's progress starts again.
"""

import threading
from importlib import resources

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from placement.db.core.failures import Failure, classify
from placement.db.core.transaction import KEYS, Retry, Row, Transaction
from placement.db.schema import revisions

_ADVISORY_LOCK = 0x706C6163
_ALEMBIC = threading.Lock()
"""Alembic keeps the running migration in globals."""
_VERSIONS = revisions.version_table(revisions.VERSION_TABLE)
_COLUMNS_AND_INDEXES = sa.text(
    "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = database() "
    "UNION SELECT table_name, index_name FROM information_schema.statistics WHERE table_schema = database()"
)


def upgrade(tx: Transaction) -> None:
    # Before any statement: on MySQL one that has read a table would keep the thread that it waits for from changing it.
    with _ALEMBIC:
        _upgrade(tx)


def _upgrade(tx: Transaction) -> None:
    if tx.dialect == "postgresql":
        tx.rows(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
    revisions.require_upgradable(tx)
    before, layout = revisions.all_recorded(tx), _unlocked_layout(tx)
    tx.run_in(_VERSIONS.delete().where(_VERSIONS.c.version_num.in_(KEYS)), before[:-1])
    config = Config(attributes={"connection": tx.connection, "version_table": _VERSIONS.name})
    config.set_main_option("script_location", str(resources.files("placement_migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError:
        if revisions.all_recorded(tx) != before[-1:]:
            raise Retry from None
        raise
    except sa.exc.DBAPIError as error:
        # Another migration may have dropped a column or an index just after this one saw it.
        if classify(error) is Failure.NO_SCHEMA and _unlocked_layout(tx) != layout:
            raise Retry from None
        raise


def _unlocked_layout(tx: Transaction) -> set[Row]:
    """Returns the columns and indexes that another migration can change meanwhile, which happens only on MySQL."""
    return set(tx.rows(_COLUMNS_AND_INDEXES)) if tx.dialect == "mysql" else set()
