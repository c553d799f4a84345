"""Finds which groups lack members or break their rules. A group is judged again only if its inputs have changed."""

import time
import weakref
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Row, Transaction
from placement.db.store import health, node_groups, providers
from placement.model.constraints import Violation
from placement.model.labels import Label
from placement.model.node_groups import NodeGroup
from placement.model.snapshot import Snapshot
from placement.services.context import Context
from placement.services.node_groups import members

_TRUSTED_SECONDS = 3600
"""The time after which all groups are judged again, in case rows were changed by hand, which leaves no event."""


class GroupHealth(NamedTuple):
    name: str
    missing: int
    violations: Sequence[Violation]

    @property
    def is_healthy(self) -> bool:
        return not (self.missing or self.violations)


class _Inputs(NamedTuple):
    """All that a group's health follows from, but for the labels. Amounts play no part in it."""

    group: NodeGroup
    locations: int
    """A hash of the providers that each member uses, and of the structure of their trees and of its planned host."""


class _Known(NamedTuple):
    snapshot: weakref.ref[Snapshot]
    mark: Row
    labels: Mapping[str, Label]
    inputs: Mapping[str, _Inputs]
    health: Mapping[str, GroupHealth]
    trusted_until: float


class HealthWatch:
    """Remembers the health of every group. What it knows is replaced whole, so threads need no lock."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: _Known | None = None

    def of_all(self, tx: Transaction, snapshot: Snapshot) -> Mapping[str, GroupHealth]:
        """Returns each group's health, by UUID. `snapshot` is the whole fleet, as this reading transaction sees it.

        A snapshot alone cannot show that nothing changed: consumers that swap places leave every tree as it was.
        """
        known, mark, now = self._known, health.write_mark(tx), time.monotonic()
        if known and now >= known.trusted_until:
            known = None
        if known and known.snapshot() is snapshot and known.mark == mark:
            return known.health
        inputs = _inputs(tx, snapshot)
        found: dict[str, GroupHealth] = {}
        if known and known.labels == snapshot.labels:
            found = {uuid: known.health[uuid] for uuid, one in inputs.items() if known.inputs.get(uuid) == one}
        if doubted := [one.group for uuid, one in inputs.items() if uuid not in found]:
            for state in members.states(tx, self._context, doubted):
                found[state.group.uuid] = GroupHealth(state.group.name, state.missing, state.violations)
        trusted_until = known.trusted_until if known else now + _TRUSTED_SECONDS
        self._known = _Known(weakref.ref(snapshot), mark, snapshot.labels, inputs, found, trusted_until)
        return found


def _inputs(tx: Transaction, snapshot: Snapshot) -> dict[str, _Inputs]:
    def structure(root_id: int | None) -> int | None:
        tree = None if root_id is None else snapshot.tree(root_id)
        return tree.structure_version if tree else None

    rows = health.group_members(tx)
    planned_roots = providers.roots_of(tx, {root_uuid for _, _, root_uuid in rows})
    used: defaultdict[str, set[tuple[int, int | None]]] = defaultdict(set)
    for consumer, provider_id, root_id in health.providers_used(tx, [consumer for _, consumer, _ in rows]):
        used[consumer].add((provider_id, structure(root_id)))
    by_group: defaultdict[str, set[object]] = defaultdict(set)
    for group_uuid, consumer, root_uuid in rows:
        by_group[group_uuid].add((consumer, structure(planned_roots.get(root_uuid)), frozenset(used[consumer])))
    groups = node_groups.by_uuid(tx, [heading.uuid for heading in node_groups.headings(tx, {})])
    return {group.uuid: _Inputs(group, hash(frozenset(by_group[group.uuid]))) for group in groups}
