"""Provider trees as the search sees them: immutable, and sharing whatever is alike between them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.model.inventory import Stock
from placement.model.names import SHARING_TRAIT

_SHARED_VALUES = 20_000
"""Bounds the tables that share equal values. Dropping an entry loses some sharing and nothing else."""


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


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """Who is whose parent, and which units of which classes each provider sells. Compared by identity."""

    parents: tuple[int | None, ...]
    units: tuple[tuple[int, str, int, int], ...]
    """Provider position, class, min_unit and step_size, in the order of `Tree.rooms`."""


@dataclass(frozen=True, eq=False, slots=True)
class Layout:
    """Everything that decides a match except identity and room. Compared by identity."""

    shape: Shape
    traits: tuple[frozenset[str], ...]
    aggregates: tuple[frozenset[str], ...]


_shape = functools.lru_cache(_SHARED_VALUES)(Shape)
_layout = functools.lru_cache(_SHARED_VALUES)(Layout)


@functools.lru_cache(_SHARED_VALUES)
def shared(names: frozenset[str]) -> frozenset[str]:
    """One object for all equal sets of names."""
    return names


class Tree:
    """A root and its descendants at one version, parents before children."""

    __slots__ = ("layout", "providers", "rooms", "root_id", "structure_version", "summary", "uuids", "version")

    def __init__(self, providers: Sequence[Provider], version: int = 0, structure_version: int = 0) -> None:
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
        self.layout = _layout(_shape(parents, tuple(units)), traits, aggregates)
        self.rooms: tuple[int, ...] = tuple([stock.room for held in stocks for stock in held.values()])
        self.summary: str | None = None
        """Where the renderer keeps this tree's encoded summary."""

    @property
    def root(self) -> Provider:
        return self.providers[0]

    def __repr__(self) -> str:
        return f"Tree({list(self.providers)!r})"


class Pool(NamedTuple):
    """A sharing provider, with the tree that it stands in."""

    tree: Tree
    position: int

    @property
    def provider(self) -> Provider:
        return self.tree.providers[self.position]


def pools_in(trees: Sequence[Tree]) -> list[Pool]:
    return [Pool(tree, at) for tree in trees for at, provider in enumerate(tree.providers) if provider.is_pool]
