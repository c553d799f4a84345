"""Finds which values of a label are failure domains for a request."""

from collections.abc import Sequence
from dataclasses import replace

from placement.db.core.transaction import Read
from placement.engine.constraints.constraint import Constraint
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.search.candidates import EARNING
from placement.engine.search.search import Search
from placement.engine.state.workloads import Spec, Workload
from placement.model.inventory import Stock
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.topology import Domain, Topology
from placement.model.tree import Provider, pools_in
from placement.services import insight


class _OneInEach(Constraint):
    def most(self, domain: Domain) -> int:
        return int(domain is not None)


def possible_domains(
    read: Read, scheduler: Scheduler, spec: Spec, topology: Topology, within: Sequence[Constraint]
) -> list[str]:
    """Returns the domains where a member could fit if the hosts were empty and in service.

    A host that is disabled or cordoned, or whose inventory is wholly reserved as during cleaning, is expected back.
    """
    state, probe = scheduler.state, _OneInEach("", topology)
    for host in scheduler.hosts_for(Workload("", spec, (probe, *within))):
        probe.add(host, 1)
    found = set(map(str, +probe.counts))
    if state.domains(topology).keys() <= {*found, None}:
        return sorted(found)
    inside = (tree for tree in state.hosts if all(one.admits(tree) for one in within))
    doubtful = [(value, tree) for tree in inside if (value := topology.name_of(tree)) and value not in found]
    pool_trees = list(dict.fromkeys(pool.tree for pool in state.snapshot.pools))
    providers = (one for tree in [*pool_trees, *(tree for _, tree in doubtful)] for one in tree.providers)
    stated = read(
        insight.inventories_of, [one for one in providers if any(s.capacity <= 0 for s in one.stocks.values())]
    )

    def in_service(provider: Provider) -> dict[str, Stock]:
        stocks = {name: stock._replace(used=0) for name, stock in provider.stocks.items()}
        for name in stocks:
            if (held := stated.get((provider.id, name))) and held.reserved >= held.total:
                stocks[name] = held._replace(reserved=0).stock(0)
        return stocks

    pools = pools_in(tree.with_stocks(in_service) for tree in pool_trees)
    search = Search(_if_enabled(spec.query), pools, scheduler.budget, EARNING)
    for value, tree in doubtful:
        if value not in found and any(search.viable([tree.with_stocks(in_service)])):
            found.add(value)
    if any(value not in found for value, _ in doubtful):
        scheduler.budget.check("which domains could hold a member")
    return sorted(found)


def _if_enabled(query: Query) -> Query:
    groups = tuple(replace(group, traits=group.traits.tolerating(DISABLED_TRAIT)) for group in query.groups)
    return replace(query, groups=groups, root_traits=query.root_traits.tolerating(DISABLED_TRAIT), heeds_cordons=False)
