"""Brings a database to where this release can serve from it."""

import logging

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.schema import revisions
from placement.db.store import health
from placement.db.store.catalog import CLASSES, TRAITS
from placement.services import catching_up, checking

LOG = logging.getLogger(__name__)


def sync(database: Database) -> list[checking.Finding]:
    """Upgrades the schema and mends our own tables. Returns the damage that it saw and left alone.

    It is safe to interrupt, to repeat, and to run in several processes at once, also while others serve.
    """
    from placement.db.schema import migrate

    _log_misconfigurations(database)
    database.write(migrate.upgrade)
    database.write(add_standard_names)
    catching_up.catch_up(database)
    return checking.check(database, checking.shared_damage())


def get_ready(database: Database) -> None:
    """Checks the schema and mends what was written behind our back. A worker that does not sync does this first."""
    _log_misconfigurations(database)
    database.read(revisions.require_current)
    database.write(add_standard_names)
    catching_up.catch_up(database)


def _log_misconfigurations(database: Database) -> None:
    for sentence in database.read(health.misconfigurations):
        LOG.error("%s", sentence)


def add_standard_names(tx: Transaction) -> None:
    CLASSES.add_missing_standard(tx)
    TRAITS.add_missing_standard(tx)
