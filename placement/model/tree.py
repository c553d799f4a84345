"""Provider trees as the search sees them: immutable, and sharing whatever is alike between them."""

import functools
import struct
import weakref
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from placement.model.attributes import Attributes
from placement.model.inventory import Stock
from placement.model.names import SHARING_TRAIT

Value = TypeVar("Value")
_SHARED_VALUES = 20_000
"""Bounds the table that shares equal sets of names. Dropping an entry loses some sharing and nothing else."""
_CLASS_SETS = 4
"""For so many sets of classes, a shape keeps what `with_only` has returned."""
FIELD_BITS = 64
"""The width of each number in an integer that `packed` makes."""
TOP_BIT = 1 << FIELD_BITS - 1
_NO_CORDONS: Mapping[int, str] = {}
_NO_ATTRIBUTES: Mapping[str, Attributes] = {}


class Provider(NamedTuple):
    id: int
    uuid: str
    name: str
    parent: int | None
    """The parent's position in its tree, which is always before the child's."""
    traits: frozenset[str]
    aggregates: frozenset[str]
    stocks: Mapping[str, Stock]

    @property
    def is_pool(self) -> bool:
        return SHARING_TRAIT in self.traits


@dataclass(frozen=True, eq=False)
class Shape:
    """Who is whose parent, and which units of which classes each provider sells. Compared by identity."""

    parents: tuple[int | None, ...]
    units: tuple[tuple[int, str, int, int], ...]
    """Provider position, class, min_unit and step_size, in the order of `Tree.rooms`."""
    _narrowed: dict[frozenset[str], tuple["Shape", tuple[int, ...]]] = field(default_factory=dict, repr=False)

    @functools.cached_property
    def lineages(self) -> list[tuple[int, ...]]:
        """By position, the provider and its ancestors, upwards."""
        found: list[tuple[int, ...]] = []
        for position, parent in enumerate(self.parents):
            found.append((position, *(() if parent is None else found[parent])))
        return found

    def with_only(self, classes: frozenset[str]) -> tuple["Shape", tuple[int, ...]]:
        """Returns the shape that has only the stocks of these classes, and the index of each of those in `units`."""
        if (found := self._narrowed.get(classes)) is None:
            if len(self._narrowed) >= _CLASS_SETS:
                self._narrowed.clear()
            indexes = tuple([index for index, unit in enumerate(self.units) if unit[1] in classes])
            found = self._narrowed[classes] = _shape(self.parents, tuple([self.units[at] for at in indexes])), indexes
        return found


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class Layout:
    """Everything that decides a match except identity and room. Compared by identity."""

    shape: Shape
    traits: tuple[frozenset[str], ...]
    aggregates: tuple[frozenset[str], ...]
    cordoned: bool
    cordoned_children: tuple[int, ...]
    """The positions of the children that have a cordon, and of all that is under them."""

    def as_seen_with(self, traits: frozenset[str], aggregates: frozenset[str]) -> Hashable:
        """Equal for layouts that a query which names only these cannot tell apart, unless by their shapes."""
        held = tuple(map(traits.intersection, self.traits)), tuple(map(aggregates.intersection, self.aggregates))
        return held, self.cordoned, self.cordoned_children


def _interning(make: Callable[..., Value]) -> Callable[..., Value]:
    """Returns a function that gives one object for equal arguments, for as long as that object is in use.

    A bound on their number would give an unchanged host a new layout, in a fleet with more unlike hosts than that.
    """
    known = weakref.WeakValueDictionary[Hashable, Value]()

    def interned(*fields: Hashable) -> Value:
        return known.get(fields) or known.setdefault(fields, make(*fields))

    return interned


_shape, _layout = _interning(Shape), _interning(Layout)


@functools.lru_cache(_SHARED_VALUES)
def shared(names: frozenset[str]) -> frozenset[str]:
    """One object for all equal sets of names."""
    return names


def packed(numbers: Sequence[int]) -> int:
    """Returns one integer that holds these unsigned numbers side by side, so that one addition changes them all."""
    return int.from_bytes(struct.pack(f"<{len(numbers)}Q", *numbers), "little")


