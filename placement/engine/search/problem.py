"""States what a query asks of one anchor without naming any provider, so that alike anchors are solved once.

Providers are positions in the anchor's reach, and a set of providers is a bit mask.
"""

import functools
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

Assignment = tuple[int, ...]
"""The position of the provider that fills each slot of a query. It is `Divided` if the query splits a group."""
Part = tuple[tuple[int, tuple[int, ...]], ...]
"""A split group's providers, ascending, each with its share of each class."""


class Divided(tuple[int, ...]):
    """An assignment with split groups. It lists the providers of the slots, and then those of the split groups."""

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
    """Masks of the providers above, below and in one tree with each provider. Each includes the provider itself."""

    above: tuple[int, ...]
    below: tuple[int, ...]
    whole_tree: tuple[int, ...]
    places: tuple[int, ...]
    """A number that is equal for providers that can trade places: leaves under the same providers."""


class Problem(NamedTuple):
    """All that the solver needs to know of one anchor."""

    domains: tuple[int, ...]
    """For each kind, the providers that could fill one of its slots if there were no other slot."""
    rooms: tuple[tuple[int, ...], ...]
    """The room of each provider in each contended class."""
    clauses: tuple[int, ...]
    """The providers that meet each trait clause of the unsuffixed group."""
    ancestry: Ancestry | None
    """The providers' ancestry, or None if the query does not depend on it."""
    units: tuple[tuple[tuple[int, int], ...], ...] = ()
    """Each provider's smallest share and step in each contended class. It is empty unless a group is split."""

    @property
    def providers(self) -> int:
        """A mask of all the providers that may have a part in a solution."""
        return functools.reduce(operator.or_, self.domains, 0)


@functools.lru_cache(4096)
def ancestry_of(parents: tuple[int | None, ...], size: int) -> Ancestry:
    """Returns the ancestry among the first `size` nodes of a forest. Later nodes only link them."""
    import networkx  # it takes 11 MB, and a flat fleet never needs it

    forest: networkx.DiGraph[int] = networkx.DiGraph()
    forest.add_nodes_from(range(len(parents)))
    forest.add_edges_from((parent, child) for child, parent in enumerate(parents) if parent is not None)

    def mask(nodes: set[int]) -> int:
        return sum(1 << node for node in nodes if node < size)

    above = tuple(mask(networkx.ancestors(forest, node) | {node}) for node in range(size))
    below = tuple(mask(networkx.descendants(forest, node) | {node}) for node in range(size))
    tree_of: dict[int, int] = {}
    for nodes in networkx.weakly_connected_components(forest):
        tree_of |= dict.fromkeys(nodes, mask(nodes))
    first_at: dict[tuple[int, int], int] = {}
    places = tuple(
        first_at.setdefault((tree_of[node], above[node] ^ below[node]), node) if below[node] == 1 << node else node
        for node in range(size)
    )
    return Ancestry(above, below, tuple(tree_of[node] for node in range(size)), places)


def able(problem: Problem, kinds: Iterable[int]) -> int:
    """Returns a mask of the providers that could fill a slot of any of these kinds."""
    return functools.reduce(operator.or_, (problem.domains[at] for at in kinds), 0)


def members(mask: int) -> Iterator[int]:
    """Yields the positions in a mask, ascending."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
