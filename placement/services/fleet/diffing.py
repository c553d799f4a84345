"""Decides what a document changes, or why it is refused, and writes nothing. A dry run is this alone."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import consumers, providers
from placement.db.store.adopted_values import confused_names, ratio_rounding
from placement.fleet import Fleet, ProviderSpec, stamps
from placement.model.errors import Conflict, DuplicateName, InventoryInUse
from placement.model.records import ProviderRecord
from placement.services.fleet import agents, labelling, stored
from placement.services.fleet.finding import Found, Skipped, Target
from placement.services.fleet.merging import merged
from placement.services.fleet.nesting import Forest, Position
from placement.services.fleet.reconciling import Kept, Reconciler, check_no_new_inventory
from placement.services.fleet.reimporting import vanished_parts
from placement.services.fleet.stored import Stored, name_of

Action = Literal["create", "update", "delete"]
_HOLDINGS = ("labels", "aggregates", "traits", "inventories")
"""A change of these advances the generation."""
_CONTENTS = (*_HOLDINGS, "attributes")


class ProviderChange(NamedTuple):
    """A change of one provider. `before` and `after` have only the fields that change, and a rename changes `name`."""

    action: Action
    before: ProviderSpec
    after: ProviderSpec

    @property
    def name(self) -> str:
        return self.after.name

    @property
    def changes_holdings(self) -> bool:
        return any(getattr(self.after, field) is not None for field in _HOLDINGS)


class Diff(NamedTuple):
    changes: Sequence[ProviderChange]
    """The changes in the document's order, edits last. Here and below, a provider goes by its final name."""
    specs: Sequence[ProviderSpec]
    """The document's providers, then its edits as merged with what is stored."""
    renamed: Sequence[Target]
    stored: Mapping[str, Stored]
    records: Mapping[str, ProviderRecord]
    """The stored providers, their ancestors, and those that a move takes along."""
    positions: Mapping[str, Position]
    labelling: labelling.Labelling
    kept: Sequence[Kept]
    skipped: Sequence[Skipped]


def compare(tx: Transaction, fleet: Fleet, existing: Found, max_depth: int) -> Diff:
    """Returns what the document changes in the stored providers. Raises if the document is refused."""
    vanished = {} if fleet.overwrite else dict(vanished_parts(tx, fleet, existing))
    records, renamed = [*existing.under_new_names(), *vanished], existing.renamed
    found, forest, rounding = stored.read(tx, records), Forest(tx, records), ratio_rounding(tx)
    edited = (merged(fleet.edits[index], found[target.name]) for index, target in existing.targets.items())
    on_nova_hosts = agents.on_nova_hosts(tx, found)
    reconciler = Reconciler(found, on_nova_hosts, forest.parent_of, fleet.label_uuids)
    listed = [_rounded(spec, rounding) for spec in (*fleet.providers, *vanished.values())]
    specs = list(map(_as_exported, listed)) if fleet.overwrite else reconciler.reconciled(listed)
    specs += [_rounded(spec, rounding) for spec in edited]
    former_names = {target.name: name_of(target.record) for target in renamed}
    changes = []
    for spec in specs:
        held = found.get(spec.name)
        if held is None:
            change = (
                ProviderChange("create", ProviderSpec(spec.name), _filled(spec)) if spec.state == "present" else None
            )
        elif spec.state == "absent":
            before = _filled(held.spec)._replace(parent=forest.parent_of(spec.name))
            change = ProviderChange("delete", before, ProviderSpec(spec.name))
        else:
            change = _update(spec, held, forest.parent_of(spec.name), former_names.get(spec.name))
            if change and not fleet.overwrite:
                check_no_new_inventory(change.after, held.spec, spec.name in on_nova_hosts)
        if change:
            changes.append(change)
    deleted = {change.name for change in changes if change.action == "delete"}
    placed = [change.after for change in changes if change.action == "create" or change.after.parent]
    _check_unused(tx, [found[name].record for name in deleted])
    forest.check_childless(deleted, {spec.name for spec in placed})
    _check_free(tx, [change.after for change in changes if change.action == "create"], deleted, renamed)
    positions = forest.positions(placed, deleted, max_depth)
    labels = labelling.choose(tx, specs, fleet.label_uuids)
    return Diff(changes, specs, renamed, found, forest.records, positions, labels, reconciler.kept, existing.skipped)


