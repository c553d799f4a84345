"""Numbers the layouts of a fleet, and indexes their providers by resource class, trait and aggregate.

A query then finds the providers that matter to it by arithmetic, however many layouts there are.
"""

import functools
from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import cachetools
import numpy as np

from placement.engine.state.runs import Flags, Floats, Integers, Runs
from placement.model.query import Requirement
from placement.model.tree import Layout, Shape, Tree

_CLASS_LISTS = 256
"""For so many lists of resource classes, the providers that have them are kept."""
_VIEWS, _SMALL_INDEXES, _FEW_TREES = 64, 256, 32


class _Table:
    """Rows of integers, which are appended one at a time and read as NumPy columns."""

    __slots__ = ("_columns", "_numbers", "_width", "append")

    def __init__(self, width: int) -> None:
        self._width, self._numbers = width, array("q")
        self._columns: Integers | None = None
        self.append = self._numbers.extend

    def __len__(self) -> int:
        return len(self._numbers) // self._width

    @property
    def columns(self) -> Integers:
        if self._columns is None or self._columns.size != len(self._numbers):
            self._columns = np.array(self._numbers, np.intp).reshape(-1, self._width).T.copy()
        return self._columns


class NameSets:
    """Numbers sets of traits or of aggregates, and tests a requirement on all of them at once."""

    def __init__(self) -> None:
        self._numbers: dict[frozenset[str], int] = {}
        self._sets_with: defaultdict[str, array[int]] = defaultdict(functools.partial(array, "i"))

    def number(self, names: frozenset[str]) -> int:
        if (number := self._numbers.get(names)) is None:
            number = self._numbers[names] = len(self._numbers)
            for name in names:
                self._sets_with[name].append(number)
        return number

    def meeting(self, requirement: Requirement) -> Flags:
        """Returns whether each set meets a requirement."""
        found = ~self.with_any(requirement.forbidden)
        for clause in requirement.clauses:
            found &= self.with_any(clause)
        return found

    def with_any(self, names: frozenset[str]) -> Flags:
        found = np.zeros(len(self._numbers), bool)
        for name in names:
            if name in self._sets_with:
                found[np.array(self._sets_with[name])] = True
        return found


class LayoutColumns(NamedTuple):
    shape: Integers
    first_provider: Integers
    """The root's index in the `ProviderColumns`."""
    is_cordoned: Integers


class ShapeColumns(NamedTuple):
    stocks: Integers
    first_stock: Integers
    classes: Integers
    first_class: Integers


class ProviderColumns(NamedTuple):
    """Each provider of each layout. Traits and aggregates are the numbers of their sets."""

    traits: Integers
    aggregates: Integers
    aggregates_with_root: Integers
    is_cordoned: Integers
    """Whether a cordon below the root closes it."""


