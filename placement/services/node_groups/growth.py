"""A group's new members, in the placer's terms: its strategy is a score, and its spread is rules."""

import functools
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from placement.engine.budget import Budget
from placement.engine.capacity.filling import Placed, Placer
from placement.engine.constraints.constraint import Rule
from placement.engine.constraints.max_per_host import MaxPerHost
from placement.engine.constraints.spread import EvenSpread
from placement.engine.scoring import BY_STRATEGY
from placement.engine.scoring.score import Score
from placement.engine.state.fleet import FleetIndex
from placement.engine.state.overlay import Overlay
from placement.model.labels import Label
from placement.model.node_groups import Member, NodeGroup
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.tree import Tree
from placement.services.labels import HostLabel


@dataclass(frozen=True, eq=False)
class Growth:
    """One group's request on some trees of one overlay. It can be made before the group's domains are settled."""

    score: Score
    label: HostLabel
    overlay: Overlay
    trees: Sequence[Tree]
    search_budget: int

    @classmethod
    def of(
        cls, query: Query, strategy: str, label_key: str | None, within: Label | None, fleet: FleetIndex, budget: int
    ) -> "Growth":
        score, snapshot = BY_STRATEGY[strategy](query.on_enabled_hosts(), fleet), fleet.snapshot
        return cls(score, HostLabel(snapshot.labels, label_key), Overlay(snapshot), trees_in(snapshot, within), budget)

    @property
    def query(self) -> Query:
        return self.score.query

    @functools.cached_property
    def budget(self) -> Budget:
        return Budget(self.search_budget)

    @functools.cached_property
    def placer(self) -> Placer:
        return Placer(self.query, self.overlay, self.budget, among=self.trees, one_host_per_pool_in=self.label.of)

    def on_locked(self, group: NodeGroup, overlay: Overlay) -> "Growth":
        label, trees = HostLabel(overlay.snapshot.labels, group.spread.label), trees_in(overlay.snapshot, group.within)
        return Growth(self.score, label, overlay, trees, self.search_budget)

    def place(self, group: NodeGroup, survivors: Sequence[Member] = ()) -> Placed:
        count = group.node_count - len(survivors)
        return self.placer.place(count, self.score, self.rules(group, survivors, count), members_by_host(survivors))

    def runners_up(self, group: NodeGroup, survivors: Sequence[Member], spares: int) -> set[int]:
        """The roots of the trees that would be taken if there were so many more members for each domain."""
        count = group.node_count - len(survivors) + spares * len(group.every_domain)
        rules = self.rules(group, survivors, count)
        bookings = self.placer.place_greedily(count, self.score, rules, members_by_host(survivors)).bookings
        return {tree.root_id for booking in bookings for tree in booking.trees}

    def rules(self, group: NodeGroup, survivors: Sequence[Member], count: int) -> list[Rule]:
        rules: list[Rule] = []
        if group.spread.label:
            in_domain = Counter(member.domain for member in survivors)
            present: dict[Hashable, int] = {domain: in_domain[domain] for domain in group.domains}
            rules.append(EvenSpread(self.label.of, present, count, group.spread.skew_allowed))
        if group.spread.max_per_host:
            rules.append(MaxPerHost(group.spread.max_per_host, members_by_host(survivors)))
        return rules


def trees_in(snapshot: Snapshot, within: Label | None) -> Sequence[Tree]:
    if within is None:
        return snapshot.trees
    label = HostLabel(snapshot.labels, within.key)
    return [tree for tree in snapshot.trees if label.of(tree) == within.value]


def members_by_host(members: Sequence[Member]) -> Counter[int]:
    return Counter(root_id for member in members for root_id in member.hosts)
