"""Turns a request for a drain, a survival or a count into a plan. Making room is in `making_room.py`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from placement.db.database import Database
from placement.engine.capacity.count import Capacity
from placement.engine.planners import drain as draining
from placement.engine.planners.proofs import Proofs
from placement.engine.planners.reasons import Reasons
from placement.engine.planners.survive import Failures, Survival
from placement.engine.state import ordering
from placement.engine.state.state import State
from placement.engine.state.workloads import Workload
from placement.model.errors import BadQueryValue, Invalid
from placement.model.labels import Label, format_label
from placement.model.phrases import listed
from placement.model.records import Consumer
from placement.model.snapshot import Snapshot
from placement.model.topology import HostLabel, LabelKeys, Topology
from placement.model.tree import Provider, Tree
from placement.services import insight
from placement.services.context import Context
from placement.services.labels import no_such_label
from placement.services.plans.setting import GAVE_UP, Plan, Setting, Terms, Verdict, planned

_Place = tuple[Tree, int]
"""A provider, as its tree and its position there."""


class Domain(NamedTuple):
    name: str
    consumers: int
    survival: Survival


class Survivals(NamedTuple):
    domains: Sequence[Domain]
    consumers: Mapping[str, Consumer]
    notes: Sequence[str]


def drain(database: Database, context: Context, terms: Terms, hosts: Sequence[str] | Label) -> Plan:
    """Plans the moves that empty some hosts, cells or devices, or the hosts that have a label."""
    return planned(database, context, terms, lambda setting: _drain(setting, hosts))


def _drain(setting: Setting, hosts: Sequence[str] | Label) -> Plan:
    scheduler, state = setting.scheduler, setting.scheduler.state
    named = _labelled(state.snapshot, hosts) if isinstance(hosts, Label) else _named(state.snapshot, hosts)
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
            f"What is held of a pool inside a host is taken to stay there, unless hosts names the pool: {pools}."
        )
    stuck = [(one, reasons.of(one)) for one in drained.stuck]
    return Plan(verdict, batches, drained.at_least, setting.workloads.consumers, notes, stuck)


def survive(database: Database, context: Context, terms: Terms, label: LabelKeys) -> Survivals:
    """Judges the loss of each host, or of each domain of a label with its pools."""
    return planned(database, context, terms, lambda setting: _survive(setting, label), reads_everyone=True)


def _survive(setting: Setting, label: LabelKeys) -> Survivals:
    state = setting.scheduler.state
    topology = Topology(state.snapshot.labels, label)
    if unknown := topology.unknown():
        raise BadQueryValue(unknown)
    hosts: defaultdict[str | None, list[Tree]] = defaultdict(list)
    for host in (tree for tree in state.snapshot.trees if not tree.root.is_pool):
        hosts[topology.name_of(host) if label else host.root.name or host.root.uuid].append(host)
    if label and not any(hosts):
        raise Invalid(f"No host has a label with the key {topology}. A host's labels are its root's.")
    notes = list(setting.notes)
    if None in hosts:
        notes.append(f"Hosts without the label {topology} are in no domain: {len(hosts[None]):,}.")
    pools: defaultdict[str | None, list[Provider]] = defaultdict(list)
    for pool in state.snapshot.pools if label else ():
        pools[topology.name_in(pool.provider.aggregates) or topology.name_of(pool.tree)].append(pool.provider)
    holders = defaultdict(list)
    for workload in state.workloads.on(state.snapshot.trees):
        for pool_id in {one.id for one, _, _ in workload.pooled}:
            holders[pool_id].append(workload)
    failures, domains = Failures(setting.scheduler), []
    for name in sorted(filter(None, {*hosts, *pools})):
        lost = [one for host in hosts[name] for one in host.providers] + pools[name]
        displaced = [one for one in state.workloads.on(hosts[name]) if one.own or one.pinned]
        displaced = list(dict.fromkeys(displaced + [one for pool in lost if pool.is_pool for one in holders[pool.id]]))
        domains.append(Domain(name, len(displaced), failures.of({one.id for one in lost}, displaced)))
    return Survivals(domains, setting.workloads.consumers, notes)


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


def _labelled(snapshot: Snapshot, label: Label) -> list[_Place]:
    values = HostLabel(snapshot.labels, label.key)
    if label.value not in values.values:
        raise BadQueryValue(no_such_label(label, snapshot.labels))
    if hosts := [(tree, 0) for tree in snapshot.trees if values.of(tree) == label.value and not tree.root.is_pool]:
        return hosts
    raise Invalid(f"No host has the label {format_label(*label)}. A host's labels are its root's.")


def _named(snapshot: Snapshot, uuids: Sequence[str]) -> list[_Place]:
    found = []
    for uuid in sorted(set(uuids)):
        if not (tree := snapshot.tree_with(uuid)):
            raise Invalid(f"No host has the UUID {uuid}, and no part of a host has it.")
        if tree.root.is_pool:
            raise Invalid(f"{tree.root.name} is a pool, and only hosts and their parts can be drained.")
        found.append((tree, tree.uuids.index(uuid)))
    return found