class Givers:
    """The providers, of all layouts, that each have all of some resource classes. They are in the order of layouts."""

    def __init__(self, names: tuple[str, ...], layouts: LayoutColumns, places: Integers, units: Integers) -> None:
        """`places` has the shape and position of each such provider of a shape, and `units` has its stocks."""
        self.names, self._shapes, self._shape_of_layout = names, places[0], layouts.shape
        by_shape = np.bincount(self._shapes, minlength=layouts.shape.max(initial=0) + 1)
        self.by_layout = Runs(by_shape.take(layouts.shape))
        self._places = self.by_layout.spread((by_shape.cumsum() - by_shape).take(layouts.shape))
        self.positions: Integers = places[1].take(self._places)
        self.providers: Integers = layouts.first_provider.take(self.by_layout.owners) + self.positions
        """Each one's index in the `ProviderColumns`."""
        self.stocks: Integers = units[0].take(self._places, axis=1)
        """By resource class and provider, the stock's index among the stocks of its tree."""
        self._units = units[1:] if (units[1:] != 1).any() else None

    def __len__(self) -> int:
        return len(self.providers)

    def selling(self, amounts: Sequence[int], in_parts: bool) -> Flags:
        """Returns whether each provider's `min_unit` and `step_size` allow these amounts, or some part of each."""
        if self._units is None:
            return np.ones(len(self), bool)
        (min_unit, step), asked = self._units, np.array(amounts)[:, None]
        if in_parts:
            is_valid = -(-np.maximum(min_unit, 1) // step) * step <= asked
        else:
            is_valid = (asked >= min_unit) & (asked % step == 0)
        found: Flags = is_valid.all(axis=0).take(self._places)
        return found

    def among(self, wider: "Givers", flags: Flags) -> Flags:
        """Returns flags of these providers as flags of the givers of fewer classes."""
        if len(wider) == len(self):
            return flags
        found = np.zeros(len(wider), bool)
        found[wider.providers.searchsorted(self.providers[flags])] = True
        return found

    def several_in_shape(self, flags: Flags) -> Flags:
        """Returns, by layout, whether the layouts of its shape have flagged providers at more than one position."""
        is_flagged = np.zeros(len(self._shapes), bool)
        is_flagged[self._places[flags]] = True
        counts = np.bincount(self._shapes[is_flagged], minlength=self._shape_of_layout.max(initial=0) + 1)
        return counts.take(self._shape_of_layout) > 1


class Entries(NamedTuple):
    """The providers of some trees that each have all of some resource classes."""

    by_host: Runs
    givers: Integers
    """Each provider's index in the `Givers`."""
    stocks: Sequence[Integers]
    """By resource class and provider, the stock's index in the rows' amounts."""


class HostClasses(NamedTuple):
    """Every resource class of every one of some trees."""

    by_host: Runs
    numbers: Integers
    """Each one's number in the `Layouts`."""
    of_stock: Integers
    """Which of them each stock belongs to."""

    def sum(self, amounts: Floats) -> Floats:
        """Adds up the amounts of each tree's stocks by class."""
        if len(self.numbers) == len(amounts):
            return amounts
        return np.bincount(self.of_stock, amounts, len(self.numbers)).astype(float, copy=False)


class Index:
    """Says where each of some trees has which stock. It never changes, and holds for any usage."""

    def __init__(self, known: "Layouts", layouts: Integers) -> None:
        self.known, self.layouts = known, layouts
        self._shapes = known.columns.shape.take(layouts)
        self.sizes: Integers = known.shapes.stocks.take(self._shapes)
        self.starts: Integers = self.sizes.cumsum() - self.sizes
        self._entries: dict[tuple[str, ...], Entries] = {}

    @functools.cached_property
    def stocks(self) -> Runs:
        return Runs(self.sizes)

    @functools.cached_property
    def classes(self) -> HostClasses:
        known, shapes = self.known, self.known.shapes
        by_host = Runs(shapes.classes.take(self._shapes))
        numbers = known.classes.take(by_host.spread(shapes.first_class.take(self._shapes)))
        in_host = known.stock_classes.take(self.stocks.spread(shapes.first_stock.take(self._shapes)))
        return HostClasses(by_host, numbers, by_host.starts.take(self.stocks.owners) + in_host)

    def entries(self, givers: Givers) -> Entries:
        if (entries := self._entries.get(givers.names)) is None:
            if len(self._entries) >= _CLASS_LISTS:
                self._entries.clear()
            by_host = Runs(givers.by_layout.counts.take(self.layouts), interleaved=True)
            found = by_host.spread(givers.by_layout.starts.take(self.layouts))
            stocks = givers.stocks.take(found, axis=1) + self.starts.take(by_host.owners)
            entries = self._entries[givers.names] = Entries(by_host, found, list(stocks))
        return entries


class View:
    """The layouts, in the classes that their roots' membership of some aggregates tells apart."""

    def __init__(self, aggregates: frozenset[str]) -> None:
        self._aggregates = aggregates
        self._numbers: dict[frozenset[str], int] = {}
        self.samples: list[Tree] = []
        """One tree of each class."""
        self.classes: Integers = np.empty(0, np.intp)
        """The class of each layout."""

    def extend(self, by_layout: Sequence[Tree]) -> None:
        added = []
        for tree in by_layout[len(self.classes) :]:
            added.append(self._numbers.setdefault(self._aggregates & tree.root.aggregates, len(self._numbers)))
            if added[-1] == len(self.samples):
                self.samples.append(tree)
        if added:
            self.classes = np.concatenate([self.classes, added])


class Layouts:
    """Holds every layout that it has met. It only grows, so no number changes. Its user holds the columns' lock."""

    def __init__(self) -> None:
        self.traits, self.aggregates = NameSets(), NameSets()
        self.class_numbers: dict[str, int] = {}
        self.has_cordoned_children = False
        self._numbers: dict[Layout, int] = {}
        self._shape_numbers: dict[Shape, int] = {}
        self._samples: list[Tree] = []
        self._layouts, self._providers, self._shapes = _Table(3), _Table(4), _Table(4)
        self._places, self._stocks, self._classes = _Table(2), _Table(1), _Table(1)
        """Of each shape in turn: its providers, its stocks, and its resource classes."""
        self._by_class: defaultdict[str, _Table] = defaultdict(functools.partial(_Table, 4))
        """For each stock of a class: its provider's row in `_places`, its index in its tree, and its units."""
        self._givers: cachetools.LRUCache[tuple[str, ...], Givers] = cachetools.LRUCache(_CLASS_LISTS)
        self._views: cachetools.LRUCache[frozenset[str], View] = cachetools.LRUCache(_VIEWS)
        self._indexes: cachetools.LRUCache[bytes, Index] = cachetools.LRUCache(_SMALL_INDEXES)

    def __len__(self) -> int:
        return len(self._samples)

    @property
    def columns(self) -> LayoutColumns:
        return LayoutColumns(*self._layouts.columns)

    @property
    def providers(self) -> ProviderColumns:
        return ProviderColumns(*self._providers.columns)

    @property
    def shapes(self) -> ShapeColumns:
        return ShapeColumns(*self._shapes.columns)

    @property
    def classes(self) -> Integers:
        """From a shape's `first_class` on, the numbers of its resource classes."""
        found: Integers = self._classes.columns[0]
        return found

    @property
    def stock_classes(self) -> Integers:
        """From a shape's `first_stock` on, which of the shape's resource classes each stock has."""
        found: Integers = self._stocks.columns[0]
        return found

    def number(self, tree: Tree) -> int:
        """Returns the number of a tree's layout."""
        number = self._numbers.get(tree.layout)
        return self._add(tree) if number is None else number

    def givers(self, names: tuple[str, ...]) -> Givers:
        """Returns the providers that have all of these resource classes."""
        if (givers := self._givers.get(names)) is None:
            tables = [(self._by_class.get(name) or _Table(4)).columns for name in names]
            places = tables[0][0] if tables else np.arange(len(self._places))
            for table in tables[1:]:
                places = np.intersect1d(places, table[0], assume_unique=True)
            units = np.empty((3, len(names), len(places)), np.intp)
            for at, table in enumerate(tables):
                units[:, at] = table[1:, table[0].searchsorted(places)]
            givers = self._givers[names] = Givers(names, self.columns, self._places.columns[:, places], units)
        return givers

    def index(self, layouts: Integers) -> Index:
        """Returns the index of trees with these layouts. A few hosts are scored again and again, so theirs is kept."""
        if len(layouts) > _FEW_TREES:
            return Index(self, layouts)
        if (index := self._indexes.get(key := layouts.tobytes())) is None:
            index = self._indexes[key] = Index(self, layouts)
        return index

    def view(self, aggregates: frozenset[str]) -> View:
        if (view := self._views.get(aggregates)) is None:
            view = self._views[aggregates] = View(aggregates)
        view.extend(self._samples)
        return view

    def _add(self, tree: Tree) -> int:
        layout, number_of = tree.layout, self.aggregates.number
        if (shape := self._shape_numbers.get(layout.shape)) is None:
            shape = self._add_shape(layout.shape)
        self._layouts.append((shape, len(self._providers), layout.cordoned))
        of_root, closed = layout.aggregates[0], set(layout.cordoned_children)
        for at, (traits, own) in enumerate(zip(layout.traits, layout.aggregates, strict=True)):
            with_root = of_root if own <= of_root else own | of_root
            self._providers.append((self.traits.number(traits), number_of(own), number_of(with_root), at in closed))
        self.has_cordoned_children |= bool(closed)
        self._samples.append(tree)
        if self._givers:
            self._givers.clear()
        return self._numbers.setdefault(layout, len(self._numbers))

    def _add_shape(self, shape: Shape) -> int:
        number, first_place, own = len(self._shape_numbers), len(self._places), dict[str, int]()
        for position in range(len(shape.parents)):
            self._places.append((number, position))
        for index, (position, name, min_unit, step) in enumerate(shape.units):
            self._by_class[name].append((first_place + position, index, min_unit, step))
        classes = [own.setdefault(unit[1], len(own)) for unit in shape.units]
        self._shapes.append((len(classes), len(self._stocks), len(own), len(self._classes)))
        self._stocks.append(classes)
        self._classes.append([self.class_numbers.setdefault(name, len(self.class_numbers)) for name in own])
        return self._shape_numbers.setdefault(shape, number)
