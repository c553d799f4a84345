"""Keeps a snapshot's stocks in NumPy columns, and updates only what changed. Trees of one shape form a block."""

import threading
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import cachetools
import numpy as np
from numpy.typing import NDArray

from placement.model.snapshot import Snapshot
from placement.model.tree import Layout, Shape, Tree

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

_CHUNK = 8192
"""The number of rows whose arithmetic stays in the processor's cache."""
_VIEWS = 64


class Rows(NamedTuple):
    """Some trees of one block. The amounts are by stock, in the order of `Shape.units`, and then by tree."""

    root_ids: Integers
    layouts: Integers
    free: Floats
    """Negative where a stock is over-full."""
    capacity: Floats
    max_unit: Floats

    def take(self, which: slice | Integers) -> "Rows":
        return Rows._make([column[..., which] for column in self])

    def free_of(self, stocks: Sequence[int]) -> Floats:
        """Returns what each tree has free of these stocks together."""
        free: Floats = self.free[stocks[0]] if len(stocks) == 1 else self.free[stocks].sum(axis=0)
        return free

    def chunks(self) -> Iterator["Rows"]:
        return (self.take(slice(start, start + _CHUNK)) for start in range(0, len(self.root_ids), _CHUNK))


class View:
    """A block's layouts, in the classes that a query with these names can tell apart."""

    def __init__(self, traits: frozenset[str], aggregates: frozenset[str]) -> None:
        self._names = traits, aggregates
        self._numbers: dict[Hashable, int] = {}
        self.samples: list[Tree] = []
        """One tree of each class."""
        self.classes: Integers = np.empty(0, np.intp)
        """The class of each layout."""

    def extend(self, by_layout: Sequence[Tree]) -> None:
        added = []
        for tree in by_layout[len(self.classes) :]:
            added.append(self._numbers.setdefault(tree.layout.as_seen_with(*self._names), len(self._numbers)))
            if added[-1] == len(self.samples):
                self.samples.append(tree)
        if added:
            self.classes = np.concatenate([self.classes, added])


class Block:
    """Holds the columns of all the trees that have one shape."""

    def __init__(self, shape: Shape) -> None:
        self.stocks = {unit[:2]: index for index, unit in enumerate(shape.units)}
        """The index of each stock, by provider position and resource class."""
        self.stocks_of: defaultdict[str, list[int]] = defaultdict(list)
        for (_, name), index in self.stocks.items():
            self.stocks_of[name].append(index)
        self._layouts: dict[Layout, int] = {}
        self._by_layout: list[Tree] = []
        self._views: cachetools.LRUCache[Hashable, View] = cachetools.LRUCache(_VIEWS)
        self._row_of: dict[int, int] = {}
        self._stored = self.rows_of([])

    def __len__(self) -> int:
        return len(self._row_of)

    @property
    def rows(self) -> Rows:
        return self._stored.take(slice(len(self)))

    @property
    def root_ids(self) -> Integers:
        return self._stored.root_ids[: len(self)]

    @property
    def layout_count(self) -> int:
        """The number of layouts that the block has ever met."""
        return len(self._layouts)

    def view(self, traits: frozenset[str], aggregates: frozenset[str]) -> View:
        if (view := self._views.get((traits, aggregates))) is None:
            view = self._views[traits, aggregates] = View(traits, aggregates)
        view.extend(self._by_layout)
        return view

    def rows_of(self, trees: Sequence[Tree]) -> Rows:
        """Returns rows for any trees of the block's shape, and does not store those rows."""
        for tree in trees:
            if tree.layout not in self._layouts:
                self._layouts[tree.layout] = len(self._by_layout)
                self._by_layout.append(tree)
        stocks = [number for tree in trees for one in tree.providers for held in one.stocks.values() for number in held]
        capacity, used, _, max_unit, _ = np.array(stocks, np.float64).reshape(len(trees), len(self.stocks), 5).T
        root_ids = np.array([tree.root_id for tree in trees], np.intp)
        layouts = np.array([self._layouts[tree.layout] for tree in trees], np.intp)
        return Rows(root_ids, layouts, capacity - used, capacity, max_unit)

    def put(self, trees: Sequence[Tree]) -> None:
        places = [self._row_of.setdefault(tree.root_id, len(self._row_of)) for tree in trees]
        if (missing := len(self) - len(self._stored.root_ids)) > 0:
            more = missing + len(self) // 8
            self._stored = Rows._make(np.pad(one, [(0, 0)] * (one.ndim - 1) + [(0, more)]) for one in self._stored)
        for column, values in zip(self._stored, self.rows_of(trees), strict=True):
            column[..., places] = values

    def drop(self, root_id: int) -> None:
        row, last = self._row_of.pop(root_id), len(self)
        if row != last:
            self._row_of[int(self._stored.root_ids[last])] = row
            for column in self._stored:
                column[..., row] = column[..., last]


class Totals(NamedTuple):
    """Sums over the trees that are not pools."""

    hosts: int
    capacity: Counter[str]
    holders: Counter[str]
    """The number of hosts that have each resource class."""


class Columns:
    """Holds the blocks of a whole fleet. They change in place, so whoever updates or reads them holds the `lock`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._snapshot = Snapshot()
        self._blocks: dict[Shape, Block] = {}
        self._totals = Totals(0, Counter(), Counter())

    @property
    def blocks(self) -> list[Block]:
        return [block for block in self._blocks.values() if len(block)]

    @property
    def totals(self) -> Totals:
        hosts, capacity, holders = self._totals
        return Totals(hosts, +capacity, +holders)

    def block(self, shape: Shape) -> Block:
        if shape not in self._blocks:
            self._blocks[shape] = Block(shape)
        return self._blocks[shape]

    def update(self, snapshot: Snapshot) -> None:
        """Makes the columns equal to a snapshot, which may be older or newer than the last."""
        if snapshot is self._snapshot:
            return
        before, self._snapshot = self._snapshot, Snapshot()
        is_littered = sum([block.layout_count - 2 * len(block) for block in self._blocks.values()]) > _CHUNK
        if is_littered or len(before.parts) != len(snapshot.parts) or not any(part.trees for part in before.parts):
            before, self._blocks, self._totals = self._snapshot, {}, Totals(0, Counter(), Counter())
        changes, by_shape = list(snapshot.changes_since(before)), defaultdict(list)
        for old, new in changes:
            if old and not (new and new.layout.shape is old.layout.shape):
                self._blocks[old.layout.shape].drop(old.root_id)
            if new:
                by_shape[new.layout.shape].append(new)
        for shape, trees in by_shape.items():
            self.block(shape).put(trees)
        self._count((old for old, _ in changes if old), -1)
        self._count((new for _, new in changes if new), 1)
        self._snapshot = snapshot

    def _count(self, trees: Iterable[Tree], sign: int) -> None:
        hosts, capacity, holders = self._totals
        for tree in (tree for tree in trees if not tree.root.is_pool):
            held = [(name, stock.capacity) for one in tree.providers for name, stock in one.stocks.items()]
            hosts += sign
            for name, amount in held:
                capacity[name] += sign * max(amount, 0)
            for name in dict(held):
                holders[name] += sign
        self._totals = Totals(hosts, capacity, holders)
