"""The hosts that could take a member, by failure domain, on one snapshot."""

from collections import defaultdict
from collections.abc import Iterable

from placement.db.core.transaction import Transaction
from placement.engine.budget import Budget
from placement.engine.hosts import Anchor
from placement.engine.ledger import Ledger
from placement.engine.search.search import Search
from placement.model.errors import TooComplex
from placement.model.node_groups import Domain
from placement.model.query import Query
from placement.model.tree import Tree
from placement.services import anchors
from placement.services.labels import HostLabel


class Supply:
    def __init__(self, tx: Transaction, query: Query, domains: HostLabel, budget: int) -> None:
        self._tx, self._domains, self.budget = tx, domains, budget
        self.pools = anchors.load_pools(tx)
        self.search = Search(query, self.pools, Budget(budget))
        self.hosts: defaultdict[Domain, list[Anchor]] = defaultdict(list)
        """Those with room for a member now."""
        for tree, host_class, _ in self.search.viable(anchors.narrowed(tx, query, self.pools)):
            self.hosts[domains.of(tree)].append((tree, host_class))

    def trees_in(self, domains: Iterable[Domain]) -> dict[Domain, list[Tree]]:
        """With room or without."""
        found: dict[Domain, list[Tree]] = {domain: [] for domain in domains}
        for tree in anchors.every_tree(self._tx) if found else ():
            if (domain := self._domains.of(tree)) in found:
                found[domain].append(tree)
        return found

    def possible_domains(self) -> list[str]:
        """The values where a member could fit if the hosts were empty."""
        full = self.trees_in(value for value in self._domains.values if not self.hosts[value])
        hopeless = {value for value, trees in full.items() if not any(map(self._fits_when_empty, trees))}
        if hopeless:
            self.check_budget()
        return sorted(self._domains.values - hopeless)

    def check_budget(self) -> None:
        """For before concluding that there is no room."""
        if self.search.budget.exhausted:
            raise TooComplex(
                f"The search used its budget of {self.budget} steps (search_budget) without finding room for the "
                "members or proving that there is none."
            )

    def _fits_when_empty(self, tree: Tree) -> bool:
        site = Ledger(self.search).site(tree)
        rooms = [stock._replace(used=0).room for stock in site.stocks]
        return self.search.solutions(site.host_class, rooms).first is not None
