"""Reads groups as they are now. Members are ordinary consumers, which anyone may have moved or released."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing
from placement.db.store import consumers, labels, node_groups, providers
from placement.db.store.node_groups import MemberRow
from placement.engine.budget import Budget
from placement.engine.search.search import Search
from placement.model.errors import Invalid, NotFound
from placement.model.inventory import Inventory, Stock
from placement.model.names import DISABLED_TRAIT
from placement.model.node_groups import GroupState, Mappings, Member, NodeGroup
from placement.model.query import Query
from placement.model.records import Allocation, Allocations, Owner, Usage
from placement.model.tree import Provider, pools_in
from placement.query.parsing import parse_query_string
from placement.services.labels import HostLabel, resolved


class Context(NamedTuple):
    """What groups need of the settings."""

    max_groups: int
    budget: int

    def parse(self, tx: Transaction, request: str) -> Query:
        return resolved(tx, parse_query_string(request, self.max_groups))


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
    """The marker is a place in the order of UUIDs, so it outlives the group that it came from."""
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
    locator = MemberLocator(tx, context, [row for of_group in rows.values() for row in of_group])
    return [GroupState(group, locator.members(group, rows[group.uuid])) for group in groups]


class MemberLocator:
    """What some members hold, and the trees concerned."""

    def __init__(self, tx: Transaction, context: Context, rows: Sequence[MemberRow]) -> None:
        self.held = consumers.allocations_of(tx, [row.consumer_uuid for row in rows])
        self._by_consumer: defaultdict[str, list[Allocation]] = defaultdict(list)
        for allocation in self.held:
            self._by_consumer[allocation.consumer_uuid].append(allocation)
        self._planned_roots = providers.roots_of(tx, {row.root_uuid for row in rows})
        roots = {allocation.root_id for allocation in self.held}.union(self._planned_roots.values())
        self._roots = {record.id: record for record in providers.by_id(tx, roots)}
        self._trees = {tree.root_id: tree for tree in loader.load(tx, narrowing.versions_of(tx, roots))}
        self._pools = {pool.provider.id for pool in pools_in(list(self._trees.values()))}
        named = labels.by_aggregate(tx, {uuid for tree in self._trees.values() for uuid in tree.root.aggregates})
        self._domains = functools.cache(functools.partial(HostLabel, named))
        self._parse, self._budget = functools.cache(functools.partial(context.parse, tx)), context.budget

    def members(self, group: NodeGroup, rows: Iterable[MemberRow]) -> list[Member]:
        return [self._member(group, row) for row in rows if row.consumer_uuid in self._by_consumer]

    def _member(self, group: NodeGroup, row: MemberRow) -> Member:
        held = self._by_consumer[row.consumer_uuid]
        amounts: dict[str, dict[str, int]] = {}
        for allocation in held:
            amounts.setdefault(allocation.provider_uuid, {})[allocation.resource_class] = allocation.used
        hosts = self._hosts(row, held)
        root = self._roots[hosts[0]]
        tree = self._trees.get(root.id)
        domain = self._domains(group.spread.label).of(tree) if tree else None
        mappings = row.mappings
        if amounts != row.allocations:
            mappings = self._mappings(group, root.id, {allocation.root_id for allocation in held}, amounts)
        names = {host: self._roots[host].name for host in hosts}
        disabled = tree is not None and DISABLED_TRAIT in tree.root.traits
        return Member(row.position, row.consumer_uuid, root.uuid, root.name, domain, amounts, mappings, names, disabled)

    def _hosts(self, row: MemberRow, held: Sequence[Allocation]) -> list[int]:
        """The trees that give the member something unshared, its own host first.

        With pools alone, the one that it was placed through.
        """
        planned = self._planned_roots.get(row.root_uuid)
        own = {allocation.root_id for allocation in held if allocation.provider_id not in self._pools}
        if planned and not own and all(allocation.provider_uuid in row.allocations for allocation in held):
            return [planned]
        roots = sorted(own or {allocation.root_id for allocation in held}, key=lambda root: (root != planned, root))
        return roots if own else roots[:1]

    def _mappings(self, group: NodeGroup, host: int, roots: set[int], amounts: Allocations) -> Mappings:
        """Claims do not store mappings, so the request is solved again, on trees that have only what is held."""
        try:
            query = self._parse(group.request)
        except Invalid:
            return {}

        def held(provider: Provider) -> dict[str, Stock]:
            return {name: Inventory(amount).stock(0) for name, amount in amounts.get(provider.uuid, {}).items()}

        trees = {root: self._trees[root].with_stocks(held) for root in roots | {host} if root in self._trees}
        search = Search(query, pools_in(trees.values()), Budget(self._budget))
        for anchor, host_class, solutions in search.viable([trees[host]] if host in trees else []):
            reach, served = host_class.reach(anchor), search.compiled.mappings(solutions.first or ())
            return {suffix: [reach[at].uuid for at in positions] for suffix, positions in served.items()}
        return {}
