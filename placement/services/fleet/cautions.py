"""Warns of what a document does that is allowed, but is likely a mistake."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import providers
from placement.fleet import looks_like_pattern
from placement.model.labels import format_label
from placement.model.phrases import listed
from placement.services.fleet.diffing import Diff
from placement.services.fleet.stored import name_of


class Caution(NamedTuple):
    code: str
    provider: str
    detail: str
    facts: Mapping[str, str | int]
    """The figures and names in `detail`, for programs."""


def cautions_of(tx: Transaction, diff: Diff) -> list[Caution]:
    """Returns the cautions of what changes, and of what is kept against the document. A fresh export has none."""
    kept = [Caution("placement.fleet.kept", provider, detail, {}) for provider, detail in diff.kept]
    skipped = [Caution("placement.fleet.skipped", provider, detail, {}) for provider, detail in diff.skipped]
    return [*kept, *skipped, *_literal_labels(diff), *_capacities_below_usage(diff), *_children_left_behind(tx, diff)]


def _children_left_behind(tx: Transaction, diff: Diff) -> Iterator[Caution]:
    """Warns of children that keep their parent's former name.

    Agents name children after their host, and would not know these for their own.
    """
    renamed = {target.record.id: target for target in diff.renamed}
    left = defaultdict(list)
    for child in providers.children_of(tx, renamed):
        if child.id not in renamed:
            left[child.parent_id].append(name_of(child))
    for record, name in diff.renamed:
        former = name_of(record)
        if stale := sorted(child for child in left[record.id] if child.startswith(former)):
            detail = (
                f"{former!r} is renamed to {name!r}, but not its children {listed(stale, 3)}. "
                "To rename them with it, list them under its children, with {parent} in their names."
            )
            yield Caution("placement.rename.children_left", name, detail, {})


def _literal_labels(diff: Diff) -> Iterator[Caution]:
    """Warns of label values that look like patterns, once for each, with the first provider that gains it."""
    gained: dict[tuple[str, str], str] = {}
    for _, before, after in diff.changes:
        for key, value in (after.labels or {}).items():
            if (before.labels or {}).get(key) != value:
                gained.setdefault((key, value), after.name)
    for (key, value), name in gained.items():
        if looks_like_pattern(value):
            label = format_label(key, value)
            detail = f"The label {label} of {name!r} is taken as written: ranges and {{parent}} expand only in names."
            yield Caution("placement.label.literal", name, detail, {"label": label})


def _capacities_below_usage(diff: Diff) -> Iterator[Caution]:
    for action, _, after in diff.changes:
        if action != "update" or not after.inventories:
            continue
        for resource_class, held in sorted(diff.stored[after.name].inventories.items()):
            wanted = after.inventories.get(resource_class)
            if wanted and wanted.capacity != held.inventory.capacity and wanted.capacity < held.used:
                detail = (
                    f"{after.name!r} is left with a capacity of {wanted.capacity:,} {resource_class}, "
                    f"but {held.used:,} are in use. The allocations stay, but no new allocation fits."
                )
                facts: dict[str, str | int] = {
                    "resource_class": resource_class,
                    "capacity": wanted.capacity,
                    "used": held.used,
                }
                yield Caution("placement.inventory.below_usage", after.name, detail, facts)
