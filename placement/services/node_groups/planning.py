"""Decides what a create or a scale would change, without writing."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import node_groups
from placement.db.store.node_groups import MemberRow
from placement.engine.capacity.hosts import Booking
from placement.model.node_groups import GroupState, Member, NodeGroup
from placement.model.records import Allocation
from placement.services.context import Context
from placement.services.node_groups import admission, members, shortfall, shrinking
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.growth import Growth


@dataclass(frozen=True)
class GroupChange:
    group: NodeGroup
    """With its new count, at the generation that was read."""
    is_new: bool = False
    rows: Sequence[MemberRow] = ()
    held: Sequence[Allocation] = ()
    """The members' rows and allocations that it rests on."""
    survivors: Sequence[Member] = ()
    growth: Growth | None = None
    bookings: Sequence[Booking] = ()
    runners_up: Collection[int] = ()

    @property
    def releases(self) -> bool:
        """Whether a member that holds something leaves."""
        return bool({one.consumer_uuid for one in self.held} - {one.consumer_uuid for one in self.survivors})

    def new_members(self, bookings: Sequence[Booking]) -> list[Member]:
        first = max((row.position + 1 for row in self.rows), default=0)
        return [
            Member(
                position,
                str(uuid.uuid4()),
                tree.root.uuid,
                tree.root.name,
                self.growth.label.of(tree) if self.growth else None,
                booking.allocations,
                booking.mappings,
                {tree.root_id: tree.root.name},
            )
            for position, booking in enumerate(bookings, first)
            for tree in [booking.host.tree]
        ]

    def outcome(self, added: Sequence[Member]) -> GroupState:
        return GroupState(self.group, [*self.survivors, *added])

    def preview(self) -> GroupState:
        """Returns the group as it would be. Its new members have no consumer UUID."""
        return self.outcome([member._replace(consumer_uuid="") for member in self.new_members(self.bookings)])


def plan_create(tx: Transaction, spares: int, context: Context, draft: Draft) -> GroupChange:
    fleet = context.fleet(tx, snapshots.whole_fleet(tx))
    group, growth = admission.admit(tx, context, draft, fleet, admission.cluster_domain(tx, draft.fields))
    admission.check_name_is_free(tx, group)
    return _grown(tx, GroupChange(group, is_new=True), growth, spares)


def plan_scale(tx: Transaction, spares: int, context: Context, group_uuid: str, draft: Draft) -> GroupChange:
    group = members.find(tx, group_uuid)
    count = admission.admit_scale(group, draft)
    rows = node_groups.members_of(tx, [group.uuid])[group.uuid]
    locator = members.locate(tx, context, rows)
    present = members.present(locator, group, rows)
    leavers = shrinking.leavers(present, group.every_domain, group.spread.skew_allowed, max(0, len(present) - count))
    leaving = {member.position for member in leavers}
    survivors = [member for member in present if member.position not in leaving]
    change = GroupChange(replace(group, node_count=count), rows=rows, held=locator.held, survivors=survivors)
    if len(survivors) == count:
        return change
    query, fleet = admission.stored_query(tx, context, group), context.fleet(tx, snapshots.whole_fleet(tx))
    growth = Growth.of(query, group.strategy, group.spread.label, group.within, fleet, context.budget)
    return _grown(tx, change, growth, spares)


def _grown(tx: Transaction, change: GroupChange, growth: Growth, spares: int) -> GroupChange:
    group, survivors = change.group, change.survivors
    placement = growth.place(group, survivors)
    if len(survivors) + len(placement.bookings) < group.node_count:
        growth.budget.check("whether the members have room")
        raise shortfall.refusal(tx, GroupState(group, survivors), growth, placement)
    runners_up = growth.runners_up(group, survivors, spares) if spares else ()
    return replace(change, growth=growth, bookings=placement.bookings, runners_up=runners_up)
