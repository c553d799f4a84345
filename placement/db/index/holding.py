"""Counts held room as used in the derived stocks, so that every route and every query leaves it alone."""

from collections import defaultdict

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.db.store import holds, inventories, jobs
from placement.model.holds import held_back


def settle(tx: Transaction) -> None:
    """Works out anew what is held back on the trees whose holds, usage or structure this write has changed."""
    if unlocked := tx.held_roots - tx.locked_roots:
        locks.lock_trees(tx, unlocked, structure=False)
    if not (roots := (tx.held_roots | tx.rewritten_roots) & tx.locked_roots):
        return
    by_stock, counted = holds.room(tx, roots)
    if not (providers := {key[1] for key in [*by_stock, *counted]}):
        return
    running, changes = defaultdict(list), []
    for job, room in jobs.running_on(tx, providers):
        for key, amount in room.items():
            running[key].append((job, amount))
    for one in inventories.of_providers(tx, providers):
        key = one.root_id, one.provider_id, one.resource_class
        held = held_back(one.inventory.capacity, one.used, by_stock[key], running[key]) if key in by_stock else None
        if held != one.held:
            changes.append((one, one._replace(held=held)))
    derived.record(tx, changes)
