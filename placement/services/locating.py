"""Where consumers that we placed are now. They are ordinary consumers, which anyone may have moved or released."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing
from placement.db.store import consumers, labels, providers
from placement.db.store.consumer_states import amounts_by_consumer
from placement.engine.budget import Budget
from placement.engine.search.search import Search
from placement.model.errors import Invalid
from placement.model.inventory import Inventory, Stock
from placement.model.records import Allocation, Allocations, Mappings, Planned, ProviderRecord
from placement.model.tree import Provider, pools_in
from placement.services.context import Context
from placement.services.labels import HostLabel


class Locator:
    """What some consumers hold, and the trees concerned."""

    def __init__(self, tx: Transaction, context: Context, planned: Mapping[str, Planned]) -> None:
        """`planned` is by consumer UUID."""
        self._planned = planned
        self.held = consumers.allocations_of(tx, planned)
        self._by_consumer: defaultdict[str, list[Allocation]] = defaultdict(list)
        for allocation in self.held:
            self._by_consumer[allocation.consumer_uuid].append(allocation)
        self._planned_roots = providers.roots_of(tx, {one.root_uuid for one in planned.values()})
        roots = {allocation.root_id for allocation in self.held}.union(self._planned_roots.values())
        self._roots = {record.id: record for record in providers.by_id(tx, roots)}
        self.trees = {tree.root_id: tree for tree in loader.load(tx, narrowing.versions_of(tx, roots))}
        self._pools = {pool.provider.id for pool in pools_in(list(self.trees.values()))}
        named = labels.by_aggregate(tx, {uuid for tree in self.trees.values() for uuid in tree.root.aggregates})
        self._labels = functools.cache(functools.partial(HostLabel, named))
        self._parse, self._budget = functools.cache(functools.partial(context.parse, tx)), context.budget

    def hosts(self, consumer: str) -> list[ProviderRecord]:
        """The roots of the trees that give it something unshared, its own host first. Empty if it holds nothing.

        With pools alone, the one that it was placed through.
        """
        held, planned = self._by_consumer.get(consumer, ()), self._planned[consumer]
        home = self._planned_roots.get(planned.root_uuid)
        own = {allocation.root_id for allocation in held if allocation.provider_id not in self._pools}
        if home and held and not own and all(allocation.provider_uuid in planned.allocations for allocation in held):
            return [self._roots[home]]
        roots = sorted(own or {allocation.root_id for allocation in held}, key=lambda root: (root != home, root))
        return [self._roots[root] for root in (roots if own else roots[:1])]

    def label_of(self, root_id: int, key: str | None) -> str | None:
        return self._labels(key).of(self.trees[root_id]) if root_id in self.trees else None

    def now(self, consumer: str, request: str) -> Planned:
        """For one that holds something."""
        held, planned, host = self._by_consumer[consumer], self._planned[consumer], self.hosts(consumer)[0]
        amounts = amounts_by_consumer(held)[consumer]
        if amounts == planned.allocations:
            return planned._replace(root_uuid=host.uuid)
        return Planned(host.uuid, amounts, self._mappings(request, host.id, {one.root_id for one in held}, amounts))

    def _mappings(self, request: str, host: int, roots: set[int], amounts: Allocations) -> Mappings:
        """Allocations have no mappings, so the request is solved again, on trees that have only what is held."""
        try:
            query = replace(self._parse(request), heeds_cordons=False)
        except Invalid:
            return {}

        def held(provider: Provider) -> dict[str, Stock]:
            return {name: Inventory(amount).stock(0) for name, amount in amounts.get(provider.uuid, {}).items()}

        trees = {root: self.trees[root].with_stocks(held) for root in roots | {host} if root in self.trees}
        search = Search(query, pools_in(trees.values()), Budget(self._budget))
        for anchor, host_class, solutions in search.viable([trees[host]] if host in trees else []):
            reach, served = host_class.reach(anchor), search.compiled.mappings(solutions.first or ())
            return {suffix: [reach[at].uuid for at in positions] for suffix, positions in served.items()}
        return {}
