"""Finds the hosts that are worth a closer look, or worth the exact solver's time, around a stuck workload."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
from more_itertools import unique_everseen

from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.state.host_rows import lowest_first
from placement.engine.state.prefilter import Prefilter
from placement.engine.state.rows import Rows
from placement.engine.state.runs import Floats
from placement.engine.state.state import State, When
from placement.engine.state.workloads import Spec, Workload
from placement.model.tree import Tree

WHOLE_FLEET = 24
"""With no more open hosts than this, the solver gets them all, and its answer is a proof."""
_KINDS = 16


def size(state: State, workload: Workload) -> float:
    """Returns how large a workload is, in average hosts."""
    units = state.fleet.units
    return sum([amount * units.get(name, 0) for name, amount in workload.spec.amounts.items()])


def largest_first(state: State, workloads: Iterable[Workload]) -> list[Workload]:
    sizes: dict[Spec, tuple[float, int]] = {}
    # Workloads with one spec stay together, so that they share a ranking.
    return sorted(
        workloads, key=lambda one: sizes.get(one.spec) or sizes.setdefault(one.spec, (-size(state, one), len(sizes)))
    )


def times_free(state: State, hosts: Sequence[Tree], amounts: Mapping[str, int]) -> int:
    """Returns how many times these amounts are free, on these hosts and all pools together."""
    providers = {one.id: one for host in hosts for one in host.providers}
    providers |= {pool.provider.id: pool.provider for pool in state.snapshot.pools}
    stock, times = state.stocks.stock, []
    for name, amount in amounts.items():
        times.append(sum([stock(one, name).free for one in providers.values() if name in one.stocks]) // amount)
    return min(times, default=0)


def roomiest(state: State, spec: Spec) -> Iterator[Tree]:
    """Yields the open hosts that may have room now, those with room for most such workloads first."""
    return ranked(state, spec, "now", lambda prefilter, rows: -_times_free(prefilter, rows).min(axis=0))


def nearest(state: State, spec: Spec, when: When = "emptied") -> Iterator[Tree]:
    """Yields the open hosts that have room when emptied, or had it at first. The one that lacks least now leads."""
    return ranked(state, spec, when, lambda prefilter, rows: (1 - _times_free(prefilter, rows).clip(max=1)).sum(axis=0))


def all_open_hosts(state: State) -> list[Tree] | None:
    """Returns every host that can take a workload, or None if they are too many for the solver."""
    if state.snapshot.tree_count - len(state.closed) > 4 * WHOLE_FLEET:
        return None
    usable = [tree for tree in state.snapshot.trees if state.is_open(tree) and tree.cordon is None]
    return usable if sum(not tree.root.is_pool for tree in usable) <= WHOLE_FLEET else None


def some_of(hosts: Iterable[Tree], count: int, draw: random.Random) -> list[Tree]:
    """Draws hosts from near the front, and different ones each time."""
    front = list(itertools.islice(hosts, 3 * count))
    return draw.sample(front, min(count, len(front)))


def receivers(scheduler: Scheduler, workloads: Sequence[Workload], each: int) -> list[Tree]:
    """Returns hosts that could take some of these workloads at once: the roomiest for each of the smaller kinds."""
    state, found = scheduler.state, dict[Tree, None]()
    samples = unique_everseen(sorted(workloads, key=lambda one: size(state, one)), key=lambda one: one.kind)
    for sample in itertools.islice((one for one in samples if one.can_make_way), _KINDS):
        others = (host for host in roomiest(state, sample.spec) if host not in found)
        bindings = itertools.islice(scheduler.first_fit(sample.without_ties(), others), each)
        found |= dict.fromkeys([binding.host for binding in bindings])
    return list(found)


def ranked(state: State, spec: Spec, when: When, cost: Callable[[Prefilter, Rows], Floats]) -> Iterator[Tree]:
    """Yields the open hosts that pass the prefilter `when`, by their `cost` now."""
    with state.host_rows(spec.query, when) as hosts:
        passes = hosts.has_room
        if when == "now":
            costs = hosts.each(cost)
    if when != "now":
        with state.host_rows(spec.query) as hosts:
            costs = hosts.each(cost)
    for _, root_id in lowest_first(np.where(passes, costs, np.inf), hosts.root_ids, hosts.root_ids):
        if root_id not in state.closed and (tree := state.snapshot.tree(root_id)):
            yield tree


def _times_free(prefilter: Prefilter, rows: Rows) -> Floats:
    """Returns, by class and host, how many times the query's amount is free."""
    shares = [rows.total(name, rows.free) / amount for name, amount in prefilter.own_amounts.items()]
    return np.array(shares or [np.ones(len(rows.root_ids))])
