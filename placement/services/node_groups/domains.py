"""Finds which values of a label are failure domains for a request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from placement.db.core.transaction import Read
from placement.engine.constraints.constraint import Constraint
from placement.engine.scheduler.scheduler import Scheduler
from placement.engine.search.candidates import EARNING
from placement.engine.search.search import Search
from placement.engine.state.domains import first_of_each, numbered
from placement.engine.state.runs import Integers
from placement.engine.state.workloads import Spec
from placement.model.inventory import MAX_AMOUNT, Stock
from placement.model.names import DISABLED_TRAIT
from placement.model.query import Query
from placement.model.topology import Topology
from placement.model.tree import Provider, Tree, pools_in
from placement.services import insight


def possible_domains(
    read: Read, scheduler: Scheduler, spec: Spec, topology: Topology, within: Sequence[Constraint]
) -> list[str]:
    """Returns the domains where a member could fit if the hosts were empty and in service.

    A host that is disabled or cordoned, or whose inventory is wholly reserved as during cleaning, is expected back.
    """
    snapshot, query = scheduler.state.snapshot, _if_enabled(spec.query)
    aggregates = topology.aggregates.union(*(one.topology.aggregates for one in within))

    def domain_of(tree: Tree) -> str | None:
        return topology.name_of(tree) if all(one.admits(tree) for one in within) else None

    with scheduler.state.host_rows(query) as hosts:
        rows, root_ids = hosts.rows, hosts.root_ids
        names, numbers = numbered(rows, aggregates, domain_of)
        is_open = np.array([name is not None for name in names], bool).take(numbers)
        # Usually each domain's first host with room settles it.
        firsts = snapshot.trees_of(root_ids[first_of_each(numbers, np.flatnonzero(is_open & hosts.has_room))].tolist())
        viable = Search(query, snapshot.pools, scheduler.budget, EARNING).viable(firsts)
        found = {str(topology.name_of(tree)) for tree, _, _ in viable}
        is_open &= np.array([name not in found for name in names], bool).take(numbers)
        if not is_open.any():
            return sorted(found)
        is_reserved = rows.capacity <= 0
        is_open &= hosts.prefilter.has_room(rows.with_free(np.where(is_reserved, MAX_AMOUNT, rows.capacity)))
        reserving = root_ids[is_open & rows.index.stocks.any(is_reserved)]
    doubtful = {str(names[at]): root_ids[is_open & (numbers == at)] for at in np.unique(numbers[is_open]).tolist()}
    return sorted(found.union(_once_emptied(read, scheduler, query, doubtful, reserving)))


def _once_emptied(
    read: Read, scheduler: Scheduler, query: Query, doubtful: Mapping[str, Integers], reserving: Integers
) -> Iterator[str]:
    """Yields the domains where one of the hosts with the given root ids would fit if it were empty and in service.

    `reserving` are those of the hosts that have a stock without any capacity.
    """
    if not doubtful:
        return
    snapshot = scheduler.state.snapshot
    pool_trees = list(dict.fromkeys(pool.tree for pool in snapshot.pools))
    providers = (one for tree in [*pool_trees, *snapshot.trees_of(reserving.tolist())] for one in tree.providers)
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
    search = Search(query, pools, scheduler.budget, EARNING)
    for value, root_ids in doubtful.items():
        if any(search.viable(tree.with_stocks(in_service) for tree in snapshot.trees_of(root_ids.tolist()))):
            yield value
        else:
            scheduler.budget.check("which domains could hold a member")


def _if_enabled(query: Query) -> Query:
    groups = tuple(replace(group, traits=group.traits.tolerating(DISABLED_TRAIT)) for group in query.groups)
    return replace(query, groups=groups, root_traits=query.root_traits.tolerating(DISABLED_TRAIT), heeds_cordons=False)
