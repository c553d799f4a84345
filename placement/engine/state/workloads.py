"""Consumers as a plan sees them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.engine.constraints.ties import Tie
from placement.engine.state.overlay import Take
from placement.model.query import Query
from placement.model.records import Mappings
from placement.model.tree import Tree


@dataclass(eq=False, slots=True)
class Request:
    """What some consumers need of a new host. Compared by identity, which is quick."""

    query: Query
    is_shape: bool = False
    """Whether it was made from what a consumer holds, since its own request is not known."""
    amounts: Counter[str] = field(init=False)

    def __post_init__(self) -> None:
        self.amounts = self.query.totals()


@dataclass(eq=False, slots=True)
class Resident:
    uuid: str
    request: Request
    host: Tree | None = None
    """None for the request that room is being made for."""
    own: Sequence[Take] = ()
    pooled: Sequence[Take] = ()
    ties: tuple[Tie, ...] = ()
    pinned: str | None = None
    """Why no plan moves it."""

    @property
    def sort(self) -> Hashable:
        """Equal for residents that could take each other's place."""
        return self.request, keys_of(self.pooled), self.ties

    @property
    def holds_only_pools(self) -> bool:
        return bool(self.pooled) and not self.own


class Place(NamedTuple):
    """Where a resident would go, with all that it would hold."""

    host: Tree
    takes: Sequence[Take]
    mappings: Callable[[], Mappings]


ResidentsOn = Callable[[Sequence[Tree]], list[Resident]]
"""A consumer is always the same object."""


def own_amounts(residents: Iterable[Resident]) -> Counter[str]:
    """By class, what they hold of their hosts, and not of pools."""
    held: Counter[str] = Counter()
    for resident in residents:
        for _, name, amount in resident.own:
            held[name] += amount
    return held


def keys_of(takes: Sequence[Take]) -> frozenset[tuple[int, str, int]]:
    return frozenset([(provider.id, name, amount) for provider, name, amount in takes])


def but_for(takes: Sequence[Take], keys: frozenset[tuple[int, str, int]]) -> list[Take]:
    return [take for take in takes if (take[0].id, *take[1:]) not in keys]
