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
_FEW_CHANGES = 64


def whole_fleet(tx: Transaction) -> Snapshot:
    """As this reading transaction sees it. What is remembered may be older or newer than that, or of another database.

    On an idle fleet it costs one small statement.
    """
    return _followed(tx, shards.packed_marks(tx))


def if_at_hand(tx: Transaction) -> Snapshot | None:
    """Returns the whole fleet, unless this process would first have to load it, or a restore has emptied counters."""
    if not tx.memory.fleet.shards:
        return None
    texts = shards.packed_marks(tx)
    return _followed(tx, texts) if len(texts) > shards.LINE else None


def _followed(tx: Transaction, texts: frozenset[str]) -> Snapshot:
    before = tx.memory.fleet
    if not (texts and texts == before.settled):
        before = _brought_up(tx, before, texts)
        tx.memory.remember(before)
    tx.line_mark = before.line_mark
    return before.snapshot


def _brought_up(tx: Transaction, before: Remembered, texts: frozenset[str]) -> Remembered:
    """Returns what is remembered with the changes that the shards' rows show. A restore may have left some rows out."""
    is_complete = len(texts) > shards.LINE
    marks = shards.unpacked(texts - before.settled if is_complete else texts)
    line_mark = marks.pop(shards.LINE, before.line_mark if is_complete else shards.NO_LINE)
    named, checksum = before.snapshot.labels, before.labels_checksum
    labels_mark = marks.pop(shards.LABELS, None)
    if labels_mark or not is_complete:
        named = _labels(tx, before, labels_mark)
        checksum = checksum if named is before.snapshot.labels else digests.of_labels(named)
    held = dict(before.shards) if is_complete else {at: one for at, one in before.shards.items() if at in marks}
    moved = {number: one for number, mark in marks.items() if (one := held.get(number, _UNREAD))[:2] != mark}
    held |= _read(tx, marks, moved)
    doubted = [number for number, one in moved.items() if one.counter >= 0 and held[number][:2] != marks[number]]
    held |= _read(tx, marks, dict.fromkeys(doubted, _UNREAD))

    snapshot = before.snapshot
    if moved or len(held) != len(before.shards) or named is not snapshot.labels:
        parts = [held.get(number, _UNREAD).part for number in range(shards.SHARDS)]
        snapshot = snapshot.followed_by(parts, named, sum([one.counter for one in held.values()]))
    # Where what was read does not match its checksum, as during a restore, the next transaction looks again.
    agrees = is_complete and all(held[number][:2] == marks[number] for number in moved)
    agrees = agrees and not (labels_mark and labels_mark.checksum != checksum)
    return Remembered(snapshot, held, checksum, texts if agrees else frozenset(), line_mark)


def locked_trees(tx: Transaction) -> list[Tree]:
    """Returns the trees that a write has locked. The same statement reads the line's mark, as it is under the locks."""
    rows = sorted(tx.rows_in(_LOCKED, tx.locked_roots))
    tx.line_mark = (rows[0][2] or 0, rows[0][3] or 0) if rows else None
    return loader.load(tx, [row[:2] for row in rows])


def labels_now(tx: Transaction, marks: Mapping[int, shards.Mark] | None = None) -> Mapping[str, Label]:
    """Returns all labels by aggregate. It reads them only if they have changed since the last snapshot."""
    return _labels(tx, tx.memory.fleet, (marks or shards.marks(tx)).get(shards.LABELS))


def _labels(tx: Transaction, before: Remembered, mark: shards.Mark | None) -> Mapping[str, Label]:
    unchanged = mark is not None and mark.checksum == before.labels_checksum
    return before.snapshot.labels if unchanged else labels.by_aggregate(tx)


def _read(tx: Transaction, marks: Mapping[int, shards.Mark], outdated: Mapping[int, Shard]) -> dict[int, Shard]:
    """These shards with their changes laid over them. Each checksum is of what was really read."""
    if not outdated:
        return {}
    counters, trees = {number: shard.counter for number, shard in outdated.items()}, defaultdict(list)
    is_little = all(0 <= counter >= marks[number].counter - _FEW_CHANGES for number, counter in counters.items())
    # A few changes are nearly always of usage alone, so their stocks come with them.
    changed = (
        shards.changed_since(tx, counters, loader.WITH_STOCKS) if is_little else shards.changed_since(tx, counters)
    )
    for some in batches(sorted(changed)):
        for tree in loader.load(tx, some, some if is_little else ()):
            trees[shards.shard_of(tree.root_id)].append(tree)
    return {number: _updated(shard, marks[number].counter, trees[number]) for number, shard in outdated.items()}


def _updated(shard: Shard, counter: int, trees: Sequence[Tree]) -> Shard:
    held = shard.part.trees
    replaced = [-held[tree.root_id].version for tree in trees if tree.root_id in held]
    checksum = shards.checksum_of([max(shard.checksum, 0), *replaced, *[tree.version for tree in trees]])
    return Shard(counter, checksum, shard.part.updated(trees))
