"""A lock is an update of a row, which works alike on SQLite, PostgreSQL and every node of a Galera cluster.

Named locks are taken before trees, and trees in id order. A deadlock is still safe: the loser runs again.
"""

import secrets
from collections.abc import Iterable

import sqlalchemy as sa

from placement.db.prepared import Prepared
from placement.db.tables import locks, root_of_provider, trees
from placement.db.transaction import KEYS, Transaction

_LOCK_NAME = locks.update().where(locks.c.name == sa.bindparam("lock"))
_LOCK_TREES = trees.update().where(trees.c.root_id.in_(KEYS))
_LOCK_TREE = Prepared(trees.update().where(trees.c.root_id == sa.bindparam("root")))
_QUEUE_FOR_TREES = (
    sa.select(trees.c.root_id).where(trees.c.root_id.in_(KEYS)).order_by(trees.c.root_id).with_for_update()
)
_TREES_AT_VERSION = sa.select(trees.c.root_id).where(trees.c.root_id.in_(KEYS), trees.c.version == sa.bindparam("at"))
_ROOTS_IN_USE = sa.select(root_of_provider).where(root_of_provider.in_(KEYS)).distinct()
_DROP_TREES = trees.delete().where(trees.c.root_id.in_(KEYS))


def new_version() -> int:
    """Random rather than counted, so that it does not repeat after a rebuild, a restore or a reused id."""
    return secrets.randbits(63)


def lock_name(tx: Transaction, name: str) -> None:
    if not tx.run(_LOCK_NAME, lock=name, version=new_version()):
        tx.run(locks.insert(), name=name, version=new_version())


def lock_catalog(tx: Transaction) -> None:
    """Orders changes to custom classes, custom traits and labels with the writes that start to use them."""
    lock_name(tx, "catalog")


def lock_trees(tx: Transaction, root_ids: Iterable[int], *, structure: bool) -> None:
    """Locks trees and outdates every cached copy; `structure` says that more than their stocks will change.

    A tree that has gone meanwhile is left out of `tx.locked_roots`, so callers read again and compare.
    """
    roots = sorted(set(root_ids))
    version = new_version()
    values = {"version": version, "structure_version": version} if structure else {"version": version}
    if len(roots) == 1:
        matched = tx.run(_LOCK_TREE, root=roots[0], **values)
    else:
        if tx.dialect == "postgresql":  # its UPDATE takes rows in any order
            tx.rows_in(_QUEUE_FOR_TREES, roots)
        matched = tx.run_in(_LOCK_TREES, roots, **values)
    if matched == len(roots):
        tx.locked_roots.update(roots)
        return
    held = {root for (root,) in tx.rows_in(_TREES_AT_VERSION, roots, at=version)}
    tx.locked_roots |= held
    # Providers without a version row were written by OpenStack Placement.
    add_trees(tx, [root for (root,) in tx.rows_in(_ROOTS_IN_USE, set(roots) - held)])


def add_trees(tx: Transaction, root_ids: Iterable[int]) -> None:
    """Gives new roots their version rows, which are locked by being new."""
    version = new_version()
    roots = sorted(set(root_ids) - tx.locked_roots)
    tx.run_each(trees.insert(), [{"root_id": root, "version": version, "structure_version": version} for root in roots])
    tx.locked_roots.update(roots)


def drop_trees(tx: Transaction, root_ids: Iterable[int]) -> None:
    roots = set(root_ids)
    tx.run_in(_DROP_TREES, roots)
    tx.locked_roots -= roots
