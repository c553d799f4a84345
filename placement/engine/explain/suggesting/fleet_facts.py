"""What a fleet's trees are like, as far as a rewrite of a query needs to know."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from placement.engine.explain.constraints import Constraint
from placement.model.tree import Tree


class FleetFacts:
    """Taken from emptied trees, for a query with this `conflict`."""

    def __init__(self, trees: Iterable[Tree], conflict: Sequence[Constraint], max_groups: int) -> None:
        self.conflict, self.max_groups = conflict, max_groups
        self.largest: defaultdict[str, int] = defaultdict(int)
        """By class, the most that any provider gives."""
        self.pieces: defaultdict[str, set[int]] = defaultdict(set)
        """By class, the most that each provider gives, in trees that have several such providers, and pools."""
        self.traits_with: defaultdict[str, set[str]] = defaultdict(set)
        self.root_traits: set[str] = set()
        self.root_aggregates: set[str] = set()
        """Both as held by a root that has children, and by none of them."""
        for tree in trees:
            self._note(tree)

    def _note(self, tree: Tree) -> None:
        if len(tree.providers) > 1:
            self.root_traits |= tree.root.traits.difference(*tree.layout.traits[1:])
            self.root_aggregates |= tree.root.aggregates.difference(*tree.layout.aggregates[1:])
        seen = defaultdict(list)
        for provider in tree.providers:
            for name, stock in provider.stocks.items():
                seen[name].append(stock.room - stock.room % stock.step_size)
                self.traits_with[name] |= provider.traits
        for name, pieces in seen.items():
            self.largest[name] = max(self.largest[name], *pieces)
            self.pieces[name].update(filter(None, pieces) if len(pieces) > 1 or tree.root.is_pool else ())
