"""`spread.max_per_host`: no host has more than so many members of a node group."""

from collections.abc import Iterable, Iterator

from placement.engine.constraints.constraint import Constraint
from placement.model.constraints import Violation
from placement.model.phrases import listed
from placement.model.topology import Domain, Topology
from placement.model.tree import Tree


class MaxPerHost(Constraint):
    field = "spread.max_per_host"
    bounds_an_outage = True

    def __init__(self, name: str, limit: int, hosts: Iterable[Tree] = ()) -> None:
        super().__init__(name, Topology({}), hosts)
        self._limit = limit

    def most(self, domain: Domain) -> int:
        return self._limit

    def violations(self) -> Iterator[Violation]:
        if crowded := sorted(
            f"{one.root.name} has {count}" for one, count in self.hosts.items() if count > self._limit
        ):
            yield Violation(self.field, "max_per_host", f"The limit is {self._limit}, but {listed(crowded)}.")
