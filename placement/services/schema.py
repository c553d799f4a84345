"""Brings a database to where this release can serve from it."""

import logging

from placement.db.core.transaction import Transaction, batches
from placement.db.database import Database
from placement.db.index import derived, shards
from placement.db.schema import revisions
from placement.db.store import health
from placement.db.store.catalog import CLASSES, TRAITS
from placement.services import checking

LOG = logging.getLogger(__name__)


def sync(database: Database) -> list[checking.Finding]:
    """Safe to interrupt, to repeat, and to run in several processes at once, also while others serve.

    Returns the damage that it saw and left alone.
    """
    from placement.db.schema import migrate

    _log_misconfigurations(database)
    database.write(migrate.upgrade)
    database.write(add_standard_names)
    _rebuild(database, database.read(derived.all_roots))
    for kind in (*checking.SPELLINGS, *checking.LEFTOVERS):
        checking.repair(database, kind)
    return checking.check(database, checking.shared_damage())


def get_ready(database: Database) -> None:
    """What a worker that does not sync does first."""
    _log_misconfigurations(database)
    database.read(revisions.require_current)
    database.write(add_standard_names)
    # An interrupted sync leaves trees without derived data, which no query would find.
    _rebuild(database, sorted(database.read(derived.mismatched_roots)))


def _log_misconfigurations(database: Database) -> None:
    for sentence in database.read(health.misconfigurations):
        LOG.error("%s", sentence)


def _rebuild(database: Database, roots: list[int]) -> None:
    database.write(shards.add_missing)
    for root_ids in batches(shards.gathered(roots, checking.PER_TRANSACTION), checking.PER_TRANSACTION):
        database.write(derived.rebuild, root_ids)
    checking.repair(database, checking.MISCOUNTED)


def add_standard_names(tx: Transaction) -> None:
    CLASSES.add_missing_standard(tx)
    TRAITS.add_missing_standard(tx)
