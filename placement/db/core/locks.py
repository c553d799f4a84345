"""A lock is an update of a row, which works alike on SQLite, PostgreSQL and every node of a Galera cluster.

Named locks are taken before trees, and trees in id order. A deadlock is still safe: the loser runs again.
"""

import functools
import hashlib
import secrets
from collections.abc import Iterable, Sequence

import orjson
import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction
from placement.db.tables import locks, providers, trees

_ROWS_PER_KIND = 256

_LOCK_NAME = Prepared(locks.update().where(locks.c.name == sa.bindparam("lock")))
_LOCK_TREES = trees.update().where(trees.c.root_id.in_(KEYS))
_LOCK_TREE = Prepared(trees.update().where(trees.c.root_id == sa.bindparam("root")))
_ROOTS_OF_PROVIDERS = sa.select(providers.c.root_provider_id).where(providers.c.uuid.in_(KEYS))
_LOCK_TREE_OF_PROVIDER = Prepared(trees.update().where(trees.c.root_id == _ROOTS_OF_PROVIDERS.scalar_subquery()))
_QUEUE_FOR_TREES = (
    sa.select(trees.c.root_id).where(trees.c.root_id.in_(KEYS)).order_by(trees.c.root_id).with_for_update()
)
_HELD = sa.select(trees.c.root_id).where(trees.c.root_id.in_(KEYS), trees.c.lock_token == sa.bindparam("token"))
_ROOTS_IN_USE = sa.union(
    sa.select(providers.c.root_provider_id).where(providers.c.root_provider_id.in_(KEYS)),
    sa.select(providers.c.id).where(providers.c.id.in_(KEYS), providers.c.root_provider_id.is_(None)),
)
_DROP_TREES = trees.delete().where(trees.c.root_id.in_(KEYS))


def _token() -> int:
    """Galera sends other nodes only the rows that really change."""
    return secrets.randbits(63)


def lock_name(tx: Transaction, name: str) -> None:
    if not tx.run(_LOCK_NAME, lock=name, version=_token()):
        tx.run(locks.insert(), name=name, version=_token())


def tokens(tx: Transaction) -> dict[str, int]:
    """Returns a token for each named lock. It changes whenever a transaction that took the lock commits."""
    return dict(tx.rows(sa.select(locks.c.name, locks.c.version)))


def lock_by_digest(tx: Transaction, kind: str, *words: str) -> None:
    lock_name(tx, name_for(kind, *words))


def name_for(kind: str, *words: str) -> str:
    """Returns the lock for a name that users choose. Such names share a bounded number of rows."""
    return f"{kind} {digest(*words) % _ROWS_PER_KIND}"


def digest(*words: str) -> int:
    return int.from_bytes(hashlib.blake2b(orjson.dumps(words), digest_size=8).digest(), signed=True)


def lock_catalog(tx: Transaction) -> None:
    """Orders changes to custom classes, custom traits and labels with the writes that start to use them."""
    lock_name(tx, "catalog")


def lock_trees(tx: Transaction, root_ids: Iterable[int], *, structure: bool) -> None:
    """Locks trees; `structure` says that more than their stocks will change.

    A tree that has gone meanwhile is left out of `tx.locked_roots`, so callers read again and compare.
    """
    roots = sorted(set(root_ids))
    token = _token()
    if structure:
        tx.rewritten_roots.update(roots)
    if len(roots) == 1:
        matched = tx.run(_LOCK_TREE, root=roots[0], lock_token=token)
    else:
        if tx.dialect == "postgresql":  # its UPDATE takes rows in any order
            tx.rows_in(_QUEUE_FOR_TREES, roots)
        matched = tx.run_in(_LOCK_TREES, roots, lock_token=token)
    if matched == len(roots):
        tx.locked_roots.update(roots)
        return
    held = {root for (root,) in tx.rows_in(_HELD, roots, token=token)}
    tx.locked_roots |= held
    # Providers without a version row were written by OpenStack Placement.
    add_trees(tx, [root for (root,) in tx.rows_in(_ROOTS_IN_USE, set(roots) - held)])


def send_lock_of_providers(tx: Transaction, uuids: Sequence[str]) -> int:
    """Locks the trees of a few providers with the next round trip. Returns the token that the locked rows get.

    The caller reads the tokens back, and adds the trees that have this one to `tx.locked_roots`.
    """
    token = _token()
    for rank in range(len(uuids)):
        tx.run_each(
            _lock_of_tree(rank) if len(uuids) > 1 else _LOCK_TREE_OF_PROVIDER, [{"keys": uuids, "lock_token": token}]
        )
    return token


@functools.cache
def _lock_of_tree(rank: int) -> Prepared:
    """Returns the statement that locks the providers' first tree in id order, or their second, and so on."""
    roots = _ROOTS_OF_PROVIDERS.distinct().order_by(providers.c.root_provider_id)
    one = roots.limit(sa.literal_column("1")).offset(sa.literal_column(str(rank)))
    return Prepared(trees.update().where(trees.c.root_id == one.scalar_subquery()))


def add_trees(tx: Transaction, root_ids: Iterable[int]) -> None:
    """Gives new roots their version rows, which are locked by being new. Sealing fills in the versions."""
    roots = sorted(set(root_ids) - tx.locked_roots)
    tx.run_each(trees.insert(), [{"root_id": root, "version": 0, "structure_version": 0} for root in roots])
    tx.rewritten_roots.update(roots)
    tx.locked_roots.update(roots)


def drop_trees(tx: Transaction, root_ids: Iterable[int]) -> None:
    roots = set(root_ids)
    tx.run_in(_DROP_TREES, roots)
    tx.locked_roots -= roots
    tx.rewritten_roots |= roots
