"""Lists whole provider trees, for people to look at."""

import itertools
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import loader, narrowing
from placement.db.index.conditions import InAggregate
from placement.db.store import inventories, labels, providers
from placement.db.store.inventories import StoredInventory
from placement.model.attributes import Attributes
from placement.model.errors import BadQueryValue
from placement.model.labels import Label
from placement.model.records import ProviderRecord
from placement.model.tree import NO_POOLS, Pools, Provider, Tree
from placement.services import anchors
from placement.services import providers as provider_service

MAX_PAGE_PROVIDERS = 20_000
"""The most providers on a page of whole trees. A pool counts once for each tree that shows it."""


class Selection(NamedTuple):
    limit: int
    marker: str | None = None
    name: str | None = None
    labels: frozenset[Label] = frozenset()
    """The labels that must each be on some provider of the tree."""
    root_labels: frozenset[Label] = frozenset()
    shared_pools: bool = True


class Details(NamedTuple):
    """What whole trees show of their providers and pools, by provider id."""

    records: Mapping[int, ProviderRecord]
    inventories: Mapping[int, Sequence[StoredInventory]]
    pools: Mapping[int, Sequence[Provider]]
    """For each root, the pools that its tree reaches."""
    cordons: Mapping[int, str]
    attributes: Mapping[str, Attributes]
    """By provider UUID."""


class TreePage(NamedTuple):
    trees: Sequence[Tree]
    labels: Mapping[str, Label]
    """The labels, by aggregate UUID."""
    details: Details | None
    more: bool = False


def show(tx: Transaction, uuid: str) -> TreePage:
    """Returns the tree that this provider is in."""
    trees = loader.load(tx, narrowing.versions_of(tx, [provider_service.get(tx, uuid).root_id]))
    return TreePage(trees, labels.by_aggregate(tx), _details(tx, trees, anchors.load_pools(tx)))


def list_trees(tx: Transaction, selection: Selection, detail: bool) -> TreePage:
    named = labels.by_aggregate(tx)
    anywhere = [uuid for uuid, label in named.items() if label in selection.labels]
    on_root = [uuid for uuid, label in named.items() if label in selection.root_labels]
    after = _position_of(tx, selection.marker)
    versions: Sequence[Sequence[int]]
    if len(anywhere) < len(selection.labels) or len(on_root) < len(selection.root_labels):
        versions = []
    elif selection.name is None:
        conditions = [InAggregate(frozenset([uuid])) for uuid in anywhere]
        conditions += [InAggregate(frozenset([uuid]), root_only=True) for uuid in on_root]
        versions = narrowing.page(tx, conditions, after, selection.limit + 1)
    else:
        roots = {record.root_id for record in providers.named(tx, [selection.name]) if record.root_id > after}
        versions = [
            (tree.root_id, tree.version)
            for tree in loader.load(tx, narrowing.versions_of(tx, roots))
            if frozenset[str]().union(*tree.layout.aggregates).issuperset(anywhere)
            and tree.root.aggregates.issuperset(on_root)
        ]
    trees, details = loader.load(tx, versions[: selection.limit]), None
    more = len(versions) > selection.limit
    if detail:
        pools = anchors.load_pools(tx) if selection.shared_pools else NO_POOLS
        sizes = itertools.accumulate(len(tree.providers) + len(pools.reached_from(tree)) for tree in trees)
        shown = max(1, bisect_right(list(sizes), MAX_PAGE_PROVIDERS))
        trees, more = trees[:shown], more or shown < len(trees)
        details = _details(tx, trees, pools)
    return TreePage(trees, named, details, more)


def _position_of(tx: Transaction, marker: str | None) -> int:
    if marker is None:
        return -1
    if record := providers.by_uuid(tx, [marker]).get(marker):
        return record.id
    raise BadQueryValue(f"The marker {marker} names no provider. If it was deleted, list again from the start.")


def _details(tx: Transaction, trees: Sequence[Tree], every_pool: Pools) -> Details:
    pools = {
        tree.root_id: [pool.provider for pool in every_pool.reached_from(tree) if pool.tree.root_id != tree.root_id]
        for tree in trees
    }
    ids = {one.id for tree in trees for one in (*tree.providers, *pools[tree.root_id])}
    held = defaultdict(list)
    for stored in inventories.of_providers(tx, ids):
        held[stored.provider_id].append(stored)
    owners = {*trees, *(pool.tree for pool in every_pool)}
    cordons = {number: reason for tree in owners for number, reason in tree.cordons.items()}
    described = {uuid: given for tree in owners for uuid, given in tree.attributes.items()}
    return Details({record.id: record for record in providers.by_id(tx, ids)}, held, pools, cordons, described)
