"""The domains that might hold a cluster, tightest first."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.state.domains import first_of_each, numbered
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Flags, Floats, Integers
from placement.engine.state.state import State, When
from placement.engine.state.workloads import Spec
from placement.model.labels import Label
from placement.model.topology import HostLabel
from placement.model.tree import Pool


class Domain(NamedTuple):
    labels: tuple[Label, ...]
    """The label that the cluster is within, and then the looser ones of its hosts. A missing value is empty."""
    root_ids: Integers
    tightness: tuple[float, ...]
    """For each class, the share of the free room that the cluster would take, largest first."""

    @property
    def may_hold_it(self) -> bool:
        return self.tightness[0] <= 1


def useful_roots(state: State, specs: Iterable[Spec], when: When) -> Integers:
    """Returns the root ids of the trees that may have room for a member of some group, perhaps more than once."""
    found = []
    for spec in specs:
        with state.host_rows(spec.query, when) as hosts:
            found.append(hosts.root_ids[hosts.has_room])
    return np.concatenate(found)


def by_tightness(state: State, keys: Sequence[str], asked: Counter[str], useful: Integers) -> list[Domain]:
    """Returns the values of the first key. Racks with one name are told apart by the looser keys that follow."""
    labels = [HostLabel(state.snapshot.labels, key) for key in keys]
    aggregates = frozenset(uuid for label in labels for uuid in label.by_aggregate)
    with state.rows() as rows:
        names, numbers = numbered(rows, aggregates, lambda tree: tuple([label.of(tree) or "" for label in labels]))
        root_ids, is_useful = rows.root_ids, np.isin(rows.root_ids, useful)
        room = np.maximum(rows.free, 0)
        own = [np.bincount(numbers, rows.total(name, room) * is_useful, len(names)) for name in asked]
        free = np.array(own) + _free_in_pools(state, list(asked), len(names), rows, numbers, is_useful)
    amounts = np.array([[amount] for amount in asked.values()], float)
    shares = np.divide(amounts, free, out=np.full(free.shape, math.inf), where=free > 0)
    tightness = np.sort(shares, axis=0)[::-1].T.tolist()
    ends = [0, *np.bincount(numbers, minlength=len(names)).cumsum().tolist()]
    in_order = root_ids.take(numbers.argsort(kind="stable"))
    domains = [
        Domain(tuple(map(Label, keys, values)), in_order[ends[at] : ends[at + 1]], tuple(tightness[at]))
        for values, at in sorted(zip(names, range(len(names)), strict=True))
        if values[0]
    ]
    return sorted(domains, key=lambda domain: domain.tightness, reverse=True)


def _free_in_pools(
    state: State, classes: Sequence[str], count: int, rows: Rows, numbers: Integers, is_useful: Flags
) -> Floats:
    """Returns, by class and domain, what is free in the other trees' pools that its useful hosts reach."""
    free, pools, root_ids = np.zeros((len(classes), count)), state.snapshot.pools, rows.root_ids
    if not any(held.intersection(classes) for held in state.fleet.pool_classes):
        return free
    samples, reached = first_of_each(rows.layouts, np.flatnonzero(is_useful)), defaultdict[int, set[Pool]](set)
    for number, tree in zip(
        numbers[samples].tolist(), state.snapshot.trees_of(root_ids[samples].tolist()), strict=True
    ):
        reached[number].update(pools.reached_from(tree))
    has_pool = is_useful & np.isin(root_ids, list(pools.root_ids))
    counted_in = dict(zip(root_ids[has_pool].tolist(), numbers[has_pool].tolist(), strict=True))
    for number, some in reached.items():
        others = [pool.provider for pool in some if counted_in.get(pool.tree.root_id) != number]
        for at, name in enumerate(classes):
            free[at, number] = sum([state.stocks.stock(one, name).free for one in others if name in one.stocks])
    return free
