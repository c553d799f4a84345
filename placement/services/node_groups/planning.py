"""Decides what a create or a scale would change, without writing."""

import uuid
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from placement.db.core.transaction import Transaction
from placement.db.store import node_groups
from placement.db.store.node_groups import MemberRow
from placement.engine import spreading
from placement.engine.hosts import Booking, Rules
from placement.model.node_groups import Domain, GroupState, Member, NodeGroup
from placement.model.records import Allocation
from placement.services.labels import HostLabel
from placement.services.node_groups import admission, members, shortfall
from placement.services.node_groups.admission import Draft
from placement.services.node_groups.members import Context
from placement.services.node_groups.supply import Supply


@dataclass(frozen=True)
class GroupChange:
    group: NodeGroup
    """With its new count, at the generation that was read."""
    is_new: bool = False
    rows: Sequence[MemberRow] = ()
    held: Sequence[Allocation] = ()
    """The members' rows and allocations that the plan rests on."""
    survivors: Sequence[Member] = ()
    added: Sequence[Member] = ()
    structures: Mapping[int, int] = field(default_factory=dict)
    """By root id, the structure version of each tree that new members were placed on or through."""
    considered: Collection[int] = ()
    """The roots of all trees that could have been chosen."""

    @property
    def outcome(self) -> GroupState:
        return GroupState(self.group, [*self.survivors, *self.added])


def plan_create(tx: Transaction, context: Context, draft: Draft) -> GroupChange:
    group, supply = admission.admit(tx, context, draft)
    admission.check_name_is_free(tx, group)
    return _grown(tx, GroupChange(group, is_new=True), supply)


def plan_scale(tx: Transaction, context: Context, group_uuid: str, draft: Draft) -> GroupChange:
    group = members.find(tx, group_uuid)
    count = admission.admit_scale(group, draft)
    rows = node_groups.members_of(tx, [group.uuid])[group.uuid]
    locator = members.MemberLocator(tx, context, rows)
    present = locator.members(group, rows)
    leaving = {one.position for one in spreading.leavers(present, _domains(group), max(0, len(present) - count))}
    survivors = [member for member in present if member.position not in leaving]
    change = GroupChange(replace(group, node_count=count), rows=rows, held=locator.held, survivors=survivors)
    if len(survivors) == count:
        return change
    query = admission.stored_query(tx, context, group)
    return _grown(tx, change, Supply(tx, query, HostLabel(tx, group.spread.label), context.budget))


def _domains(group: NodeGroup) -> Sequence[Domain]:
    return group.domains or [None]


def _grown(tx: Transaction, change: GroupChange, supply: Supply) -> GroupChange:
    group, survivors = change.group, change.survivors
    hosts = {domain: supply.hosts[domain] for domain in _domains(group)}
    rules = Rules(group.strategy, group.spread.max_per_host, Counter(member.root_id for member in survivors))
    present = Counter(member.domain for member in survivors)
    growth = spreading.grow(supply.search, hosts, present, group.node_count - len(survivors), rules)
    if growth.shortfall:
        supply.check_budget()
        raise shortfall.refusal(tx, group, supply, growth)

    # The domains take turns, so that any run of members is spread too.
    turns = sorted(
        (
            (turn, domain, booking)
            for domain, share in growth.shares.items()
            for turn, booking in enumerate(share.bookings)
        ),
        key=lambda entry: entry[0],
    )
    first = max((row.position + 1 for row in change.rows), default=0)
    added = [_member(position, domain, booking) for position, (_, domain, booking) in enumerate(turns, first)]
    used = {tree for _, _, booking in turns for tree in booking.trees}
    considered = {tree.root_id for anchors in hosts.values() for tree, _ in anchors}
    return replace(
        change,
        added=added,
        structures={tree.root_id: tree.structure_version for tree in used},
        considered=considered.union(pool.tree.root_id for pool in supply.pools),
    )


def _member(position: int, domain: Domain, booking: Booking) -> Member:
    anchor, host_class = booking.site.anchor, booking.site.host_class
    uuids = anchor.uuids + host_class.pool_uuids
    allocations = {uuids[at]: amounts for at, amounts in host_class.compiled.allocations(booking.assignment).items()}
    mappings = members.named_mappings(host_class.compiled, uuids, booking.assignment)
    root = anchor.root
    return Member(position, str(uuid.uuid4()), root.id, root.uuid, root.name, domain, allocations, mappings)
