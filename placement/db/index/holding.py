"""Counts held room as used in the derived stocks, so that every route and every query leaves it alone."""

from collections.abc import Collection, Mapping, Sequence

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.db.store import holds, inventories, jobs
from placement.db.store.inventories import StoredInventory
from placement.model.errors import NoRoom
from placement.model.holds import Hold, StockKey, by_stock, held_back, peak_usage
from placement.model.jobs import Job


def settle(tx: Transaction) -> None:
    """Works out anew what is held back on the trees whose holds, usage or structure this write has changed."""
    if unlocked := tx.held_roots - tx.locked_roots:
        locks.lock_trees(tx, unlocked, structure=False)
    if not (roots := (tx.held_roots | tx.rewritten_roots) & tx.locked_roots):
        return
    held_on, counted = holds.room(tx, roots)
    if not (providers := {key[1] for key in [*held_on, *counted]}):
        return
    running, changes = by_stock(jobs.running_on(tx, providers)), []
    for one in inventories.of_providers(tx, providers):
        key = one.root_id, one.provider_id, one.resource_class
        held = held_back(one.inventory.capacity, one.used, held_on[key], running[key]) if key in held_on else None
        if held != one.held:
            changes.append((one, one._replace(held=held)))
        is_watched = key in tx.overbooked and one.root_id not in tx.rewritten_roots
        if is_watched and _overbooked(one, held_on, running) > tx.overbooked[key]:
            raise NoRoom(
                f"No room for {one.resource_class}: this request takes over room from other work, "
                "but a reservation needs that room when the other work ends."
                " (Unable to allocate inventory: The requested amount would exceed the capacity)"
            )
    derived.record(tx, changes)


def watch(tx: Transaction, root_ids: Collection[int]) -> None:
    """Has `settle` refuse the write if it overbooks a reservation on these locked trees.

    Call it before work that stays is put in the place of other work, on whose end a reservation may count.
    """
    held_on = holds.room(tx, root_ids).by_stock
    providers = {key[1] for key, some in held_on.items() if any(hold.is_reservation for hold, _ in some)}
    if running := by_stock(jobs.running_on(tx, providers)):
        for one in inventories.of_providers(tx, providers):
            key = one.root_id, one.provider_id, one.resource_class
            tx.overbooked.setdefault(key, _overbooked(one, held_on, running))
            tx.held_roots.add(one.root_id)


def _overbooked(
    stock: StoredInventory,
    held_on: Mapping[StockKey, Sequence[tuple[Hold, int]]],
    running: Mapping[StockKey, Sequence[tuple[Job, int]]],
) -> int:
    key = stock.root_id, stock.provider_id, stock.resource_class
    reserved = [one for one in held_on.get(key, ()) if one[0].is_reservation]
    return max(0, peak_usage(stock.used, reserved, running.get(key, ())) - stock.inventory.capacity)
