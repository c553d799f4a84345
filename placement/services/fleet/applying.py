"""Carries out a diff, with a few statements for each kind of change rather than for each provider."""

import functools
import itertools
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from placement.db.core import locks
from placement.db.core.transaction import Retry, Transaction
from placement.db.database import Database
from placement.db.index import derived
from placement.db.store import attributes, bulk, inventories, labels, providers
from placement.db.store.catalog import AGGREGATES, CLASSES, TRAITS
from placement.db.store.links import PROVIDER_AGGREGATES, PROVIDER_TRAITS, Links
from placement.db.store.watching import watch
from placement.fleet import Fleet
from placement.model.errors import DuplicateName
from placement.model.labels import Label
from placement.model.names import is_custom
from placement.model.records import ProviderRecord
from placement.services import vocabulary
from placement.services.fleet.cautions import Caution, cautions_of
from placement.services.fleet.diffing import Diff, ProviderChange, compare
from placement.services.fleet.finding import find
from placement.services.fleet.permissions import rules_of
from placement.services.fleet.stored import NOTHING, spelt

_PLANNED_PER_SECOND = 1000
"""The number of providers that a slow and busy machine plans in a second."""
Authorize = Callable[[str], None]
"""Raises unless the caller passes the policy rule."""
_Records = Mapping[str, ProviderRecord]
_Relinked = Mapping[tuple[frozenset[str], frozenset[str]], Collection[int]]
"""Provider ids, by the names that they have and the names that they should have."""


class Outcome(NamedTuple):
    changes: Sequence[ProviderChange]
    cautions: Sequence[Caution]


def apply(database: Database, fleet: Fleet, max_depth: int, authorize: Authorize, dry_run: bool = False) -> Outcome:
    """Applies a fleet document, and returns its changes and cautions.

    A snapshot is enough to find that nothing changes, so that takes no lock and outdates no cached tree.
    """
    preview = database.read(lambda tx: _outcome(tx, compare(tx, fleet, find(tx, fleet), max_depth), authorize))
    return database.write(apply_in, fleet, max_depth, authorize) if preview.changes and not dry_run else preview


def apply_in(tx: Transaction, fleet: Fleet, max_depth: int, authorize: Authorize | None = None) -> Outcome:
    """Applies a fleet document in this transaction.

    Edits are merged with what is read under the locks, so they undo no other writer's change.
    """
    tx.expect_pause((len(fleet.providers) + len(fleet.edits)) / _PLANNED_PER_SECOND)
    locks.lock_catalog(tx)
    locks.lock_trees(tx, find(tx, fleet).roots, structure=False)
    existing = find(tx, fleet)
    if not existing.roots <= tx.locked_roots:
        raise Retry
    try:
        diff = compare(tx, fleet, existing, max_depth)
    except DuplicateName:
        # No lock keeps another writer from adding a root, which the document then updates.
        if find(tx, fleet) != existing:
            raise Retry from None
        raise
    outcome = _outcome(tx, diff, authorize)
    _carry_out(tx, diff)
    return outcome


def _outcome(tx: Transaction, diff: Diff, authorize: Authorize | None) -> Outcome:
    if authorize:
        for rule in rules_of(tx, diff):
            authorize(rule)
    return Outcome(diff.changes, cautions_of(tx, diff))


def _carry_out(tx: Transaction, diff: Diff) -> None:
    _delete(tx, diff)
    _rename(tx, diff)
    records = _place(tx, diff)
    _write_traits(tx, diff, records)
    _write_aggregates(tx, diff, records)
    _write_attributes(tx, diff, records)
    providers.advance_generations(tx, [records[one.name].id for one in diff.changes if one.changes_holdings])
    new_roots = {records[name].id for name, position in diff.positions.items() if position.parent is None}
    outdated = _write_inventories(tx, diff, records, new_roots)
    for change in diff.changes:
        root_id = records[change.name].root_id
        if change.action != "create":
            outdated |= {diff.records[change.name].root_id, root_id}
        elif root_id not in new_roots:
            outdated.add(root_id)
    derived.rebuild(tx, outdated)


def _delete(tx: Transaction, diff: Diff) -> None:
    if gone := [diff.records[change.name] for change in diff.changes if change.action == "delete"]:
        providers.detach(tx, [diff.records[name].id for name in diff.positions if name in diff.records])
        providers.delete(tx, gone)


def _rename(tx: Transaction, diff: Diff) -> None:
    """Renames providers.

    Names are unique at every step, so one that another provider is about to take is first given up.
    """
    if len(diff.renamed) > 1:
        leaving = {target.record.id for target in diff.renamed}
        for holder in providers.named(tx, [target.name for target in diff.renamed]):
            if holder.id in leaving:
                providers.rename(tx, holder.id, f"renaming {holder.uuid}")
    for record, name in diff.renamed:
        providers.rename(tx, record.id, name)


