"""What changed since. Trees are dealt to a few dozen shards, each with a counter that every change to one raises.

A writer raises its counters last, and stamps its trees with the new values. The row lock makes a counter's order the
order of the commits, so a reader that remembers the counters misses nothing. A shard also sums its trees' versions:
a reader whose own sum differs has missed a deletion or a restore, and reads that shard again.
"""

import functools
import itertools
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db.core.packed import items, packed
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Row, Transaction, batches
from placement.db.tables import shards, trees

_Select = sa.Select[*tuple[Any, ...]]

SHARDS = 64
LABELS = SHARDS
"""One more row, whose checksum is a digest of all the labels."""
LINE = SHARDS + 1
"""And one whose counter rises with each change to the line, its holds or the quotas. Its checksum is a random token."""
CHECKSUMS = 2**40
"""It divides the versions' modulus, and the sum of millions of such fits a 64-bit column."""
_STAMPS = 2**48
"""A stamp is a shard's number times this plus its counter, so that one index orders the changes of each."""


class Mark(NamedTuple):
    counter: int
    checksum: int


NO_LINE = Mark(0, 0)


def _constant(number: int) -> sa.ColumnElement[int]:
    return sa.literal_column(str(number), sa.BigInteger)


_IS_SHARD = shards.c.shard == sa.bindparam("of")
_RAISE = shards.update().where(_IS_SHARD).values(counter=shards.c.counter + _constant(1))
_SHIFT = Prepared(
    _RAISE.values(
        counter=shards.c.counter + sa.bindparam("changes", type_=sa.BigInteger),
        checksum=(shards.c.checksum + sa.bindparam("shift", type_=sa.BigInteger)) % _constant(CHECKSUMS),
    )
)
_MARKS = Prepared(sa.select(packed([shards.c.shard, shards.c.counter, shards.c.checksum])))
_VERSIONS = sa.select(trees.c.root_id, trees.c.version)
LINE_MARK = [
    sa.select(shards.c[name]).where(shards.c.shard == _constant(LINE)).scalar_subquery() for name in Mark._fields
]
"""Columns that another statement can read on its way."""
_SPANS_PER_STATEMENT = 8
_SHARD_OF_STAMP = trees.c.root_id % _constant(SHARDS)
STAMP = sa.select(shards.c.shard * _constant(_STAMPS) + shards.c.counter).where(_IS_SHARD).scalar_subquery()
"""The stamp for a tree of the shard `of`, once its counter has been raised."""


def shard_of(root_id: int) -> int:
    return root_id % SHARDS


def gathered(root_ids: Iterable[int], batch_size: int) -> list[int]:
    """An order in which a batch of neighbouring trees has few shards to lock and add up, instead of all."""
    return sorted(root_ids, key=lambda root: (root // (SHARDS * batch_size), shard_of(root), root))


def checksum_of(versions: Iterable[int]) -> int:
    return sum(versions) % CHECKSUMS


def marks(tx: Transaction) -> dict[int, Mark]:
    return unpacked(packed_marks(tx))


def packed_marks(tx: Transaction) -> frozenset[str]:
    """Returns each row as a text, so that the rows which have changed are found without unpacking the others."""
    [(text,)] = tx.rows(_MARKS)
    return frozenset(items(text))


def unpacked(texts: Iterable[str]) -> dict[int, Mark]:
    return dict(map(_unpacked, texts))


@functools.lru_cache(4 * SHARDS)
def _unpacked(item: str) -> tuple[int, Mark]:
    shard, counter, checksum = map(int, item.split(":"))
    return shard, Mark(counter, checksum)


def line_mark(tx: Transaction) -> Mark:
    """Returns the line's mark. It costs no statement once the transaction has read the fleet, or its locked trees."""
    if tx.line_mark is None:
        tx.line_mark = marks(tx).get(LINE, NO_LINE)
    return Mark(*tx.line_mark)


def change_line(tx: Transaction) -> Mark:
    """Locks the line against other changes, and returns its new mark. That goes before the locks of trees."""
    if not tx.run(_RAISE, of=LINE, checksum=secrets.randbelow(CHECKSUMS)):
        tx.run(shards.insert(), shard=LINE, counter=1, checksum=secrets.randbelow(CHECKSUMS))
    tx.line_mark = None
    return line_mark(tx)


def changed_since(tx: Transaction, counters: Mapping[int, int], columns: _Select = _VERSIONS) -> list[Row]:
    """Returns each tree that these shards have stamped after these counts: by default its root id and version."""
    found: list[Row] = []
    for spans in batches([_span(shard, counter) for shard, counter in counters.items()], _SPANS_PER_STATEMENT):
        ends = {f"end_{number}": end for number, end in enumerate(itertools.chain(*spans))}
        found += tx.rows(_stamped(columns, len(spans)), **ends)
    return found


@functools.cache
def _stamped(columns: _Select, spans: int) -> Prepared:
    ends = [sa.bindparam(f"end_{number}", type_=sa.BigInteger) for number in range(2 * spans)]
    return Prepared(
        sa.union_all(*(columns.where(trees.c.stamp.between(first, last)) for first, last in batches(ends, 2)))
    )


def advance(tx: Transaction, shifts: Counter[int], changes: Mapping[int, int]) -> None:
    """Raises these shards' counters by their `changes`, and at least by one, and adds to their checksums.

    The shards stay locked.
    """
    rows = [{"of": at, "changes": changes.get(at) or 1, "shift": shifts[at] % CHECKSUMS} for at in sorted(shifts)]
    tx.run_each(_SHIFT, rows)


def stamps(tx: Transaction) -> dict[int, int]:
    return {shard: shard * _STAMPS + mark.counter for shard, mark in marks(tx).items()}


def add_up(tx: Transaction, locked: Iterable[int]) -> None:
    """Works out these shards' checksums anew."""
    sums = dict.fromkeys(sorted(locked), 0)
    term = (trees.c.version % _constant(CHECKSUMS) + _constant(CHECKSUMS)) % _constant(CHECKSUMS)
    statement = sa.select(_SHARD_OF_STAMP, sa.func.sum(term)).where(_since(dict.fromkeys(sums, -1)))
    sums |= {shard: int(total) % CHECKSUMS for shard, total in tx.rows(statement.group_by(_SHARD_OF_STAMP))}
    for shard, checksum in sums.items():
        set_checksum(tx, shard, checksum)


def set_checksum(tx: Transaction, shard: int, checksum: int) -> None:
    tx.run(shards.update().where(_IS_SHARD), of=shard, checksum=checksum)


def add_missing(tx: Transaction) -> None:
    missing = sorted({*range(SHARDS), LABELS, LINE}.difference(marks(tx)))
    tx.run_each(shards.insert(), [{"shard": shard, "counter": 0, "checksum": 0} for shard in missing])


def _since(counters: Mapping[int, int]) -> sa.ColumnElement[bool]:
    return sa.or_(*(trees.c.stamp.between(*_span(shard, counter)) for shard, counter in counters.items()))


def _span(shard: int, counter: int) -> tuple[int, int]:
    return shard * _STAMPS + counter + 1, (shard + 1) * _STAMPS - 1
