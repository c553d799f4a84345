"""What a fleet's trees are like, as far as a rewrite of a query needs to know."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from placement.engine.explain.constraints import Constraint
from placement.model.tree import Tree


class FleetFacts:
    """What a rewrite needs to know of the emptied trees, and of the query's `conflict`."""

    def __init__(self, trees: Iterable[Tree], conflict: Sequence[Constraint], max_groups: int) -> None:
        self.conflict, self.max_groups = conflict, max_groups
        self.largest: defaultdict[str, int] = defaultdict(int)
        """The most that any provider gives, by class."""
        self.pieces: defaultdict[str, set[int]] = defaultdict(set)
        """The most that each provider gives, by class. Only pools and trees with several such providers count."""
        self.traits_with: defaultdict[str, set[str]] = defaultdict(set)
        self.root_traits: set[str] = set()
        self.root_aggregates: set[str] = set()
        """The aggregates that a root with children has, and none of its children.

        `root_traits` is the same for traits.
        """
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
