"""The last step of every write: gives the trees that it changed their new versions."""

import secrets

import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction, batches, upsert
from placement.db.index import loader
from placement.db.index.digests import MODULUS
from placement.db.tables import UNSEALED, trees

_MODULUS = sa.literal_column(str(MODULUS), sa.BigInteger)
_SHIFT = Prepared(
    trees.update()
    .where(trees.c.root_id == sa.bindparam("root"))
    .values(
        version=sa.case(
            (
                trees.c.version < sa.literal_column(str(UNSEALED)),
                (trees.c.version + _MODULUS + sa.bindparam("shift", type_=sa.BigInteger)) % _MODULUS - _MODULUS,
            ),
            else_=sa.bindparam("other", type_=sa.BigInteger),
        )
    )
)
_ROOTLESS = -1
"""The version of a damaged tree that cannot be walked from its root, and is never loaded."""


def seal(tx: Transaction) -> None:
    rewritten = tx.rewritten_roots & tx.locked_roots
    for roots in batches(sorted(rewritten)):
        found = {tree.root_id: (tree.version, tree.structure_version) for tree in loader.read(tx, roots)}
        rows = [
            {"root_id": root, "version": version, "structure_version": structure}
            for root in roots
            for version, structure in [found.get(root, (_ROOTLESS, _ROOTLESS))]
        ]
        tx.run_each(upsert(tx.dialect, trees, ("root_id",), ("version", "structure_version")), rows)
    shifts = [
        {"root": root, "shift": shift % MODULUS, "other": secrets.randbits(63)}
        for root, shift in sorted(tx.version_shifts.items())
        if root not in rewritten
    ]
    tx.run_each(_SHIFT, shifts)
