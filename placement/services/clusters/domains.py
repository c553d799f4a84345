"""The domains that might hold a cluster, tightest first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from placement.engine.state.state import State, When
from placement.engine.state.workloads import Spec
from placement.model.labels import Label
from placement.model.topology import HostLabel
from placement.model.tree import Tree


class Domain(NamedTuple):
    labels: tuple[Label, ...]
    """The label that the cluster is within, and then the looser ones of its hosts. A missing value is empty."""
    trees: Sequence[Tree]
    tightness: tuple[float, ...]
    """For each class, the share of the free room that the cluster would take, largest first."""

    @property
    def may_hold_it(self) -> bool:
        return self.tightness[0] <= 1


def useful_roots(state: State, specs: Iterable[Spec], when: When) -> set[int]:
    """Returns the root ids of the trees that may have room for a member of some group."""
    found: set[int] = set()
    for spec in specs:
        with state.host_rows(spec.query, when) as hosts:
            found.update(hosts.root_ids[hosts.has_room].tolist())
    return found


def by_tightness(state: State, keys: Sequence[str], asked: Counter[str], useful: set[int]) -> list[Domain]:
    """Returns the values of the first key. Racks with one name are told apart by the looser keys that follow."""
    labels, by_values = [HostLabel(state.snapshot.labels, key) for key in keys], defaultdict(list)
    for tree in state.hosts:
        if (values := tuple([label.of(tree) or "" for label in labels]))[0]:
            by_values[values].append(tree)
    domains = []
    for values, trees in sorted(by_values.items()):
        free = _free(state, [tree for tree in trees if tree.root_id in useful], asked)
        shares = [amount / free[name] if free[name] else math.inf for name, amount in asked.items()]
        domains.append(Domain(tuple(map(Label, keys, values)), trees, tuple(sorted(shares, reverse=True))))
    return sorted(domains, key=lambda domain: domain.tightness, reverse=True)


def _free(state: State, trees: Iterable[Tree], classes: Iterable[str]) -> Counter[str]:
    providers, reaches = {}, {}
    for tree in trees:
        providers.update({one.id: one for one in tree.providers})
        reached = state.snapshot.pools.reached_from(tree)
        reaches[id(reached)] = reached
    providers.update({pool.provider.id: pool.provider for reached in reaches.values() for pool in reached})
    free: Counter[str] = Counter()
    for provider in providers.values():
        for name in provider.stocks.keys() & classes:
            free[name] += state.stocks.stock(provider, name).free
    return free
