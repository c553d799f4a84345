"""Reads groups as they are now."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import node_groups
from placement.db.store.node_groups import MemberRow
from placement.engine.constraints.groups import constraints_of_group
from placement.model.errors import NotFound
from placement.model.labels import Label
from placement.model.names import DISABLED_TRAIT
from placement.model.node_groups import GroupState, Member, NodeGroup
from placement.model.records import Owner, Usage
from placement.model.topology import Topology
from placement.services.context import Context
from placement.services.locating import Locator


class GroupPage(NamedTuple):
    groups: list[GroupState]
    next_marker: str | None
    total_groups: int
    total_node_count: int
    total_usage: Usage


def find(tx: Transaction, uuid: str) -> NodeGroup:
    for group in node_groups.by_uuid(tx, [uuid]):
        return group
    raise no_such_group(uuid)


def no_such_group(uuid: str) -> NotFound:
    return NotFound(f"No node group with uuid {uuid[:80]} found.")


def show(tx: Transaction, context: Context, uuid: str) -> GroupState:
    return states(tx, context, [find(tx, uuid)])[0]


def page(
    tx: Transaction,
    context: Context,
    equal: Mapping[str, str],
    visible: Callable[[Owner], bool],
    marker: str,
    limit: int,
) -> GroupPage:
    """Returns a page of groups, with the totals of all that match.

    The marker is a place in the order of UUIDs, so it outlives the group that it came from.
    """
    matching = [heading for heading in node_groups.headings(tx, equal) if visible(heading.owner)]
    rest = [heading.uuid for heading in matching if heading.uuid > marker]
    return GroupPage(
        states(tx, context, node_groups.by_uuid(tx, rest[:limit])),
        rest[limit - 1] if len(rest) > limit else None,
        len(matching),
        sum(heading.node_count for heading in matching),
        node_groups.usage_of(tx, node_groups.consumers_of(tx, [heading.uuid for heading in matching])),
    )


def states(tx: Transaction, context: Context, groups: Sequence[NodeGroup]) -> list[GroupState]:
    rows = node_groups.members_of(tx, [group.uuid for group in groups])
    locator = locate(tx, context, [row for of_group in rows.values() for row in of_group])
    return [state_of(group, present(locator, group, rows[group.uuid]), locator.labels) for group in groups]


def state_of(group: NodeGroup, members: Sequence[Member], named: Mapping[str, Label]) -> GroupState:
    """Returns a group with the rules that its members break, which they do only if somebody has moved or lost some."""
    constraints = constraints_of_group(group, named, [member.trees for member in members])
    return GroupState(group, members, [violation for one in constraints for violation in one.violations()])


def locate(tx: Transaction, context: Context, rows: Iterable[MemberRow]) -> Locator:
    return Locator(tx, context, {row.consumer_uuid: row.planned for row in rows})


def present(locator: Locator, group: NodeGroup, rows: Iterable[MemberRow]) -> list[Member]:
    """Returns the members that still hold something, where they are now."""
    found, topology = [], Topology(locator.labels, group.spread.label)
    for row in rows:
        if hosts := locator.hosts(row.consumer_uuid):
            root, now, tree = hosts[0], locator.now(row.consumer_uuid, group.request), locator.trees.get(hosts[0].id)
            member = Member(
                row.position,
                row.consumer_uuid,
                root.uuid,
                root.name,
                topology.name_of(tree) if tree else None,
                now.allocations,
                now.mappings,
                {host.id: host.name for host in hosts},
                [locator.trees[host.id] for host in hosts if host.id in locator.trees],
                on_disabled_host=(tree is not None and (DISABLED_TRAIT in tree.root.traits or tree.cordon is not None))
                or not locator.cordoned_children.isdisjoint(now.allocations),
            )
            found.append(member)
    return found
