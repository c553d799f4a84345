"""Turns a request for a drain or a count into a plan. Making room is in `making_room.py`."""

from collections.abc import Iterator, Sequence, Set

from placement.db.database import Database
from placement.engine.capacity.count import Capacity
from placement.engine.planners import drain as draining
from placement.engine.planners.proofs import Proofs
from placement.engine.planners.reasons import Reasons
from placement.engine.state import ordering
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.errors import Invalid
from placement.model.labels import Label
from placement.model.phrases import listed
from placement.model.snapshot import Snapshot
from placement.model.topology import LabelKeys
from placement.model.tree import Provider, Tree
from placement.services import insight
from placement.services.context import Context
from placement.services.plans import surviving
from placement.services.plans.setting import GAVE_UP, Plan, Setting, Terms, Verdict, hosts_labelled, planned

_Place = tuple[Tree, int]
"""A provider, as its tree and its position there."""


def drain(database: Database, context: Context, terms: Terms, hosts: Sequence[str] | Label, survive: LabelKeys) -> Plan:
    """Plans the moves that empty some hosts, cells or devices, or the hosts that have a label.

    A note says so if the fleet could lose a domain of `survive` before, and cannot without what is drained.
    """
    return planned(database, context, terms, lambda setting: _drain(setting, hosts, survive))


def _drain(setting: Setting, hosts: Sequence[str] | Label, survive: LabelKeys) -> Plan:
    scheduler, state = setting.scheduler, setting.scheduler.state
    named = (
        [(tree, 0) for tree in hosts_labelled(state.snapshot, hosts)]
        if isinstance(hosts, Label)
        else _named(state.snapshot, hosts)
    )
    closed = [one for place in named for one in _subtree(*place)]
    asked_for = {tree.providers[at].id for tree, at in named}
    staying = [one for one in closed if one.is_pool and one.id not in asked_for]
    state.closed = {one.id for one in closed}
    state.lost = state.closed - {one.id for one in staying}
    drained = draining.drain(scheduler, _displaced(state, [tree for tree, _ in named]))
    reasons, batches = Reasons(scheduler, Proofs(scheduler)), ordering.put_in_order(state)
    verdict: Verdict = "complete" if not drained.stuck else "impossible" if drained.is_impossible else "gave_up"
    notes = list(setting.notes)
    if verdict == "gave_up" and not all(one.pinned for one in drained.stuck):
        notes.append(GAVE_UP)
    if any(one.is_in_transit for one in drained.stuck):
        notes.append("Some consumers are in the middle of a move. Plan again once those moves have ended.")
    if staying:
        pools = listed(sorted(one.name for one in staying))
        notes.append(
            f"Allocations on a pool inside a host are not moved, unless you also name the pool in hosts: {pools}."
        )
    stuck = [(one, reasons.of(one)) for one in drained.stuck]
    notes += surviving.warnings(setting, survive, state.closed) if not stuck else []
    return Plan(verdict, batches, drained.at_least, setting.workloads.consumers, notes, stuck)


def capacity(
    database: Database, context: Context, terms: Terms, request: str, key: str | None
) -> tuple[Capacity, list[str]]:
    def count(setting: Setting) -> tuple[Capacity, list[str]]:
        query = database.read(setting.world.query, request)
        return insight.capacity_of(query, setting.world.snapshot, context.budget, key)

    return planned(database, context, terms, count)


def _displaced(state: State, trees: Sequence[Tree]) -> list[Workload]:
    """Returns the workloads that hold a lost provider of these trees. Whoever holds a pool may be on any host."""
    trees = sorted(set(trees), key=lambda tree: tree.root_id)
    loses_pools = any(pool.provider.id in state.lost for pool in state.snapshot.pools)
    near = state.workloads.on(trees)
    # A pinned workload's holdings are not all known: it may be on several hosts, or hold a class that is gone.
    found = [one for one in near if state.is_displaced(one) or (one.pinned and _is_on_any(one, trees, state.closed))]
    everyone = state.workloads.on(state.snapshot.trees) if loses_pools else []
    return list(dict.fromkeys([*found, *filter(state.is_displaced, everyone)]))


def _is_on_any(workload: Workload, trees: Sequence[Tree], closed: Set[int]) -> bool:
    is_seen_elsewhere = workload.host not in trees
    return is_seen_elsewhere or bool(
        workload.host and workload.host.root_id in closed and (workload.own or not workload.pooled)
    )


def _subtree(tree: Tree, top: int) -> Iterator[Provider]:
    lineages = tree.layout.shape.lineages
    return (one for at, one in enumerate(tree.providers) if top in lineages[at])


def _named(snapshot: Snapshot, uuids: Sequence[str]) -> list[_Place]:
    found = []
    for uuid in sorted(set(uuids)):
        if not (tree := snapshot.tree_with(uuid)):
            raise Invalid(f"No host has the UUID {uuid}, and no part of a host has that UUID.")
        if tree.root.is_pool:
            raise Invalid(f"{tree.root.name} is a pool, and only hosts and their parts can be drained.")
        found.append((tree, tree.uuids.index(uuid)))
    return found
