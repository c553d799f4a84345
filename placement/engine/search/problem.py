"""One anchor's question with identities stripped away, so that alike anchors are solved once.

Providers are positions in the anchor's reach, and a set of providers is a bit mask.
"""

import functools
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

Assignment = tuple[int, ...]
"""The position of the provider that fills each slot of a query. It is `Divided` if the query splits a group."""
Part = tuple[tuple[int, tuple[int, ...]], ...]
"""A split group's providers, ascending, each with its share of each class."""


class Divided(tuple[int, ...]):
    """The providers of the slots, and after them those of the split groups."""

    whole: Assignment
    parts: tuple[Part, ...]

    def __new__(cls, whole: Assignment, parts: tuple[Part, ...]) -> "Divided":
        self = super().__new__(cls, [*whole, *[at for part in parts for at, _ in part]])
        self.whole, self.parts = whole, parts
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Divided) and self.whole == other.whole and self.parts == other.parts

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash((self.whole, self.parts))


@dataclass(frozen=True, eq=False, slots=True)
class Ancestry:
    """Masks by provider. Each includes the provider itself."""

    above: tuple[int, ...]
    below: tuple[int, ...]
    whole_tree: tuple[int, ...]
    places: tuple[int, ...]
    """Equal for providers that can trade places without changing any ancestry: leaves under the same providers."""


class Problem(NamedTuple):
    domains: tuple[int, ...]
    """By kind, the providers that could fill one of its slots if there were no other slot."""
    rooms: tuple[tuple[int, ...], ...]
    """By provider, the room in each contended class."""
    clauses: tuple[int, ...]
    """By trait clause of the unsuffixed group, the providers that meet it."""
    ancestry: Ancestry | None
    """None when the query does not care."""
    units: tuple[tuple[tuple[int, int], ...], ...] = ()
    """If a group is split: by provider, its smallest share and its step in each contended class."""

    @property
    def providers(self) -> int:
        """All that may have a part in a solution."""
        return functools.reduce(operator.or_, self.domains, 0)


@functools.lru_cache(4096)
def ancestry_of(parents: tuple[int | None, ...], size: int) -> Ancestry:
    """Ancestry among the first `size` nodes of a forest. Later nodes only link them."""
    import networkx  # it takes 11 MB, and a flat fleet never needs it

    forest: networkx.DiGraph[int] = networkx.DiGraph()
    forest.add_nodes_from(range(len(parents)))
    forest.add_edges_from((parent, child) for child, parent in enumerate(parents) if parent is not None)

    def mask(nodes: set[int]) -> int:
        return sum(1 << node for node in nodes if node < size)

    above = tuple(mask(networkx.ancestors(forest, node) | {node}) for node in range(size))
    below = tuple(mask(networkx.descendants(forest, node) | {node}) for node in range(size))
    tree_of = {
        node: tree for nodes in networkx.weakly_connected_components(forest) for tree in [mask(nodes)] for node in nodes
    }
    first_at: dict[tuple[int, int], int] = {}
    places = tuple(
        first_at.setdefault((tree_of[node], above[node] ^ below[node]), node) if below[node] == 1 << node else node
        for node in range(size)
    )
    return Ancestry(above, below, tuple(tree_of[node] for node in range(size)), places)


def members(mask: int) -> Iterator[int]:
    """The positions in a mask, ascending."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
