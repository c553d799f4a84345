"""Turns a request to rebalance the fleet, or to roll over it, into a plan."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from placement.db.database import Database
from placement.db.store import consumer_details, consumers
from placement.engine.planners import rolling
from placement.engine.planners.rebalancing.balance import DEFAULT_CLASSES, Balance
from placement.engine.planners.rebalancing.consolidate import Consolidate
from placement.engine.planners.rebalancing.defragment import Defragment
from placement.engine.planners.rebalancing.defragment_for_cluster import DefragmentForCluster
from placement.engine.planners.rebalancing.goal import Goal
from placement.engine.planners.rebalancing.improving import Rebalanced, rebalance
from placement.engine.planners.rebalancing.repair import Repair
from placement.engine.state import ordering
from placement.engine.state.overlay import allocations_of
from placement.engine.state.workloads import Spec, Step
from placement.model.errors import Invalid
from placement.model.inventory import Stock
from placement.model.labels import Label
from placement.model.phrases import did_you_mean
from placement.model.records import Consumer
from placement.model.snapshot import Snapshot
from placement.model.topology import LabelKeys
from placement.model.tree import Provider, Tree
from placement.services.clusters import planning as clusters
from placement.services.clusters.planning import ClusterDraft, ClusterPlanner
from placement.services.context import Context
from placement.services.plans import surviving
from placement.services.plans.setting import Setting, Terms, Verdict, hosts_labelled, planned

_READ_WHOLE = 2000
"""Of a fleet with no more hosts, all consumers are read at once."""


class Wish(NamedTuple):
    """What a body says about its goal."""

    goal: str
    max_moves: int
    label: Label | None = None
    survive: LabelKeys = None
    """The losses that the fleet must go on surviving: `surviving.HOST`, or label keys."""
    warns: bool = True
    """Whether a note says so if the plan ends the fleet's ability to lose a host."""
    request: str | None = None
    cluster: ClusterDraft | None = None
    classes: Sequence[str] = ()


class RollWish(NamedTuple):
    """What a body says about its roll."""

    max_hosts: int
    label: Label | None
    done: Sequence[str]
    """The hosts that only take consumers in."""
    next_wave: Sequence[str] | None
    """With it, only one wave is planned: of these hosts, or of the planner's choice if there are none."""


class RebalancePlan(NamedTuple):
    verdict: Verdict
    outcome: Rebalanced
    batches: Sequence[Sequence[Step]]
    consumers: Mapping[str, Consumer]
    notes: Sequence[str]
    changed_trees: Sequence[tuple[Tree, Tree]]
    """Each host or pool whose usage the moves change, before and after them."""


class RollingPlan(NamedTuple):
    verdict: Verdict
    roll: rolling.Roll
    consumers: Mapping[str, Consumer]
    notes: Sequence[str]


def plan(database: Database, context: Context, terms: Terms, wish: Wish) -> RebalancePlan:
    def work(setting: Setting) -> RebalancePlan:
        hosts = _taking_part(setting, wish.label)
        goal = GOALS[wish.goal](setting, hosts, wish)
        outcome, notes = _surviving(setting, goal, wish) if wish.survive else (rebalance(goal, wish.max_moves), [])
        if wish.warns and not wish.survive:
            notes += surviving.warnings(setting, surviving.HOST)
        batches = ordering.put_in_order(setting.scheduler.state)
        verdict, notes = _verdict(goal.is_met(), outcome.at_best > 0), [*setting.notes, *goal.notes(), *notes]
        changed = _changed_trees(setting.world.snapshot, [step for batch in batches for step in batch])
        return RebalancePlan(verdict, outcome, batches, setting.workloads.consumers, notes, changed)

    return planned(database, context, terms, work, reads_everyone=bool(wish.survive or terms.assumption))


def roll(database: Database, context: Context, terms: Terms, wish: RollWish) -> RollingPlan:
    """Plans the waves for all hosts, or for those with a label."""

    def work(setting: Setting) -> RollingPlan:
        hosts, done = _taking_part(setting, wish.label), set(wish.done)
        if unknown := done.difference(tree.root.uuid for tree in setting.world.snapshot.trees):
            raise Invalid(f"done: No host has the UUID {min(unknown)}.")
        waiting = {host.root.uuid: host for host in hosts if host.root.uuid not in done}
        if strangers := set(wish.next_wave or ()) - waiting.keys():
            raise Invalid(
                f"next_wave: {min(strangers)} is not one of the hosts that this rolling plan must still empty."
            )
        roller = rolling.Roller(setting.scheduler, list(waiting.values()), wish.max_hosts)
        if wish.next_wave is None:
            found = roller.roll()
        else:
            found = roller.next_wave([waiting[uuid] for uuid in dict.fromkeys(wish.next_wave)])
        is_proven = any(one.pinned and not one.is_in_transit for one, _ in found.stuck)
        return RollingPlan(_verdict(not found.stuck, is_proven), found, setting.workloads.consumers, setting.notes)

    return planned(database, context, terms, work, reads_everyone=wish.next_wave is None)


