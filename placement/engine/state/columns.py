"""Keeps a snapshot's stocks in NumPy columns, and updates only what changed."""

import functools
import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import cachetools
import numpy as np
from numpy.typing import NDArray

from placement.engine.state.layouts import Layouts
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import ByClass, Rows
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree

_PREFILTERS = 64
_SPARE_LAYOUTS = 8192
"""When so many more layouts are known than twice the trees, the columns start afresh."""


@dataclass(frozen=True, eq=False)
class Totals:
    """Sums over the trees that are not pools. They stay one object for as long as only usage changes."""

    hosts: int = 0
    capacity: Counter[str] = field(default_factory=Counter)
    holders: Counter[str] = field(default_factory=Counter)
    """The number of hosts that have each resource class."""

    @functools.cached_property
    def units(self) -> ByClass:
        """For each class, one unit as a share of the average host."""
        return ByClass({name: self.hosts / total for name, total in self.capacity.items()})

    def changed(self, changes: Sequence[tuple[Tree | None, Tree | None]]) -> "Totals":
        """Returns the totals with each first tree replaced by the second."""
        hosts, capacity, holders = self.hosts, self.capacity.copy(), self.holders.copy()
        for change in changes:
            for tree, sign in zip(change, (-1, 1), strict=True):
                if tree and not tree.root.is_pool:
                    held = _capacities(tree)
                    hosts += sign
                    for name, amount in held:
                        capacity[name] += sign * max(amount, 0)
                    for name in dict(held):
                        holders[name] += sign
        return Totals(hosts, +capacity, +holders)


class Columns:
    """Holds the rows of a whole fleet. They change in place, so whoever updates or reads them holds the `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._snapshot = Snapshot()
        self.rows = Rows.of(Layouts(), [])
        """Oldest tree first."""
        self.trees: NDArray[np.object_] = np.empty(0, object)
        """The tree of each row."""
        self.totals = Totals()
        self.prefilters: cachetools.LRUCache[Hashable, Prefilter] = cachetools.LRUCache(_PREFILTERS)

    def update(self, snapshot: Snapshot) -> None:
        """Makes the columns equal to a snapshot, which may be older or newer than the last."""
        if snapshot is self._snapshot:
            return
        before, self._snapshot = self._snapshot, Snapshot()
        is_littered = len(self.rows.known) > 2 * len(self.rows) + _SPARE_LAYOUTS
        if is_littered or len(before.parts) != len(snapshot.parts) or not any(part.trees for part in before.parts):
            before, self.rows, self.totals = self._snapshot, Rows.of(Layouts(), []), Totals()
            self.trees = np.empty(0, object)
        alike, unlike, resized = [], [], []
        for old, new in snapshot.changes_since(before):
            if not (old and new and old.layout is new.layout):
                unlike.append((old, new))
                continue
            alike.append(new)
            if _capacities(old) != _capacities(new):
                resized.append((old, new))
        if alike:
            places = self.rows.root_ids.searchsorted([tree.root_id for tree in alike])
            self.rows.put(alike, places)
            self.trees[places] = np.fromiter(alike, object)
        if unlike:
            self._replace([old.root_id for old, _ in unlike if old], [new for _, new in unlike if new])
        if unlike or resized:
            self.totals = self.totals.changed([*unlike, *resized])
        self._snapshot = snapshot

    def _replace(self, root_ids: Sequence[int], trees: Sequence[Tree]) -> None:
        """Makes new rows without the trees that have these ids, and with other trees."""
        both = self.rows.joined(Rows.of(self.rows.known, trees))
        kept = np.delete(np.arange(len(both)), self.rows.root_ids.searchsorted(root_ids))
        order = kept[both.root_ids[kept].argsort(kind="stable")]
        self.rows, self.trees = both.take(order), np.concatenate([self.trees, np.fromiter(trees, object)]).take(order)


def _capacities(tree: Tree) -> list[tuple[str, int]]:
    return [(name, stock.capacity) for one in tree.providers for name, stock in one.stocks.items()]
