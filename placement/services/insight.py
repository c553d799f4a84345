"""Explains why a query finds nothing, and counts how many more of it fit."""

from collections.abc import Iterable, Iterator, Sequence

from placement.db.core.transaction import Read, Transaction
from placement.db.database import Database
from placement.db.index import snapshots
from placement.db.store import inventories, labels, providers
from placement.engine.budget import Budget
from placement.engine.capacity import count as counting
from placement.engine.explain import explanation as explaining
from placement.engine.state.overlay import Overlay
from placement.model.holds import Asker
from placement.model.inventory import Inventory
from placement.model.names import DISABLED_TRAIT
from placement.model.phrases import did_you_mean, listed
from placement.model.query import Query
from placement.model.snapshot import Snapshot
from placement.model.topology import HostLabel
from placement.model.tree import Provider, Tree
from placement.services import anchors, cordons
from placement.services.reservations import outlook

UNLABELLED = ""
_MAX_GUESSES = 5
_NAMED = 5


def explain(database: Database, query: Query, budget: int, max_groups: int) -> explaining.Explanation:
    query, snapshot = database.read(_with_fleet, query)
    return explain_among(database.read, query, snapshot, snapshot.trees, budget, max_groups)


def explain_earlier(
    database: Database, query: Query, snapshot: Snapshot | None, budget: int, max_groups: int
) -> explaining.Explanation:
    """Explains a query on the snapshot that it met. Without one, it says that it took the fleet of a moment later."""
    late = (
        []
        if snapshot
        else [
            "This explanation shows the fleet a moment after the request, "
            "because the worker first had to load the fleet."
        ]
    )
    snapshot = snapshot or database.read(snapshots.whole_fleet)
    found = explain_among(database.read, query, snapshot, snapshot.trees, budget, max_groups)
    return found._replace(notes=[*found.notes, *late])


def explain_among(
    read: Read,
    query: Query,
    snapshot: Snapshot,
    trees: Sequence[Tree],
    budget: int,
    max_groups: int,
) -> explaining.Explanation:
    """Explains a query on these trees. What it reads besides them only improves the wording."""
    found = explaining.explain(
        query, trees, Overlay(snapshot), Budget(budget), lambda holders: read(inventories_of, holders), max_groups
    )
    return annotated(read, found, query, snapshot, trees, trees, budget)


def annotated(
    read: Read,
    found: explaining.Explanation,
    query: Query,
    snapshot: Snapshot,
    trees: Iterable[Tree],
    cordoned: Sequence[Tree],
    budget: int,
    asker: Asker | None = None,
) -> explaining.Explanation:
    """Adds the notes and the reservations to an explanation on these trees. `cordoned` has all that have a cordon."""
    about_the_fleet = cordons.notes(cordoned) if snapshot.tree_count else ["There are no resource providers."]
    if found.verdict == "full" and not (asker and asker.terms.reservation):
        found = found._replace(reservations=outlook.in_the_way(read, query, snapshot, trees, budget, asker))
    return found._replace(notes=[*read(notes, query), *about_the_fleet])


def capacity(
    database: Database, query: Query, budget: int, label_key: str | None
) -> tuple[counting.Capacity, list[str]]:
    """Returns how many more of a query fit, and sentences about what the counts leave out."""
    return capacity_of(*database.read(_with_fleet, query), budget, label_key)


def capacity_at(
    database: Database, query: Query, budget: int, label_key: str | None, moment: int, grace: int
) -> tuple[counting.Capacity, list[str]]:
    """Returns how many of a query would fit at some moment, by what is known now. `grace` is a preempted job's."""

    def read(tx: Transaction) -> tuple[Query, Snapshot, str]:
        return anchors.checked(tx, query), *outlook.fleet_at(tx, snapshots.whole_fleet(tx), moment, grace)

    checked, snapshot, note = database.read(read)
    found, others = capacity_of(checked, snapshot, budget, label_key)
    return found, [note, *others]


def _with_fleet(tx: Transaction, query: Query) -> tuple[Query, Snapshot]:
    return anchors.checked(tx, query), snapshots.whole_fleet(tx)


def capacity_of(
    query: Query, snapshot: Snapshot, budget: int, label_key: str | None
) -> tuple[counting.Capacity, list[str]]:
    label = HostLabel(snapshot.labels, label_key)
    value_of = None if label_key is None else lambda tree: label.of(tree) or UNLABELLED
    found = counting.capacity(query, snapshot, Budget(budget), value_of)
    by = {value: count for value, count in found.by.items() if value or count.at_most}
    about_labels = () if label_key is None else _label_notes(label, label_key, snapshot.trees)
    return found._replace(by=by), [*about_labels, *cordons.notes(snapshot.trees), *_disabled_notes(query, found)]


def _disabled_notes(query: Query, found: counting.Capacity) -> Iterator[str]:
    """Yields a sentence if the counts include hosts that a claim of the same query would not use."""
    counted = (one.host.tree for one in found.packings if one.claims or one.bound.claims)
    disabled = [tree for tree in counted if DISABLED_TRAIT in tree.root.traits]
    if names := sorted({tree.root.name for tree in disabled if not query.on_enabled_hosts().anchors_at(tree)}):
        yield (
            f"The counts include disabled hosts, which claims do not use: {listed(names, _NAMED)}. "
            f"To leave them out, add root_required=!{DISABLED_TRAIT}."
        )


def inventories_of(tx: Transaction, holders: Sequence[Provider]) -> dict[tuple[int, str], Inventory]:
    stored = inventories.of_providers(tx, [one.id for one in holders])
    return {(one.provider_id, one.resource_class): one.inventory for one in stored}


def _label_notes(label: HostLabel, key: str, trees: Sequence[Tree]) -> Iterator[str]:
    if not any(map(label.of, trees)):
        yield f"No host has a label with the key {key}." if label.values else label.unknown()
    if passed_over := [tree for tree in trees if label.differs_below(tree)]:
        yield (
            f"Only the labels of a host's root provider count, so the {key} label of a child provider is ignored. "
            f"Hosts with such a child: {len(passed_over):,}, such as {passed_over[0].root.name}."
        )


def notes(tx: Transaction, query: Query) -> list[str]:
    """Returns sentences about what the query names and the fleet lacks."""
    named = {group.in_tree for group in query.groups if group.in_tree}
    unknown = sorted(named.difference(providers.roots_of(tx, named)))
    return [*_aggregate_notes(tx, query), *(f"The in_tree provider {uuid} does not exist." for uuid in unknown)]


def _aggregate_notes(tx: Transaction, query: Query) -> Iterator[str]:
    members = labels.member_counts(tx, query.aggregate_uuids) if query.aggregate_uuids else {}
    unknown = sorted(query.aggregate_uuids.difference(members))
    known = [uuid for uuid, count in labels.member_counts(tx).items() if count] if unknown else []
    for at, uuid in enumerate(unknown):
        # A slip of the hand leaves one end whole, and comparing with every UUID would be slow.
        alike = (other for other in known if other[:8] == uuid[:8] or other[-8:] == uuid[-8:])
        yield f"The aggregate {uuid} does not exist.{did_you_mean(uuid, alike) if at < _MAX_GUESSES else ''}"
    empty = (dict(query.labels).get(uuid, uuid) for uuid, count in sorted(members.items()) if not count)
    yield from (f"The aggregate {name} has no members." for name in empty)
