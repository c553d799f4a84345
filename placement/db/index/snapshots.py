"""Brings a process's snapshot of the fleet up to date, at the cost of what changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.cache import Remembered, Shard
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Transaction, batches
from placement.db.index import digests, loader, shards
from placement.db.store import labels
from placement.model.labels import Label
from placement.model.snapshot import Part, Snapshot
from placement.model.tree import Tree

_LOCKED = Prepared(
    sa.select(tables.trees.c.root_id, tables.trees.c.version, *shards.LINE_MARK).where(tables.trees.c.root_id.in_(KEYS))
)
_UNREAD = Shard(-1, -1, Part())


def whole_fleet(tx: Transaction) -> Snapshot:
    """As this reading transaction sees it. What is remembered may be older or newer than that, or of another database.

    On an idle fleet it costs one small statement.
    """
    return _followed(tx, shards.marks(tx))


def if_at_hand(tx: Transaction) -> Snapshot | None:
    """Returns the whole fleet, unless this process would first have to load it, or a restore has emptied counters."""
    if not tx.memory.fleet.shards:
        return None
    marks = shards.marks(tx)
    return _followed(tx, marks) if len(marks) > shards.LINE else None


def _followed(tx: Transaction, marks: dict[int, shards.Mark]) -> Snapshot:
    before, tx.line_mark = tx.memory.fleet, marks.pop(shards.LINE, shards.NO_LINE)
    named = _labels(tx, before, marks.pop(shards.LABELS, None))
    held = {number: before.shards.get(number, _UNREAD) for number in marks}
    moved = {number: held[number].counter for number, mark in marks.items() if held[number][:2] != mark}
    if not moved and held.keys() == before.shards.keys() and named is before.snapshot.labels:
        return before.snapshot
    held |= _read(tx, marks, {number: held[number] for number in moved})
    doubted = [number for number, counter in moved.items() if counter >= 0 and held[number][:2] != marks[number]]
    held |= _read(tx, marks, dict.fromkeys(doubted, _UNREAD))

    parts = [held.get(number, _UNREAD).part for number in range(shards.SHARDS)]
    checksum = before.labels_checksum if named is before.snapshot.labels else digests.of_labels(named)
    now = Remembered(
        Snapshot(labels=named, parts=parts, writes=sum([mark.counter for mark in marks.values()])), held, checksum
    )
    tx.memory.remember(now)
    return now.snapshot


def locked_trees(tx: Transaction) -> list[Tree]:
    """Returns the trees that a write has locked. The same statement reads the line's mark, as it is under the locks."""
    rows = sorted(tx.rows_in(_LOCKED, tx.locked_roots))
    tx.line_mark = (rows[0][2] or 0, rows[0][3] or 0) if rows else None
    return loader.load(tx, [row[:2] for row in rows])


def labels_now(tx: Transaction) -> Mapping[str, Label]:
    """Returns all labels by aggregate. It reads them only if they have changed since the last snapshot."""
    return _labels(tx, tx.memory.fleet, shards.marks(tx).get(shards.LABELS))


def _labels(tx: Transaction, before: Remembered, mark: shards.Mark | None) -> Mapping[str, Label]:
    unchanged = mark is not None and mark.checksum == before.labels_checksum
    return before.snapshot.labels if unchanged else labels.by_aggregate(tx)


def _read(tx: Transaction, marks: Mapping[int, shards.Mark], outdated: Mapping[int, Shard]) -> dict[int, Shard]:
    """These shards with their changes laid over them. Each checksum is of what was really read."""
    changed = shards.changed_since(tx, {number: shard.counter for number, shard in outdated.items()})
    trees = defaultdict(list)
    for some in batches(sorted(changed)):
        for tree in loader.load(tx, some):
            trees[shards.shard_of(tree.root_id)].append(tree)
    return {number: _updated(shard, marks[number].counter, trees[number]) for number, shard in outdated.items()}


def _updated(shard: Shard, counter: int, trees: Sequence[Tree]) -> Shard:
    held = shard.part.trees
    replaced = [-held[tree.root_id].version for tree in trees if tree.root_id in held]
    checksum = shards.checksum_of([max(shard.checksum, 0), *replaced, *[tree.version for tree in trees]])
    return Shard(counter, checksum, shard.part.updated(trees))
