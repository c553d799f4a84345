"""Reads and changes a provider's inventories."""

from collections.abc import Collection, Mapping

from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.db.store import inventories
from placement.db.store.inventories import StoredInventory
from placement.model.errors import Conflict, Invalid, InventoryRemovalRefused, NotFound
from placement.model.inventory import Inventory
from placement.model.records import ProviderRecord
from placement.services import providers, vocabulary

Holdings = tuple[ProviderRecord, dict[str, StoredInventory]]
"""A provider, and its inventories by class."""


def show(tx: Transaction, uuid: str) -> Holdings:
    provider = providers.get(tx, uuid)
    return provider, held_by(tx, provider)


def replace_all(tx: Transaction, uuid: str, generation: int | None, wanted: Mapping[str, Inventory]) -> Holdings:
    provider = _lock(tx, uuid, generation, wanted)
    put(tx, provider, wanted, "Unknown resource class in inventory")
    keep_only(tx, provider, wanted)
    return _finish(tx, provider)


def add(tx: Transaction, uuid: str, name: str, inventory: Inventory) -> Holdings:
    provider = _lock(tx, uuid, None, [name])
    if name in held_by(tx, provider):
        raise Conflict(
            f"The provider {uuid} already has an inventory of {name}. Use PUT to change the inventory. "
            "(Update conflict)"
        )
    put(tx, provider, {name: inventory})
    return _finish(tx, provider)


def update(tx: Transaction, uuid: str, generation: int, name: str, inventory: Inventory) -> Holdings:
    provider = _lock(tx, uuid, generation, [name])
    vocabulary.class_ids(tx, [name], error=NotFound)
    if name not in held_by(tx, provider):
        raise Invalid(
            f"The provider {uuid} has no {name}. Use POST to add the inventory. "
            "(No inventory record with resource class)"
        )
    put(tx, provider, {name: inventory})
    return _finish(tx, provider)


def remove(tx: Transaction, uuid: str, name: str) -> None:
    provider = providers.lock(tx, uuid, structure=False)
    held = held_by(tx, provider)
    if name not in held:
        raise NotFound(f"No inventory of class {name} found for delete.")
    keep_only(tx, provider, held.keys() - {name})
    _finish(tx, provider)


def held_by(tx: Transaction, provider: ProviderRecord) -> dict[str, StoredInventory]:
    return {stored.resource_class: stored for stored in inventories.of_providers(tx, [provider.id])}


def put(tx: Transaction, provider: ProviderRecord, wanted: Mapping[str, Inventory], context: str = "") -> None:
    """Adds or changes inventories of a locked provider. One may shrink below its usage."""
    class_ids, held = vocabulary.class_ids(tx, wanted, context), held_by(tx, provider)
    rows = {name: (provider.id, class_ids[name], inventory) for name, inventory in wanted.items()}
    inventories.insert(tx, (row for name, row in rows.items() if name not in held))
    inventories.update(tx, (row for name, row in rows.items() if name in held and held[name].inventory != row[2]))


def keep_only(tx: Transaction, provider: ProviderRecord, names: Collection[str]) -> None:
    """Removes a locked provider's other inventories, unless they are in use."""
    gone = [stored for name, stored in held_by(tx, provider).items() if name not in names]
    if in_use := [stored.resource_class for stored in gone if stored.used]:
        raise InventoryRemovalRefused(
            f"Inventory for '{', '.join(in_use)}' on resource provider '{provider.uuid}' in use."
        )
    inventories.delete(tx, gone)


def _lock(tx: Transaction, uuid: str, generation: int | None, names: Collection[str]) -> ProviderRecord:
    vocabulary.hold(tx, names)
    return providers.lock(tx, uuid, structure=False, generation=generation)


def _finish(tx: Transaction, provider: ProviderRecord) -> Holdings:
    derived.refresh(tx, [provider.root_id])
    return providers.advance(tx, provider), held_by(tx, provider)
