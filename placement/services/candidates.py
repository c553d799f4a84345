"""Where does it fit? As candidates, or as a filtered list of providers."""

import itertools
import sys
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.db.store import providers
from placement.engine.budget import DEFAULT_BUDGET, Budget
from placement.engine.scheduler.best_first import BestFirst
from placement.engine.search.candidates import EARNING, Candidate, candidates
from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.search import Search
from placement.engine.state.fleet import FleetIndex
from placement.model.query import Query, RequestGroup
from placement.model.records import ProviderRecord
from placement.model.snapshot import Snapshot
from placement.model.tree import NO_POOLS
from placement.services import anchors, labels
from placement.services.context import Context

_SMALL_FLEET = 500
"""Providers."""


@dataclass(frozen=True)
class SearchSettings:
    max_candidates: int | None = 100_000
    budget: int = DEFAULT_BUDGET
    shuffle: bool = False
    depth_first: bool = False
    order_by: str | None = None
    """The strategy whose best candidates come first."""


class Answer(NamedTuple):
    compiled: CompiledQuery
    candidates: list[Candidate]
    truncated_by: Literal["budget", "max_allocation_candidates"] | None
    fleet: Snapshot | None = None
    """If there is no candidate, the fleet that had none, unless this worker would first have to load it."""


def find(tx: Transaction, context: Context, query: Query, settings: SearchSettings) -> Answer:
    cap = settings.max_candidates or sys.maxsize - 1
    # One past the cap shows whether the cap cut anything off.
    wanted = min(query.limit or sys.maxsize, cap + 1)
    query = labels.resolved(tx, query)
    snapshot = snapshots.whole_fleet(tx) if settings.order_by else snapshots.if_at_hand(tx)
    if snapshot and settings.order_by:
        anchors.check_names(tx, query)
        order = BestFirst(context.scheduler(tx, snapshot), query, settings.order_by)
        search, found = order.search, order.candidates(wanted, settings.shuffle, settings.depth_first)
    elif snapshot:
        search, found = _from_snapshot(tx, context.fleet(snapshot), query, wanted, settings)
    else:
        search, found = _through_sql(tx, query, wanted, settings)
    if len(found) > cap:
        return Answer(search.compiled, found[:cap], "max_allocation_candidates")
    if not found:
        search.budget.check("whether there is a candidate")
        return Answer(search.compiled, found, None, snapshot or _small_fleet(tx))
    return Answer(search.compiled, found, "budget" if search.budget.exhausted and len(found) < wanted else None)


def _small_fleet(tx: Transaction) -> Snapshot | None:
    """Loads the whole fleet, if that is too quick to delay an answer."""
    is_small = providers.count(tx) <= min(_SMALL_FLEET, tx.memory.max_providers)
    return snapshots.whole_fleet(tx) if is_small else None


def _from_snapshot(
    tx: Transaction, fleet: FleetIndex, query: Query, wanted: int, settings: SearchSettings
) -> tuple[Search, list[Candidate]]:
    pools = fleet.snapshot.pools if anchors.may_use_pools(query) else NO_POOLS
    search = Search(query, pools, Budget(settings.budget), EARNING)
    trees = anchors.sifted(tx, fleet, search, wanted, settings.shuffle)
    found = list(itertools.islice(candidates(search, trees, settings.depth_first), wanted))
    # The first candidate nearly always has every custom name of the query, which spares a statement.
    anchors.check_names_beside(tx, query, found[0][1].reach(found[0][0]) if found else ())
    return search, found


def _through_sql(
    tx: Transaction, query: Query, wanted: int, settings: SearchSettings
) -> tuple[Search, list[Candidate]]:
    pools = anchors.load_pools(tx) if anchors.may_use_pools(query) else NO_POOLS
    search = Search(query, pools, Budget(settings.budget), EARNING)
    trees = anchors.narrowed(tx, query, pools, wanted, settings.shuffle)
    return search, list(itertools.islice(candidates(search, trees, settings.depth_first), wanted))


def list_providers(tx: Transaction, group: RequestGroup, name: str | None, uuid: str | None) -> list[ProviderRecord]:
    """The providers that could serve `group` by themselves, as a suffixed group's provider does."""
    query = anchors.checked(tx, Query((replace(group, suffix="listed"),)))
    (group,) = query.groups
    root = providers.roots_of(tx, [group.in_tree]).get(group.in_tree, -1) if group.in_tree else None
    if group.resources or group.traits or group.aggregates:
        trees = anchors.narrowed(tx, query, NO_POOLS)
        records = providers.by_id(tx, [one.id for tree in trees for one in tree.providers if group.served_by(one)])
    elif uuid:
        records = list(providers.by_uuid(tx, [uuid]).values())
    elif name:
        records = providers.named(tx, [name])
    else:
        records = providers.everyone(tx) if root is None else providers.in_trees(tx, [root])
    if name:
        same_name = {record.id for record in providers.named(tx, [name])}
        records = [record for record in records if record.id in same_name]
    return [record for record in records if uuid in (None, record.uuid) and root in (None, record.root_id)]
