"""What a fleet document changes in a provider that exists, leaving the rest of it alone."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from placement.model.provider_spec import Place

PARENT_MARK = "\0"
"""Stands for `{parent}` in the name of an edit until the parent is found. No name can hold it."""

InventoryFields = Mapping[str, Any]
"""Some of the fields of an `Inventory`."""


class Removals(NamedTuple):
    labels: frozenset[str] = frozenset()
    """Keys."""
    aggregates: frozenset[str] = frozenset()
    traits: frozenset[str] = frozenset()
    inventories: frozenset[str] = frozenset()
    attributes: frozenset[str] = frozenset()


class ProviderEdit(NamedTuple):
    """Has a name, a UUID or both. With both, the UUID finds the provider and the name is given to it."""

    name: str | None = None
    parent: int | None = None
    """The position, among the fleet's edits, of the one that this is listed under."""
    uuid: str | None = None
    labels: Mapping[str, str] = MappingProxyType({})
    aggregates: frozenset[str] = frozenset()
    traits: frozenset[str] = frozenset()
    inventories: Mapping[str, InventoryFields] = MappingProxyType({})
    attributes: Mapping[str, str] = MappingProxyType({})
    remove: Removals = Removals()
    optional: bool = False
    """Whether it is passed over, with the edits under it, when its provider does not exist."""
    place: Place = Place()

    def name_under(self, parent: str) -> str | None:
        return self.name and self.name.replace(PARENT_MARK, parent)
