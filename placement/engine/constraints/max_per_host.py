"""No host has more than so many members."""

from collections.abc import Hashable, Mapping

from placement.engine.constraints.constraint import Rule
from placement.model.tree import Tree


class MaxPerHost(Rule):
    spans_hosts = False

    def __init__(self, limit: int, present: Mapping[int, int]) -> None:
        """`present` counts the members so far, by root id."""
        self._limit = limit
        self._left: dict[Hashable, int] = {root: max(0, limit - count) for root, count in present.items()}

    def domain(self, host: Tree) -> Hashable:
        return host.root_id

    def most(self, domain: Hashable) -> int:
        return self._left.get(domain, self._limit)
