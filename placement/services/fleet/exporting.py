"""The whole fleet as a document."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from placement.db.core.transaction import Transaction
from placement.db.store import labels, providers
from placement.fleet import Document, document_of, stamps
from placement.model.labels import format_label
from placement.model.parents import walk_up
from placement.model.records import ProviderRecord
from placement.services.fleet import stored
from placement.services.fleet.labelling import usual_uuid


def export(tx: Transaction) -> Document:
    """Siblings are sorted by name, so that equal fleets give equal documents."""
    records = providers.everyone(tx)
    found = stored.read(tx, records)
    parents = dict(_parents(records))
    specs = [found[name].spec._replace(parent=parents[name]) for name in sorted(found)]
    specs = [spec._replace(exported=stamps.stamp_of(spec)) for spec in specs]
    in_use = stored.NOTHING.union(*{one.memberships for one in found.values()})
    label_uuids = {
        format_label(*label): stored.spelt(uuid)
        for uuid, label in labels.by_aggregate(tx, in_use).items()
        if uuid != usual_uuid(label)
    }
    return document_of(specs, label_uuids)


def _parents(records: Sequence[ProviderRecord]) -> Iterator[tuple[str, str | None]]:
    """Every name with its parent's. A damaged tree is cut open: an orphan, or one of a cycle, goes at the top."""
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
