"""Lists groups and clusters without their members, the unhealthy ones first and then by name."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import node_groups
from placement.model.constraints import Violation
from placement.model.records import Owner
from placement.model.sought import Sought, name_order
from placement.services.node_groups.health import HealthWatch


class GroupSummary(NamedTuple):
    uuid: str
    name: str
    cluster: str
    project_id: str
    node_count: int
    missing: int
    violations: Sequence[Violation]


class ClusterSummary(NamedTuple):
    name: str
    project_id: str
    node_groups: int
    node_count: int
    missing: int
    violations: Sequence[Violation]


Summary = GroupSummary | ClusterSummary
Visible = Callable[[Owner], bool]


def is_healthy(summary: Summary) -> bool:
    return not (summary.missing or summary.violations)


def of_groups(tx: Transaction, watch: HealthWatch, visible: Visible, sought: Sought) -> list[GroupSummary]:
    every = _summaries(tx, watch, visible)
    found = [one for one in every if sought.is_in(one.name) or sought.is_in(one.cluster) or sought.starts(one.uuid)]
    return sorted(found, key=lambda one: (*_order(one), name_order(one.cluster), one.uuid))


def of_clusters(tx: Transaction, watch: HealthWatch, visible: Visible, sought: Sought) -> list[ClusterSummary]:
    parts = defaultdict(list)
    for group in _summaries(tx, watch, visible):
        if group.cluster and sought.is_in(group.cluster):
            parts[group.cluster, group.project_id].append(group)
    found = [
        ClusterSummary(
            name,
            project_id,
            len(groups),
            sum(group.node_count for group in groups),
            sum(group.missing for group in groups),
            [violation for group in groups for violation in group.violations],
        )
        for (name, project_id), groups in parts.items()
    ]
    return sorted(found, key=_order)


def _order(summary: Summary) -> tuple[bool, list[str | int], str, str]:
    return is_healthy(summary), name_order(summary.name), summary.name, summary.project_id


def _summaries(tx: Transaction, watch: HealthWatch, visible: Visible) -> list[GroupSummary]:
    if not (headings := [heading for heading in node_groups.headings(tx, {}) if visible(heading.owner)]):
        return []
    health = watch.of_all(tx, snapshots.whole_fleet(tx))
    return [
        GroupSummary(uuid, name, cluster, owner.project_id, count, health[uuid].missing, health[uuid].violations)
        for uuid, owner, count, name, cluster in headings
        if uuid in health
    ]
