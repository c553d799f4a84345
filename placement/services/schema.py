"""Brings a database to where this release can serve from it."""

from placement.db import derived
from placement.db.catalog import CLASSES, TRAITS
from placement.db.database import Database
from placement.db.transaction import Transaction, batches


def sync(database: Database) -> None:
    """Safe to interrupt, to repeat, and to run in several processes at once, also while others serve."""
    from placement.db import migrate  # Alembic is large, and a serving process seldom needs it

    database.write(migrate.upgrade)
    database.write(add_standard_names)
    rebuild_derived(database)


def rebuild_derived(database: Database) -> None:
    for root_ids in batches(database.read(derived.all_roots)):
        database.write(derived.rebuild, root_ids)


def add_standard_names(tx: Transaction) -> None:
    CLASSES.add_missing_standard(tx)
    TRAITS.add_missing_standard(tx)
