"""Exports the whole fleet as a document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from placement.db.core.transaction import Transaction
from placement.db.database import Database
from placement.db.store import labels, providers
from placement.fleet import Document, document_of, stamps
from placement.model.labels import Label, format_label
from placement.model.parents import walk_up
from placement.model.records import ProviderRecord
from placement.services.fleet import stored
from placement.services.fleet.labelling import usual_uuid


def export(database: Database) -> Document:
    """Returns the fleet as a document. Siblings are sorted by name, so that equal fleets give equal documents."""
    records, found, labelled = database.read(_read)
    parents = dict(_parents(records))
    specs = [found[name].spec._replace(parent=parents[name]) for name in sorted(found)]
    specs = [spec._replace(exported=stamps.stamp_of(spec), attributes=spec.attributes or None) for spec in specs]
    label_uuids = {
        format_label(*label): stored.spelt(uuid) for uuid, label in labelled.items() if uuid != usual_uuid(label)
    }
    return document_of(specs, label_uuids)


def _read(tx: Transaction) -> tuple[list[ProviderRecord], dict[str, stored.Stored], dict[str, Label]]:
    records = providers.everyone(tx)
    found = stored.read(tx, records)
    return records, found, labels.by_aggregate(tx, stored.NOTHING.union(*{one.memberships for one in found.values()}))


def _parents(records: Sequence[ProviderRecord]) -> Iterator[tuple[str, str | None]]:
    """Yields every name with its parent's. An orphan, or one provider of a cycle, is given as a root."""
    children = defaultdict(list)
    for record in records:
        children[record.parent_id].append(record)
    waiting = {record.id: record for record in records}
    parents = {record.id: record.parent_id for record in records if record.parent_id in waiting}
    for record in records:
        if record.id not in waiting:
            continue
        path, _ = walk_up(record.id, parents.get)
        tree: list[tuple[ProviderRecord, str | None]] = [(waiting.pop(path[-1]), None)]
        for member, parent in tree:
            name = stored.name_of(member)
            yield name, parent
            tree += [(waiting.pop(child.id), name) for child in children[member.id] if child.id in waiting]