class Tree:
    """A root and its descendants at one version, parents before children."""

    __slots__ = (
        "__weakref__",
        "_rooms",
        "attributes",
        "child_cordons",
        "cordon",
        "layout",
        "packed_rooms",
        "providers",
        "root_id",
        "structure_version",
        "uuids",
        "version",
    )

    def __init__(
        self,
        providers: Sequence[Provider],
        version: int = 0,
        structure_version: int = 0,
        cordon: str | None = None,
        child_cordons: Mapping[int, str] | None = None,
        attributes: Mapping[str, Attributes] | None = None,
    ) -> None:
        """`child_cordons` gives reasons by provider id. Those of other providers than its children are ignored."""
        self.cordon = cordon
        """The reason, if the root is cordoned."""
        self.attributes = attributes or _NO_ATTRIBUTES
        """By UUID, of the providers that have any."""
        self.providers = tuple(providers)
        self.version = version
        self.structure_version = structure_version
        ids, uuids, _, parents, traits, aggregates, stocks = zip(*providers, strict=True)
        self.root_id: int = ids[0]
        self.uuids: tuple[str, ...] = uuids
        units = [
            (position, name, stock.min_unit, stock.step_size)
            for position, held in enumerate(stocks)
            for name, stock in held.items()
        ]
        shape = _shape(parents, tuple(units))
        self.child_cordons: Mapping[int, str] = _NO_CORDONS
        """By provider id, the reason of each cordon below the root."""
        closed: tuple[int, ...] = ()
        if child_cordons and (own := {number: child_cordons[number] for number in ids[1:] if number in child_cordons}):
            self.child_cordons = own
            closed = tuple(at for at, lineage in enumerate(shape.lineages) if any(ids[up] in own for up in lineage))
        self.layout = _layout(shape, traits, aggregates, cordon is not None, closed)
        rooms = [stock.room for held in stocks for stock in held.values()]
        self.packed_rooms = packed([room if 0 <= room < TOP_BIT else TOP_BIT - 1 if room > 0 else 0 for room in rooms])
        """The `rooms` as one integer, in which the top bit of each field is clear."""
        self._rooms: tuple[int, ...] | None = None

    @property
    def rooms(self) -> tuple[int, ...]:
        """The room of each stock. It is built when first needed, since a query needs it of few trees."""
        if self._rooms is None:
            self._rooms = tuple([stock.room for one in self.providers for stock in one.stocks.values()])
        return self._rooms

    @property
    def root(self) -> Provider:
        return self.providers[0]

    @property
    def cordons(self) -> Mapping[int, str]:
        """By provider id, the reason of each cordon, the root's included."""
        return self.child_cordons if self.cordon is None else {self.root_id: self.cordon, **self.child_cordons}

    def is_cordoned(self, position: int) -> bool:
        """Says whether a cordon on this provider or above it closes it. A host's cordon leaves its pools open."""
        if position in self.layout.cordoned_children:
            return True
        return self.cordon is not None and not self.providers[position].is_pool

    def with_stocks(self, stocks_of: Callable[[Provider], Mapping[str, Stock]]) -> "Tree":
        """It has no version, since it was never stored."""
        members = [Provider(*one[:-1], stocks_of(one)) for one in self.providers]
        return Tree(members, 0, self.structure_version, self.cordon, self.child_cordons, self.attributes)

    def __repr__(self) -> str:
        return f"Tree({list(self.providers)!r})"


def attributes_in(trees: Iterable[Tree], uuids: Container[str]) -> dict[str, Attributes]:
    """Returns, by UUID, the attributes of these providers and of their ancestors."""
    return {
        uuid: tree.attributes[uuid]
        for tree in trees
        if tree.attributes
        for own, lineage in zip(tree.uuids, tree.layout.shape.lineages, strict=True)
        if own in uuids
        for above in reversed(lineage)
        if (uuid := tree.uuids[above]) in tree.attributes
    }


class Pool(NamedTuple):
    """A sharing provider, with the tree that it stands in."""

    tree: Tree
    position: int

    @property
    def provider(self) -> Provider:
        return self.tree.providers[self.position]


class Pools:
    """Sharing providers, and which of them each tree reaches."""

    def __init__(self, pools: Iterable[Pool]) -> None:
        self._pools = tuple(pools)
        self.root_ids = frozenset(pool.tree.root_id for pool in self._pools)
        self._by_id = {pool.provider.id: pool for pool in self._pools}
        self._members: defaultdict[str, list[int]] = defaultdict(list)
        for index, pool in enumerate(self._pools):
            for aggregate in pool.provider.aggregates:
                self._members[aggregate].append(index)
        self._by_aggregates: dict[frozenset[str], tuple[Pool, ...]] = {}
        self._by_indexes: dict[frozenset[int], tuple[Pool, ...]] = {}

    def __iter__(self) -> Iterator[Pool]:
        return iter(self._pools)

    def __len__(self) -> int:
        return len(self._pools)

    def get(self, provider_id: int) -> Pool | None:
        return self._by_id.get(provider_id)

    def reached_from(self, tree: Tree) -> tuple[Pool, ...]:
        """Those that share an aggregate with any of its providers, its own too. Equal answers are one object."""
        links = frozenset([uuid for held in tree.layout.aggregates for uuid in held if uuid in self._members])
        if (reached := self._by_aggregates.get(links)) is None:
            indexes = frozenset[int]().union(*(self._members[uuid] for uuid in links))
            if indexes not in self._by_indexes:
                self._by_indexes.setdefault(indexes, tuple([self._pools[index] for index in sorted(indexes)]))
            reached = self._by_aggregates[links] = self._by_indexes[indexes]
        return reached


NO_POOLS = Pools(())


def pools_in(trees: Iterable[Tree]) -> Pools:
    return Pools(
        Pool(tree, at) for tree in trees for at, held in enumerate(tree.layout.traits) if SHARING_TRAIT in held
    )
