"""Trees and pools as they would be with every allocation released."""

import functools
from collections.abc import Sequence

from placement.model.tree import Pool, Tree


def emptied(tree: Tree) -> Tree:
    return Tree(
        [
            provider._replace(stocks={name: stock._replace(used=0) for name, stock in provider.stocks.items()})
            for provider in tree.providers
        ]
    )


def emptied_pools(pools: Sequence[Pool]) -> list[Pool]:
    """Pools that stood in one tree still do."""
    empty = functools.cache(emptied)
    return [Pool(empty(tree), position) for tree, position in pools]
