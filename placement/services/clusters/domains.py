"""The values of a label that might hold a cluster, tightest first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.engine.budget import Budget
from placement.engine.search.search import Search
from placement.model.labels import Label
from placement.model.snapshot import Snapshot
from placement.model.tree import Pools, Tree
from placement.services.clusters.arranging import Part
from placement.services.labels import HostLabel


class Domain(NamedTuple):
    label: Label
    trees: Sequence[Tree]
    tightness: tuple[float, ...]
    """For each class, the share of the free room that the cluster would take; the largest first."""

    @property
    def may_hold_it(self) -> bool:
        return self.tightness[0] <= 1


def useful_trees(parts: Sequence[Part], snapshot: Snapshot) -> set[Tree]:
    """Those that may have room for a member of some group."""
    useful: set[Tree] = set()
    for query, search_budget in {(growth.query, growth.search_budget) for _, growth in parts}:
        search = Search(query, snapshot.pools, Budget(search_budget))
        search.budget.earn_for(snapshot.trees)
        solved = ((tree, search.solve(tree)[1]) for tree in snapshot.trees if tree not in useful)
        useful.update([tree for tree, found in solved if found.first or found.distinct.gave_up])
    return useful


def by_tightness(key: str, parts: Sequence[Part], snapshot: Snapshot, useful: set[Tree]) -> list[Domain]:
    asked: Counter[str] = Counter()
    for group, growth in parts:
        for name, amount in growth.query.amounts():
            asked[name] += amount * group.node_count
    label, by_value = HostLabel(snapshot.labels, key), defaultdict(list)
    for tree in snapshot.trees:
        if value := label.of(tree):
            by_value[value].append(tree)
    domains = []
    for value, trees in sorted(by_value.items()):
        free = _free(filter(useful.__contains__, trees), snapshot.pools)
        shares = [amount / free[name] if free[name] else math.inf for name, amount in asked.items()]
        domains.append(Domain(Label(key, value), trees, tuple(sorted(shares, reverse=True))))
    return sorted(domains, key=lambda domain: domain.tightness, reverse=True)


def _free(trees: Iterable[Tree], pools: Pools) -> Counter[str]:
    providers, reaches = {}, {}
    for tree in trees:
        providers.update({one.id: one for one in tree.providers})
        reached = pools.reached_from(tree)
        reaches[id(reached)] = reached
    providers.update({pool.provider.id: pool.provider for reached in reaches.values() for pool in reached})
    free: Counter[str] = Counter()
    for provider in providers.values():
        for name, stock in provider.stocks.items():
            free[name] += stock.free
    return free
