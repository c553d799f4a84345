"""The bound on searches that a request makes beyond those of its query."""

from collections.abc import Iterable

from placement.engine.budget import Budget
from placement.engine.search.host_class import HostClass
from placement.engine.search.solutions import Solutions
from placement.model.tree import Tree

OVERHEAD = 10
"""The units that any step costs, however small."""
_FREE_WORK = 150_000
_FREE_WORK_PER_PROVIDER = 100


class Effort:
    """Has a share that grows with the fleet, and takes what exceeds it from the budget. Then it raises `GaveUp`."""

    def __init__(self, budget: Budget, trees: Iterable[Tree]) -> None:
        self.budget = budget
        self._free = _FREE_WORK + _FREE_WORK_PER_PROVIDER * sum(len(tree.providers) for tree in trees)
        self._paid: set[Solutions] = set()

    def spend(self, units: int) -> None:
        self._free -= units
        if self._free < 0:
            self.budget.spend(units)

    def look(self, host_class: HostClass) -> None:
        """Pays for holding each provider against each kind of slot."""
        self.spend(OVERHEAD + len(host_class.compiled.kinds) * host_class.size)

    def descend(self, host_class: HostClass) -> None:
        """Pays for filling every slot once. The bounds tried at each slot cost more than linearly in the kinds."""
        kinds = len(host_class.compiled.kinds)
        self.spend(len(host_class.compiled.slots) * (OVERHEAD + host_class.size + 3 * kinds + kinds**2 // 16))

    def solved(self, host_class: HostClass, solutions: Solutions) -> None:
        """Pays for a first solution, unless it was remembered."""
        self.look(host_class)
        if solutions.first and solutions not in self._paid:
            self._paid.add(solutions)
            self.descend(host_class)