def _place(tx: Transaction, diff: Diff) -> _Records:
    """Creates and moves providers a level at a time, and returns all as they then are."""
    records, moved = dict(diff.records), []
    uuids = {change.name: change.after.uuid for change in diff.changes}
    top_down = sorted(diff.positions.items(), key=lambda placed: placed[1].depth)
    for _, level in itertools.groupby(top_down, key=lambda placed: placed[1].depth):
        new = []
        for name, position in level:
            parent = None if position.parent is None else records[position.parent]
            if name not in records:
                new.append((uuids[name] or str(uuid.uuid4()), name, parent))
            elif parent:
                records[name] = records[name]._replace(parent_id=parent.id, root_id=parent.root_id)
                moved.append(records[name])
        records |= {record.name: record for record in providers.insert(tx, new).values()}
    providers.attach(tx, moved)
    return records


def _write_traits(tx: Transaction, diff: Diff, records: _Records) -> None:
    relinked = defaultdict(list)
    for _, before, after in diff.changes:
        if after.traits is not None:
            relinked[before.traits or NOTHING, after.traits].append(records[after.name].id)

    def ids(names: Collection[str]) -> Mapping[str, int]:
        vocabulary.ensure(tx, TRAITS, list(filter(is_custom, names)))
        return vocabulary.trait_ids(tx, names)

    _relink(tx, PROVIDER_TRAITS, relinked, ids)


def _write_aggregates(tx: Transaction, diff: Diff, records: _Records) -> None:
    existing, new = diff.labelling
    new_ids = AGGREGATES.ensure(tx, new.values())
    labels.add(tx, [(new_ids[aggregate], label) for label, aggregate in new.items()])
    by_label, labelled = {**existing, **new}, frozenset(existing.values())
    relinked = defaultdict(list)
    for _, _, after in diff.changes:
        if after.labels is None and after.aggregates is None:
            continue
        now = held.memberships if (held := diff.stored.get(after.name)) else NOTHING
        named, plain = now & labelled, now - labelled
        if after.labels is not None:
            named = frozenset(by_label[Label(*pair)] for pair in after.labels.items())
        if after.aggregates is not None:
            spellings = {spelt(aggregate): aggregate for aggregate in plain}
            plain = frozenset(spellings.get(aggregate, aggregate) for aggregate in after.aggregates)
        relinked[now, named | plain].append(records[after.name].id)
    _relink(tx, PROVIDER_AGGREGATES, relinked, functools.partial(AGGREGATES.ensure, tx))


def _write_attributes(tx: Transaction, diff: Diff, records: _Records) -> None:
    given = [(records[after.name], after.attributes) for _, _, after in diff.changes if after.attributes is not None]
    watch(tx, [record.id for record, _ in given])
    attributes.put(tx, given)


def _relink(
    tx: Transaction, links: Links, relinked: _Relinked, ids_of: Callable[[Collection[str]], Mapping[str, int]]
) -> None:
    ids = ids_of(NOTHING.union(*(before ^ after for before, after in relinked)))
    added: defaultdict[frozenset[int], list[int]] = defaultdict(list)
    removed = []
    for (before, after), members in relinked.items():
        added[frozenset(ids[name] for name in after - before)] += members
        removed += [(member, ids[name]) for name in before - after for member in members]
    links.remove(tx, removed)
    links.add_sets(tx, added)


def _write_inventories(tx: Transaction, diff: Diff, records: _Records, new_roots: set[int]) -> set[int]:
    """Returns the roots of the trees whose stocks are left to be refreshed."""
    wanted = {one.name: one.after.inventories for one in diff.changes if one.after.inventories is not None}
    classes = NOTHING.union(*wanted.values())
    vocabulary.ensure(tx, CLASSES, list(filter(is_custom, classes)))
    class_ids = vocabulary.class_ids(tx, classes)
    new, changed, gone = defaultdict(list), [], []
    for name, by_class in wanted.items():
        held = diff.stored[name].inventories if name in diff.stored else {}
        gone += [one for one in held.values() if one.resource_class not in by_class]
        for resource_class, inventory in by_class.items():
            if resource_class not in held:
                new[class_ids[resource_class], inventory, records[name].root_id in new_roots].append(records[name])
            elif held[resource_class].inventory != inventory:
                changed.append((records[name].id, class_ids[resource_class], inventory))
    inventories.delete(tx, gone)
    inventories.update(tx, changed)
    bulk.clear_stocks(tx, new_roots)
    few = []
    for (class_id, inventory, in_new_trees), owners in new.items():
        if in_new_trees and len(owners) >= bulk.WORTHWHILE:
            bulk.add_inventory(tx, [owner.id for owner in owners], class_id, inventory)
        else:
            few += [(owner, class_id, inventory) for owner in owners]
    inventories.insert(tx, ((owner.id, class_id, inventory) for owner, class_id, inventory in few))
    return {owner.root_id for owner, _, _ in few}
