"""Lays an edit over what is stored, which gives a spec like any other."""

from collections.abc import Mapping
from typing import Any

from placement.fleet import ProviderEdit, ProviderSpec
from placement.model.attributes import Attributes, excess_of
from placement.model.errors import Conflict
from placement.model.inventory import Inventory
from placement.model.phrases import listed
from placement.services.fleet.stored import Stored, spelt
from placement.services.labels import LabelConflict


def merged(edit: ProviderEdit, held: Stored) -> ProviderSpec:
    """Returns the spec that an edit makes of a stored provider. It has only the fields that the edit touches."""
    now, remove = held.spec, edit.remove
    fields: dict[str, Any] = {}
    if edit.labels or remove.labels:
        fields["labels"] = _without(now.labels, remove.labels) | dict(edit.labels)
    if edit.aggregates or remove.aggregates:
        _check_unlabelled(remove.aggregates, held)
        fields["aggregates"] = edit.aggregates.union(now.aggregates or ()) - remove.aggregates
    if edit.traits or remove.traits:
        fields["traits"] = edit.traits.union(now.traits or ()) - remove.traits
    if edit.inventories or remove.inventories:
        changed = {name: _inventory(name, given, held) for name, given in edit.inventories.items()}
        fields["inventories"] = _without(now.inventories, remove.inventories) | changed
    if edit.attributes or remove.attributes:
        fields["attributes"] = within_limits(
            now.name, _without(now.attributes, remove.attributes) | {**edit.attributes}
        )
    return ProviderSpec(now.name, **fields)


def within_limits(name: str, attributes: Attributes) -> Attributes:
    """Returns the merged attributes of a provider, unless they have become too large."""
    if excess := excess_of(attributes):
        raise Conflict(f"The document would leave {name!r} with {excess}.", "placement.fleet.attributes_too_large")
    return attributes


def over_stored(wanted: Inventory, stored: Inventory) -> Inventory:
    """Returns `wanted`, with the stored value in each field that it leaves at the default."""
    omitted = [field for field, default in Inventory._field_defaults.items() if getattr(wanted, field) == default]
    inventory = wanted._replace(**{field: getattr(stored, field) for field in omitted})
    return inventory._replace(reserved=min(inventory.reserved, inventory.total))


def _without(values: Mapping[str, Any] | None, keys: frozenset[str]) -> dict[str, Any]:
    return {key: value for key, value in (values or {}).items() if key not in keys}


def _inventory(resource_class: str, given: Mapping[str, Any], held: Stored) -> Inventory:
    name = held.spec.name
    if resource_class in held.inventories:
        inventory = held.inventories[resource_class].inventory._replace(**given)
    elif "total" in given:
        inventory = Inventory(**given)
    else:
        others = listed(sorted(held.inventories)) or "none"
        raise Conflict(
            f"{name!r} has no inventory of {resource_class} to edit; it has {others}. "
            "To add the inventory, give a total. If a child has the inventory, edit that child.",
            "placement.fleet.no_such_inventory",
        )
    if inventory.reserved > inventory.total:
        raise Conflict(
            f"The edit would leave {name!r} with more {resource_class} reserved ({inventory.reserved}) "
            f"than its total ({inventory.total}).",
            "placement.fleet.reserved_above_total",
        )
    return inventory


def _check_unlabelled(removed: frozenset[str], held: Stored) -> None:
    if labelled := removed.intersection(map(spelt, held.memberships)).difference(held.spec.aggregates or ()):
        raise LabelConflict(
            f"The aggregate {min(labelled)} of {held.spec.name!r} has a label: "
            "remove its key under labels, not its UUID under aggregates."
        )
