"""No two claims share a domain."""

from collections.abc import Callable, Hashable, Set

from placement.engine.constraints.constraint import Rule
from placement.model.tree import Tree


class Apart(Rule):
    def __init__(self, domain_of: Callable[[Tree], Hashable], taken: Set[Hashable]) -> None:
        self._domain_of, self._taken = domain_of, taken

    def domain(self, host: Tree) -> Hashable:
        return self._domain_of(host)

    def most(self, domain: Hashable) -> int:
        return 0 if domain in self._taken else 1
