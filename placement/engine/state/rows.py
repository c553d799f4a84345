"""The stocks of some trees as flat NumPy arrays. A question reads only the stocks of the classes that it names."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence

import cachetools
import numpy as np

from placement.engine.state.layouts import Index, Layouts
from placement.engine.state.runs import Floats, Integers, Runs
from placement.model.inventory import Stock
from placement.model.tree import Tree

_MEASURES = 8


class Rows:
    """Some trees. Their amounts stand tree after tree, each in the order of `Shape.units`."""

    def __init__(self, index: Index, root_ids: Integers, free: Floats, capacity: Floats, max_unit: Floats) -> None:
        self.index, self.root_ids, self.capacity, self.max_unit = index, root_ids, capacity, max_unit
        self.free = free
        """Negative where a stock is over-full."""
        self._writes = np.zeros(len(root_ids), np.intp)
        self._measured: cachetools.LRUCache[Hashable, tuple[Integers, Floats]] | None = None

    @classmethod
    def of(cls, known: Layouts, trees: Sequence[Tree]) -> "Rows":
        index = known.index(np.array([known.number(tree) for tree in trees], np.intp))
        return cls(index, np.array([tree.root_id for tree in trees], np.intp), *_amounts(trees))

    def __len__(self) -> int:
        return len(self.root_ids)

    @property
    def known(self) -> Layouts:
        return self.index.known

    @property
    def layouts(self) -> Integers:
        return self.index.layouts

    def take(self, which: Integers) -> "Rows":
        """Returns a copy of the trees at these indexes."""
        index = self.known.index(self.layouts.take(which))
        stocks = index.stocks.spread(self.index.starts.take(which))
        amounts = (one.take(stocks) for one in (self.free, self.capacity, self.max_unit))
        return Rows(index, self.root_ids.take(which), *amounts)

    def joined(self, other: "Rows") -> "Rows":
        """Returns a copy of these trees, followed by the other's."""
        pairs = zip(self._arrays, other._arrays, strict=True)
        layouts, root_ids, *amounts = map(np.concatenate, pairs)
        return Rows(self.known.index(layouts), root_ids, *amounts)

    def copy(self) -> "Rows":
        return Rows(self.index, self.root_ids, self.free.copy(), self.capacity.copy(), self.max_unit.copy())

    def with_free(self, free: Floats) -> "Rows":
        return Rows(self.index, self.root_ids, free, self.capacity, self.max_unit)

    def span(self, row: int) -> slice:
        """Returns where the amounts of one tree stand."""
        start = self.index.starts[row]
        return slice(start, start + self.index.sizes[row])

    def set_free(self, row: int, free: Floats | Sequence[int]) -> None:
        self.free[self.span(row)] = free
        self._writes[row] += 1

    def put(self, trees: Sequence[Tree], rows: Integers) -> None:
        """Writes the amounts of trees into the rows of trees that have the same layouts."""
        stocks = self.span(rows[0]) if len(rows) == 1 else Runs(self.index.sizes[rows]).spread(self.index.starts[rows])
        self.free[stocks], self.capacity[stocks], self.max_unit[stocks] = _amounts(trees)
        self._writes[rows] += 1

    def total(self, name: str, amounts: Floats) -> Floats:
        """Returns each tree's sum of `free` or of `capacity` in one class."""
        by_host, _, (stocks,) = self.index.entries(self.known.givers((name,)))
        return by_host.sum(amounts.take(stocks))

    def measured(self, key: Hashable, measure: Callable[["Rows"], Floats]) -> Floats:
        """Returns a measure that has the trees along its last axis. The caller must not change it.

        It is for a measure that reads every class. Under an equal key, only the trees that changed are measured again.
        """
        if len(self) == 1:
            return measure(self)
        if self._measured is None:
            self._measured = cachetools.LRUCache(_MEASURES)
        if key not in self._measured:
            self._measured[key] = self._writes.copy(), measure(self)
        writes, found = self._measured[key]
        if len(changed := np.flatnonzero(writes != self._writes)):
            found[..., changed], writes[changed] = measure(self.take(changed)), self._writes[changed]
        return found

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.layouts, self.root_ids, self.free, self.capacity, self.max_unit


class ByClass:
    """A number for each resource class, which can be looked up for many stocks at once. Other classes have zero."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self.values = values
        self._known: tuple[Mapping[str, int], Floats] = {}, np.empty(0)

    def of(self, rows: Rows) -> Floats:
        """Returns the number of each of the rows' `index.classes`."""
        (known, found), numbers = self._known, rows.known.class_numbers
        if known is not numbers or len(found) != len(numbers):
            found = np.array([self.values.get(name, 0) for name in numbers], float)
            self._known = numbers, found
        return found.take(rows.index.classes.numbers)


def _amounts(trees: Sequence[Tree]) -> tuple[Floats, Floats, Floats]:
    stocks = (held for tree in trees for one in tree.providers for held in one.stocks.values())
    numbers = np.fromiter(itertools.chain.from_iterable(stocks), float)
    capacity, used, _, max_unit, _ = numbers.reshape(-1, len(Stock._fields)).T
    return capacity - used, capacity.copy(), max_unit.copy()