def _rounded(spec: ProviderSpec, rounding: Callable[[float], float]) -> ProviderSpec:
    if rounding is float or not spec.inventories:
        return spec
    held = spec.inventories.items()
    return spec._replace(
        inventories={name: one._replace(allocation_ratio=rounding(one.allocation_ratio)) for name, one in held}
    )


def _as_exported(spec: ProviderSpec) -> ProviderSpec:
    """Returns the spec with the empty attributes that an export leaves out."""
    return spec._replace(attributes=spec.attributes or {}) if spec.exported and stamps.is_stamped(spec) else spec


def _filled(spec: ProviderSpec) -> ProviderSpec:
    """Returns the spec with None in place of each empty field."""
    holdings: dict[str, Any] = {field: getattr(spec, field) or None for field in _CONTENTS}
    return spec._replace(**holdings)


def _update(wanted: ProviderSpec, held: Stored, parent: str | None, former_name: str | None) -> ProviderChange | None:
    name, now = wanted.name, held.spec
    if wanted.uuid not in (None, now.uuid):
        raise Conflict(
            f"The provider {name!r} has the uuid {now.uuid}, which cannot be changed to {wanted.uuid}. "
            "To give its name to the provider with that uuid, rename both under edits.",
            "placement.fleet.uuid_changed",
        )
    fields = [field for field in _CONTENTS if getattr(wanted, field) not in (None, getattr(now, field))]
    if wanted.parent not in (None, parent):
        fields.append("parent")
    if not fields and former_name is None:
        return None
    kept = held.inventories if wanted.inventories is None else wanted.inventories
    if in_use := [
        one.resource_class for one in held.inventories.values() if one.used and one.resource_class not in kept
    ]:
        raise InventoryInUse(f"Unable to remove {', '.join(in_use)} from {name!r}: the inventory has allocations.")
    before, after = (
        ProviderSpec(name, **{field: getattr(spec, field) for field in fields})
        for spec in (now._replace(parent=parent), wanted)
    )
    return ProviderChange("update", before._replace(name=former_name or name), after)


def _check_unused(tx: Transaction, records: Collection[ProviderRecord]) -> None:
    in_use = consumers.providers_in_use(tx, [record.id for record in records])
    if name := min((name_of(record) for record in records if record.id in in_use), default=None):
        raise Conflict(f"Unable to delete {name!r}: it has allocations.", "placement.resource_provider.inuse")


def _check_free(
    tx: Transaction, created: Sequence[ProviderSpec], deleted: Collection[str], renamed: Sequence[Target]
) -> None:
    """Refuses a new name or UUID that is taken.

    The names and UUIDs of deleted providers are free, and so are the former names of renamed ones.
    """
    for owner in providers.by_uuid(tx, [spec.uuid for spec in created if spec.uuid]).values():
        if name_of(owner) not in deleted:
            raise DuplicateName(
                f"The uuid {owner.uuid} already belongs to the provider {name_of(owner)!r}. "
                "To rename it, list its uuid and its new name under edits, not providers."
            )
    names = [*(spec.name for spec in created), *(target.name for target in renamed)]
    freed = {*deleted, *(target.record.name for target in renamed)}
    namesakes = [other.name for other in providers.named(tx, names) if other.name not in freed]
    if confused := namesakes or confused_names(tx, names):
        raise DuplicateName(
            f"This database cannot tell {confused[0]!r} from another name in the document: "
            "it ignores case, accents and trailing spaces."
        )