def _changed_trees(snapshot: Snapshot, steps: Sequence[Step]) -> list[tuple[Tree, Tree]]:
    """Returns each tree whose usage the steps change, as it is before and after them, in the order of names."""
    gains: Counter[tuple[str, str]] = Counter()
    for workload, binding in steps:
        for takes, sign in (workload.takes, -1), (binding.takes if binding else (), 1):
            for uuid, amounts in allocations_of(takes).items():
                gains.update({(uuid, name): sign * amount for name, amount in amounts.items()})

    def stocks_after(provider: Provider) -> dict[str, Stock]:
        return {name: one._replace(used=one.used + gains[provider.uuid, name]) for name, one in provider.stocks.items()}

    providers = {uuid for (uuid, _), gain in gains.items() if gain}
    trees = [tree for tree in snapshot.trees if not providers.isdisjoint(tree.uuids)] if providers else []
    return [(tree, tree.with_stocks(stocks_after)) for tree in sorted(trees, key=lambda tree: tree.root.name)]


def _verdict(is_complete: bool, is_proven: bool) -> Verdict:
    return "complete" if is_complete else "impossible" if is_proven else "gave_up"


def _taking_part(setting: Setting, label: Label | None) -> list[Tree]:
    """Returns the hosts that take part, and closes all others."""
    state = setting.scheduler.state
    hosts = [tree for tree in state.snapshot.trees if not tree.root.is_pool]
    chosen = hosts_labelled(state.snapshot, label) if label else hosts
    state.closed = {host.root_id for host in hosts} - {host.root_id for host in chosen}
    return chosen


def _surviving(setting: Setting, goal: Goal, wish: Wish) -> tuple[Rebalanced, list[str]]:
    """Returns the plan with most moves that it finds after which the fleet survives all that it did before."""
    state, resilience = goal.state, surviving.resilience(setting, wish.survive)

    def first_lost() -> str | None:
        if not state.changes:
            return None
        if goal.switches_hosts_off:
            return resilience.first_lost_without_empty_hosts(goal.hosts)
        return resilience.first_lost()

    free = rebalance(goal, wish.max_moves)
    if not (lost := first_lost()):
        return free, []
    safe, unsafe = 0, len(state.undo(state.changes))
    best, changes = free._replace(after=free.before), {}
    while unsafe - safe > 1:
        outcome = rebalance(goal, middle := (safe + unsafe) // 2)
        if first_lost():
            unsafe = middle
        else:
            safe, best, changes = middle, outcome, dict(state.changes)
        state.undo(state.changes)
    state.apply_all(changes)
    note = (
        f"More moves would reach {free.after:g}, but the fleet might then not survive the loss of {lost}. "
        'To allow that, set "survive" to null.'
    )
    return best._replace(at_best=free.at_best), [note]


def _defragment(setting: Setting, hosts: Sequence[Tree], wish: Wish) -> Goal:
    scheduler, read = setting.scheduler, setting.workloads.read
    if wish.request:
        return Defragment(scheduler, hosts, Spec(read(setting.world.query, wish.request).on_enabled_hosts(), "pack"))
    assert wish.cluster
    named, within = scheduler.state.snapshot.labels, wish.cluster.within
    groups = read(clusters.admit, setting.world.context, wish.cluster, scheduler, setting.world.query)
    groups = [(group, Spec(spec.query, "pack")) for group, spec in groups]
    planner, options = ClusterPlanner(read, scheduler, within, groups), [groups]
    if within:  # Whatever fits a tight domain also fits the loosest.
        large_enough = {one.labels for one in planner.emptied().domains(len(within) - 1) if one.may_hold_it}
        roomiest = [one for one in reversed(planner.domains(len(within) - 1, "emptied")) if one.labels in large_enough]
        options = [list(some) for one in roomiest if (some := planner.confined_to(one, scheduler))]
    domains = [functools.partial(clusters.gang_of, one, named) for one in options]
    return DefragmentForCluster(scheduler, hosts, domains, clusters.gang_of(groups, named))


def _consolidate(setting: Setting, hosts: Sequence[Tree], wish: Wish) -> Goal:
    counts: Mapping[int, int]
    if len(hosts) <= _READ_WHOLE or setting.world.snapshot is not setting.world.stored:
        counts = Counter(one.host.root_id for one in setting.workloads.on(hosts) if one.host)
    else:
        counts = setting.workloads.read(consumers.counts_by_root)
    return Consolidate(setting.scheduler, hosts, counts)


def _balance(setting: Setting, hosts: Sequence[Tree], wish: Wish) -> Goal:
    present = setting.world.fleet.totals.capacity
    if absent := [name for name in wish.classes if name not in present]:
        raise Invalid(f"classes: No host has {absent[0]}.{did_you_mean(absent[0], present)}")
    return Balance(setting.scheduler, hosts, wish.classes or DEFAULT_CLASSES)


def _repair(setting: Setting, hosts: Sequence[Tree], wish: Wish) -> Goal:
    uuids = setting.workloads.read(consumer_details.providers_of_constrained, list(setting.rules.constraints))
    constrained = set(map(setting.world.snapshot.tree_with, uuids))
    return Repair(setting.scheduler, hosts, filter(constrained.__contains__, hosts))


GOALS: Mapping[str, Callable[[Setting, Sequence[Tree], Wish], Goal]] = {
    "defragment": _defragment,
    "consolidate": _consolidate,
    "balance": _balance,
    "repair": _repair,
}
