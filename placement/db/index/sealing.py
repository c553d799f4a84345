"""The last step of every write: gives the trees that it changed their new versions, and records that they changed."""

from collections import Counter
from collections.abc import Mapping

import sqlalchemy as sa

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction, batches, upsert
from placement.db.index import digests, loader, shards
from placement.db.store import labels
from placement.db.tables import trees

_MODULUS = sa.literal_column(str(digests.MODULUS), sa.BigInteger)
_SHIFTED = (trees.c.version + _MODULUS + sa.bindparam("shift", type_=sa.BigInteger)) % _MODULUS - _MODULUS
_SHIFT = Prepared(
    trees.update().where(trees.c.root_id == sa.bindparam("root")).values(version=_SHIFTED, stamp=shards.STAMP)
)
_SEALED_COLUMNS = ("version", "structure_version", "stamp")
_ROOTLESS = -digests.MODULUS
"""The version of a damaged tree that cannot be walked from its root. It is never loaded, and adds to no checksum."""


def seal(tx: Transaction) -> None:
    """Shards are locked as late as can be, since every writer to any of their trees waits for them."""
    versions = true_versions(tx, sorted(tx.rewritten_roots & tx.locked_roots))
    labels_checksum = digests.of_labels(labels.by_aggregate(tx)) if tx.relabelled else None
    shifts = {root: shift for root, shift in sorted(tx.version_shifts.items()) if root not in tx.rewritten_roots}
    recounted = set(map(shards.shard_of, tx.rewritten_roots))
    by_shard, placements = Counter(dict.fromkeys(recounted, 0)), Counter[int]()
    for root, shift in shifts.items():
        by_shard[shards.shard_of(root)] += shift
        placements[shards.shard_of(root)] += tx.placements[root]
    shards.advance(tx, by_shard, placements)

    rows = [
        {"root": root, "of": shards.shard_of(root), "shift": shift % digests.MODULUS} for root, shift in shifts.items()
    ]
    tx.run_each(_SHIFT, rows)
    if recounted:
        _write(tx, versions)
        shards.add_up(tx, recounted)
    if labels_checksum is not None:
        shards.set_checksum(tx, shards.LABELS, labels_checksum)


def true_versions(tx: Transaction, root_ids: list[int]) -> dict[int, tuple[int, int]]:
    """Returns the version and the structure version that each tree should have, given its rows and its stocks."""
    found = dict.fromkeys(root_ids, (_ROOTLESS, _ROOTLESS))
    for some in batches(root_ids, loader.AT_ONCE):
        found |= {tree.root_id: (tree.version, tree.structure_version) for tree in loader.read(tx, some)}
    return found


def _write(tx: Transaction, versions: Mapping[int, tuple[int, int]]) -> None:
    stamps = shards.stamps(tx)
    rows = [
        dict(zip(("root_id", *_SEALED_COLUMNS), (root, *both, stamps.get(shards.shard_of(root))), strict=True))
        for root, both in versions.items()
    ]
    tx.run_each(upsert(tx.dialect, trees, ("root_id",), _SEALED_COLUMNS), rows)
