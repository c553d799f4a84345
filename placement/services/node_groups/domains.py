"""Which values of a label are failure domains for a request."""

from dataclasses import replace

from placement.db.core.transaction import Transaction
from placement.engine.search.search import Search
from placement.model.inventory import Stock
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.tree import Provider, pools_in
from placement.services import insight
from placement.services.node_groups.growth import Growth


def possible_domains(tx: Transaction, growth: Growth) -> list[str]:
    """Those where a member could fit if the hosts were empty and in service.

    A host that is disabled or cordoned, or whose inventory is wholly reserved as during cleaning, is expected back.
    """
    label, snapshot, budget = growth.label, growth.overlay.snapshot, growth.budget
    found = set(label.values.intersection(label.of(host.tree) for host in growth.placer.hosts))
    doubtful = [(value, tree) for tree in growth.trees if (value := label.of(tree)) and value not in found]
    if not doubtful:
        return sorted(found)
    pool_trees = list(dict.fromkeys(pool.tree for pool in snapshot.pools))
    providers = (one for tree in [*pool_trees, *(tree for _, tree in doubtful)] for one in tree.providers)
    stated = insight.inventories_of(tx, [one for one in providers if any(s.capacity <= 0 for s in one.stocks.values())])

    def in_service(provider: Provider) -> dict[str, Stock]:
        return {
            name: held._replace(reserved=0).stock(0) if held and held.reserved >= held.total else stock._replace(used=0)
            for name, stock in provider.stocks.items()
            for held in [stated.get((provider.id, name))]
        }

    search = Search(_if_enabled(growth.query), pools_in(tree.with_stocks(in_service) for tree in pool_trees), budget)
    for value, tree in doubtful:
        if value not in found and any(search.viable([tree.with_stocks(in_service)])):
            found.add(value)
    if any(value not in found for value, _ in doubtful):
        budget.check("which domains could hold a member")
    return sorted(found)


def _if_enabled(query: Query) -> Query:
    groups = tuple(replace(group, traits=group.traits.tolerating(DISABLED_TRAIT)) for group in query.groups)
    return replace(query, groups=groups, root_traits=query.root_traits.tolerating(DISABLED_TRAIT), heeds_cordons=False)
