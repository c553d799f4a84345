"""Makes, shows and deletes clusters. A cluster is the groups of one project that have its name."""

import itertools
from collections.abc import Sequence

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import node_groups
from placement.engine.budget import Budget
from placement.engine.capacity.hosts import Booking
from placement.engine.state.overlay import Overlay
from placement.model.errors import NotFound
from placement.model.node_groups import GroupState
from placement.model.records import Visible
from placement.model.snapshot import Snapshot
from placement.services import allocations
from placement.services.clusters import planning
from placement.services.clusters.arranging import Stuck, arrange
from placement.services.clusters.planning import ClusterDraft, Plans
from placement.services.commit import Overtaken, Proposal, commit
from placement.services.context import Context
from placement.services.node_groups import changes, members
from placement.services.node_groups.planning import GroupChange

_MAX_SPARE_DOMAINS = 16


def create(database: Database, context: Context, draft: ClusterDraft) -> list[GroupState]:
    return commit(database, lambda tx, spares: _Attempt(tx, context, draft, spares).proposal)


def preview(tx: Transaction, context: Context, draft: ClusterDraft) -> list[GroupState]:
    (plan,) = _best_plans(Plans(tx, context, draft), 1)
    return [change.preview() for change in plan]


def show(tx: Transaction, context: Context, project_id: str, name: str, visible: Visible) -> list[GroupState]:
    groups = node_groups.by_uuid(tx, _uuids(tx, project_id, name, visible))
    return members.states(tx, context, sorted(groups, key=lambda group: group.name))


def delete(tx: Transaction, project_id: str, name: str, visible: Visible) -> None:
    changes.lock_cluster(tx, project_id, name)
    uuids = _uuids(tx, project_id, name, visible)
    for uuid in uuids:
        node_groups.lock(tx, uuid)
    allocations.release(tx, node_groups.consumers_of(tx, uuids))
    for uuid in uuids:
        node_groups.delete(tx, uuid)


def _uuids(tx: Transaction, project_id: str, name: str, visible: Visible) -> list[str]:
    headings = node_groups.headings(tx, {"project_id": project_id, "cluster": name})
    if not (headings and all(visible(heading.owner) for heading in headings)):
        raise NotFound(f"The project {project_id[:80]!r} has no cluster named {name[:80]!r}.")
    return [heading.uuid for heading in headings]


def _best_plans(plans: Plans, count: int) -> list[list[GroupChange]]:
    if found := list(itertools.islice(plans, count)):
        return found
    raise plans.refusal()


class _Attempt:
    """Its runners-up are more hosts, and the next domains."""

    def __init__(self, tx: Transaction, context: Context, draft: ClusterDraft, spares: int) -> None:
        self._draft, self._budget = draft, context.budget
        self._plans = _best_plans(Plans(tx, context, draft), 1 + min(spares, _MAX_SPARE_DOMAINS))
        self._chosen = self._plans[0]
        others = {tree.root_id for plan in self._plans for booking in _bookings(plan) for tree in booking.trees}
        for change in self._chosen if spares else ():
            others |= change.growth.runners_up(change.group, (), spares) if change.growth else set()
        self.proposal = Proposal(_bookings(self._chosen), others, self._lock_name, self._place_again, self._write)

    def _lock_name(self, tx: Transaction) -> bool:
        changes.lock_cluster(tx, self._draft.owner.project_id, self._draft.name)
        planning.check_name_is_free(tx, self._draft)
        self._chosen = self._plans[0]
        return False

    def _place_again(self, locked: Snapshot) -> Sequence[Booking]:
        overlay, exact = Overlay(locked), Budget(self._budget)
        for plan in self._plans:
            parts = [(one.group, one.growth.on_locked(one.group, overlay)) for one in plan if one.growth]
            if not isinstance(outcome := arrange(parts, exact), Stuck):
                self._chosen = planning.changes_for(parts, outcome)
                return _bookings(self._chosen)
        raise Overtaken("The chosen hosts were taken or changed.")

    def _write(self, tx: Transaction, bookings: Sequence[Booking]) -> list[GroupState]:
        return [changes.write(change, tx, change.bookings) for change in self._chosen]


def _bookings(plan: Sequence[GroupChange]) -> list[Booking]:
    return [booking for change in plan for booking in change.bookings]
