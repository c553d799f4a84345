"""A group's new members, in the placer's terms: its strategy is a score, and its spread is rules."""

from collections import Counter
from collections.abc import Hashable, Sequence

from placement.engine.budget import Budget
from placement.engine.overlay import Overlay
from placement.engine.placing import scores
from placement.engine.placing.placer import Placed, Placer
from placement.engine.placing.rules.even_spread import EvenSpread
from placement.engine.placing.rules.max_per_host import MaxPerHost
from placement.engine.placing.rules.rule import Rule
from placement.model.node_groups import Member, NodeGroup
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.services.labels import HostLabel


class Growth:
    """One group's request on one snapshot. It can be made before the group's domains are settled."""

    def __init__(self, query: Query, label_key: str | None, snapshot: Snapshot, search_budget: int) -> None:
        self.query, self.snapshot, self.budget = query, snapshot, Budget(search_budget)
        self.label = HostLabel(snapshot.labels, label_key)
        self.placer = Placer(query, Overlay(snapshot), self.budget, one_host_per_pool_in=self.label.of)

    def place(self, group: NodeGroup, survivors: Sequence[Member]) -> Placed:
        count, on_hosts = group.node_count - len(survivors), members_by_host(survivors)
        return self.placer.place(
            count, scores.BY_STRATEGY[group.strategy], self._rules(group, survivors, count), on_hosts
        )

    def runners_up(self, group: NodeGroup, survivors: Sequence[Member], spares: int) -> set[int]:
        """The roots of the trees that would be taken if there were so many more members for each domain."""
        count, on_hosts = (
            group.node_count - len(survivors) + spares * len(group.every_domain),
            members_by_host(survivors),
        )
        score, rules = scores.BY_STRATEGY[group.strategy], self._rules(group, survivors, count)
        bookings = self.placer.place_greedily(count, score, rules, on_hosts).bookings
        return {tree.root_id for booking in bookings for tree in booking.trees}

    def _rules(self, group: NodeGroup, survivors: Sequence[Member], count: int) -> list[Rule]:
        rules: list[Rule] = []
        if group.spread.label:
            in_domain = Counter(member.domain for member in survivors)
            present: dict[Hashable, int] = {domain: in_domain[domain] for domain in group.domains}
            rules.append(EvenSpread(self.label.of, present, count, group.spread.skew_allowed))
        if group.spread.max_per_host:
            rules.append(MaxPerHost(group.spread.max_per_host, members_by_host(survivors)))
        return rules


def members_by_host(members: Sequence[Member]) -> Counter[int]:
    return Counter(root_id for member in members for root_id in member.hosts)
