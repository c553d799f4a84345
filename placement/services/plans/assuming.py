"""The fleet as it would be if a document had been applied."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import snapshots
from placement.engine.state.fleet import FleetIndex
from placement.fleet import Fleet, ProviderSpec
from placement.model.labels import Label
from placement.model.names import is_custom
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.tree import Provider, Tree
from placement.query.parsing import parse_query_string
from placement.services import anchors, labels, vocabulary
from placement.services.context import Context
from placement.services.fleet.diffing import Diff, compare
from placement.services.fleet.finding import find

_NAMESPACE = uuid.UUID("0c5e2f8a-63d4-4c1b-9a7e-5b2d8f41c6e3")
"""For the UUIDs of providers that do not exist yet."""


class Assumption(NamedTuple):
    fleet: Fleet
    max_depth: int


class World:
    """What a plan is made for. A document that could not be applied is refused as it would be then."""

    def __init__(self, tx: Transaction, context: Context, assumption: Assumption | None) -> None:
        self.context = context
        self.snapshot = self.stored = snapshots.whole_fleet(tx)
        self.fleet = context.fleet(self.snapshot)
        self._new_names: set[str] = set()
        if assumption:
            diff = compare(tx, assumption.fleet, find(tx, assumption.fleet), assumption.max_depth)
            classes = {name for spec in diff.specs for name in spec.inventories or ()}
            traits = {name for spec in diff.specs for name in spec.traits or ()}
            self._new_names = set(filter(is_custom, classes | traits))
            vocabulary.class_ids(tx, classes - self._new_names)
            vocabulary.trait_ids(tx, traits - self._new_names)
            self.snapshot = _applied(self.snapshot, diff)
            self.fleet = FleetIndex(self.snapshot)

    def query(self, tx: Transaction, request: str) -> Query:
        return self.checked(tx, parse_query_string(request, self.context.max_groups))

    def checked(self, tx: Transaction, query: Query) -> Query:
        """Refuses names that exist neither in the database nor in the assumption, and resolves labels."""
        anchors.check_names(tx, query, self._new_names)
        return labels.resolved(tx, query, self.snapshot.labels)

    def check_traits(self, tx: Transaction, names: frozenset[str]) -> None:
        vocabulary.trait_ids(tx, names - self._new_names)


def _applied(snapshot: Snapshot, diff: Diff) -> Snapshot:
    """Only the trees that the document touches are built again."""
    by_label = {**diff.labelling.existing, **diff.labelling.new}
    touched = {record.root_id for record in diff.records.values()}
    before = [tree for tree in snapshot.trees if tree.root_id in touched]
    new_names = {record.id: name for record, name in diff.renamed}
    renamed = (one._replace(name=new_names.get(one.id, one.name)) for tree in before for one in tree.providers)
    providers = {one.name or one.uuid: one for one in renamed}
    names = {one.id: name for name, one in providers.items()}
    parents = {
        names[one.id]: None if one.parent is None else names[tree.providers[one.parent].id]
        for tree in before
        for one in tree.providers
    } | {name: position.parent for name, position in diff.positions.items()}
    ids = itertools.count(1 + max((one.id for tree in snapshot.trees for one in tree.providers), default=0))
    for change in diff.changes:
        name = change.name
        if change.action == "create":
            own_uuid = change.after.uuid or str(uuid.uuid5(_NAMESPACE, name))
            providers[name] = Provider(next(ids), own_uuid, name, None, frozenset(), frozenset(), {})
        if change.action == "delete":
            providers.pop(name, None)
        elif name in providers:
            providers[name] = _changed(providers[name], change.after, by_label, snapshot.labels)
    children = defaultdict(list)
    for name in providers:
        children[parents[name]].append(name)
    cordons = {number: reason for tree in before for number, reason in tree.cordons.items()}
    after = [
        Tree(list(_top_down(root, providers, children)), cordon=cordons.get(providers[root].id), child_cordons=cordons)
        for root in children[None]
    ]
    untouched = [tree for tree in snapshot.trees if tree.root_id not in touched]
    return Snapshot(untouched + after, {aggregate: label for label, aggregate in by_label.items()})


def _changed(
    provider: Provider, spec: ProviderSpec, by_label: Mapping[Label, str], named: Mapping[str, Label]
) -> Provider:
    labelled = provider.aggregates.intersection(named)
    plain = provider.aggregates - labelled if spec.aggregates is None else spec.aggregates
    if spec.labels is not None:
        labelled = frozenset(by_label[Label(*pair)] for pair in spec.labels.items())
    stocks = provider.stocks
    if spec.inventories is not None:
        used = {name: stock.used for name, stock in stocks.items()}
        stocks = {name: one.stock(used.get(name, 0)) for name, one in sorted(spec.inventories.items())}
    traits = provider.traits if spec.traits is None else spec.traits
    return provider._replace(traits=traits, aggregates=plain | labelled, stocks=stocks)


def _top_down(
    root: str, providers: Mapping[str, Provider], children: Mapping[str | None, list[str]]
) -> Iterator[Provider]:
    waiting: list[tuple[int | None, str]] = [(None, root)]
    for position, (parent, name) in enumerate(waiting):
        waiting += [(position, child) for child in children.get(name, ())]
        yield providers[name]._replace(parent=parent)
