"""Finds where the consumers that we placed are now. Anyone may have moved or released them since."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing
from placement.db.store import consumers, labels, providers
from placement.db.store.consumer_states import amounts_by_consumer
from placement.engine.budget import Budget
from placement.engine.search.search import Search
from placement.model.errors import Invalid
from placement.model.inventory import Inventory, Stock
from placement.model.query import UNSUFFIXED, Query
from placement.model.records import Allocation, Allocations, Mappings, Planned, ProviderRecord
from placement.model.tree import Provider, Tree, pools_in
from placement.services.context import Context


class Locator:
    """Holds the present allocations of some consumers, and the trees concerned."""

    def __init__(self, tx: Transaction, context: Context, planned: Mapping[str, Planned]) -> None:
        """Reads the consumers in `planned`, which is by consumer UUID."""
        self._planned = planned
        self.held = consumers.allocations_of(tx, planned)
        self._by_consumer: defaultdict[str, list[Allocation]] = defaultdict(list)
        for allocation in self.held:
            self._by_consumer[allocation.consumer_uuid].append(allocation)
        self._planned_roots = providers.roots_of(tx, {one.root_uuid for one in planned.values()})
        roots = {allocation.root_id for allocation in self.held}.union(self._planned_roots.values())
        self._roots = {record.id: record for record in providers.by_id(tx, roots)}
        self.trees = {tree.root_id: tree for tree in loader.load(tx, narrowing.versions_of(tx, roots))}
        self.cordoned_children = {one.uuids[at] for one in self.trees.values() for at in one.layout.cordoned_children}
        self._pools = {pool.provider.id for pool in pools_in(list(self.trees.values()))}
        self.labels = labels.by_aggregate(tx, {uuid for tree in self.trees.values() for uuid in tree.root.aggregates})
        """The labels of these trees' roots, by aggregate."""
        self._parse, self._budget = functools.cache(functools.partial(context.parse, tx)), context.budget

    def hosts(self, consumer: str) -> list[ProviderRecord]:
        """Returns the roots of the trees that give a consumer something unshared, its own host first.

        The list is empty if the consumer holds nothing. If it uses only pools, the list has the host that it was placed
        through.
        """
        held, planned = self._by_consumer.get(consumer, ()), self._planned[consumer]
        home = self._planned_roots.get(planned.root_uuid)
        own = {allocation.root_id for allocation in held if allocation.provider_id not in self._pools}
        if home and held and not own and all(allocation.provider_uuid in planned.allocations for allocation in held):
            return [self._roots[home]]
        roots = sorted(own or {allocation.root_id for allocation in held}, key=lambda root: (root != home, root))
        return [self._roots[root] for root in (roots if own else roots[:1])]

    def now(self, consumer: str, request: str) -> Planned:
        """Returns the present host, allocations and mappings of a consumer, which must hold something."""
        held, planned, host = self._by_consumer[consumer], self._planned[consumer], self.hosts(consumer)[0]
        amounts = amounts_by_consumer(held)[consumer]
        if amounts == planned.allocations:
            return planned._replace(root_uuid=host.uuid)
        return Planned(host.uuid, amounts, self._mappings(request, host.id, {one.root_id for one in held}, amounts))

    def _mappings(self, request: str, host: int, roots: set[int], amounts: Allocations) -> Mappings:
        """Returns mappings for allocations that somebody has changed, or none if they do not answer the request."""
        try:
            query = self._parse(request)
        except Invalid:
            return {}
        trees = [self.trees[root] for root in roots | {host} if root in self.trees]
        found = mappings_for(query, self.trees[host], trees, amounts, self._budget) if host in self.trees else None
        if not found:
            return {}
        # A provider that the consumer was given besides serves the group that asks for its class.
        for uuid in sorted(amounts.keys() - {uuid for served in found.values() for uuid in served}):
            asking = (
                group.suffix for group in query.groups if any(name in amounts[uuid] for name, _ in group.resources)
            )
            found.setdefault(next(asking, UNSUFFIXED), []).append(uuid)
        return found


def mappings_for(
    query: Query, host: Tree, trees: Iterable[Tree], amounts: Allocations, budget: int
) -> dict[str, list[str]] | None:
    """Solves a query on trees that have only these amounts. Returns who serves each group, or None if they cannot."""

    def held(provider: Provider) -> dict[str, Stock]:
        return {name: Inventory(amount).stock(0) for name, amount in amounts.get(provider.uuid, {}).items()}

    reduced = {tree.root_id: tree.with_stocks(held) for tree in (*trees, host)}
    search = Search(replace(query, heeds_cordons=False), pools_in(reduced.values()), Budget(budget))
    for anchor, host_class, solutions in search.viable([reduced[host.root_id]]):
        reach, served = host_class.reach(anchor), search.compiled.mappings(solutions.first or ())
        return {suffix: [reach[at].uuid for at in positions] for suffix, positions in served.items()}
    return None
