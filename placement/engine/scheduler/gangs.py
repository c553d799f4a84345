"""Places several groups of workloads that compete for the same hosts, all or none."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.budget import Budget
from placement.engine.integer_program import MAX_NODES
from placement.engine.scheduler.exact import Program, Scope
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.scoring.least_allocated import LeastAllocated
from placement.engine.scoring.most_allocated import MostAllocated
from placement.engine.scoring.score import Score
from placement.engine.state import ordering
from placement.engine.state.domains import numbered
from placement.engine.state.workloads import Binding, Workload

_MAX_ORDERS = 4
_MAX_HOSTS = 2000
"""For the exact solver, counting each host once for every group. Its budget would never last for more."""

Gang = Mapping[str, Sequence[Workload]]
"""Groups of equal new workloads, by name."""


class Stuck(NamedTuple):
    """A group that fell short."""

    name: str
    after: Sequence[str]
    """The groups that had been placed before it."""
    changes: Mapping[Workload, Binding | None]
    """All that had been placed by then."""
    is_proven: bool = True


def place_gang(scheduler: Scheduler, gang: Gang, exact: Budget) -> Stuck | None:
    """Places all the groups, or leaves the state as it was. The order in which they are listed plays no part.

    It tries the groups' own strategies in a few orders, then one strategy for all, and at last the exact solver, which
    is paid from `exact`.
    """
    hosts = {
        name: _root_ids_with_room(scheduler, members[0]) if len(gang) > 1 else [] for name, members in gang.items()
    }

    def choosiest_first(name: str) -> tuple[int, list[int], str]:
        return len(hosts[name]), sorted(-amount for _, amount in gang[name][0].spec.query.amounts()), name

    order = sorted(gang, key=choosiest_first)
    if not (stuck := _in_some_order(scheduler, gang, order)) or not stuck.after:
        return stuck
    if any(not _one_by_one(scheduler, gang, order, strategy) for strategy in (LeastAllocated, MostAllocated)):
        return None
    if sum(map(len, hosts.values())) > _MAX_HOSTS:
        return stuck._replace(is_proven=False)
    state, everyone = scheduler.state, [member for name in order for member in gang[name]]
    scope = Scope(everyone, state.snapshot.trees_of(sorted(set[int]().union(*hosts.values()))), all_or_none=True)
    solved = Program(scheduler, scope).solve(MAX_NODES, exact)
    if solved and solved.changes:
        state.apply_all(solved.changes)
        if ordering.has_an_order(state):
            return None
        state.undo(everyone)
    return stuck._replace(is_proven=bool(solved and solved.bounds and not solved.bounds.movers))


def _root_ids_with_room(scheduler: Scheduler, workload: Workload) -> list[int]:
    wider = [one for one in workload.constraints if one.follows_labels]
    aggregates = frozenset[str]().union(*(one.topology.aggregates for one in wider))
    with scheduler.state.host_rows(workload.spec.query) as hosts:
        verdicts, numbers = numbered(hosts.rows, aggregates, lambda host: all(one.admits(host) for one in wider))
        root_ids: list[int] = hosts.root_ids[hosts.has_room & np.array(verdicts, bool).take(numbers)].tolist()
    return root_ids


def _in_some_order(scheduler: Scheduler, gang: Gang, order: list[str]) -> Stuck | None:
    """A group that falls short goes first in the next attempt."""
    tried: list[list[str]] = []
    failures: list[Stuck] = []
    while order not in tried and len(tried) < _MAX_ORDERS:
        if not (stuck := _one_by_one(scheduler, gang, order, None)) or not stuck.after:
            return stuck
        tried.append(order)
        failures.append(stuck)
        order = [stuck.name, *(name for name in order if name != stuck.name)]
    return failures[0]


def _one_by_one(scheduler: Scheduler, gang: Gang, order: Sequence[str], strategy: type[Score] | None) -> Stuck | None:
    for at, name in enumerate(order):
        if scheduler.place(gang[name], strategy=strategy) < len(gang[name]):
            return Stuck(name, order[:at], scheduler.state.undo(one for each in order for one in gang[each]))
    return None
