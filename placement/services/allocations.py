"""The one path by which allocations change."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Retry, Transaction
from placement.db.index import derived, holding, new_consumers
from placement.db.store import consumer_details, consumer_states, consumers, inventories, providers
from placement.db.store.inventories import StoredInventory
from placement.model.errors import Invalid, NoRoom, NotFound, StaleGeneration
from placement.model.names import MIGRATION_TYPE
from placement.model.records import Allocation, Allocations, Claim, Consumer, ProviderRecord
from placement.query.writing import request_for
from placement.services import vocabulary
from placement.services.context import Context

_Key = tuple[int, str]
"""An inventory: provider id and class."""


class Locked(NamedTuple):
    """What some claims concern, as it is under their trees' locks."""

    providers: dict[str, ProviderRecord]
    consumers: dict[str, Consumer]
    held: list[Allocation]
    ahead: new_consumers.Reading | None = None
    """For one new consumer, what was read with the lock."""


def claim(tx: Transaction, context: Context, claims: Sequence[Claim]) -> None:
    """Replaces the allocations of several consumers, all or none. `fit` learns from new consumers."""
    uuids, named = [one.consumer_uuid for one in claims], providers_named(claims)
    # New consumers are in no tree yet. That is checked under the lock; a later first claim collides on the UUID.
    all_new = all(one.checks_generation and one.generation is None for one in claims)
    if not (locked := lock_new(tx, claims[0]) if all_new and len(claims) == 1 else None):
        locked = lock(tx, () if all_new else uuids, named)
        if all_new and consumers.any_known(tx, uuids):
            locked = lock(tx, uuids, named)
    apply(tx, claims, locked)
    _mark_migration(tx, claims, locked)
    if not locked.consumers:  # and so no move, which asks for nothing new
        context.learn_each(tx, (request_for(one.allocations) for one in claims if one.allocations))


def move(tx: Transaction, moved: Mapping[str, Allocations]) -> None:
    """Gives these consumers other allocations. Their owners and types stay."""
    locked = lock(tx, moved, {uuid for amounts in moved.values() for uuid in amounts})
    if unowned := moved.keys() - locked.consumers.keys():
        raise Invalid(f"The allocations of {min(unowned)} have no consumer. Run placement-manage db check.")
    claims = [Claim(uuid, moved[uuid], locked.consumers[uuid].owner, checks_generation=False) for uuid in moved]
    apply(tx, claims, locked)


def add(tx: Transaction, claims: Sequence[Claim], locked: Locked | None = None) -> None:
    """Writes the new consumers that our routes have placed, on trees that are locked."""
    apply(tx, claims, locked or Locked(providers.by_uuid(tx, providers_named(claims)), {}, []), are_placed=True)


def release(tx: Transaction, consumer_uuids: Collection[str], verb: str | None = None) -> set[str]:
    """Frees all that these consumers hold, and returns those that held anything. No generation advances.

    `verb` is what history calls it, if not "deleted".
    """
    locked = lock(tx, consumer_uuids, ())
    holders = {allocation.consumer_uuid for allocation in locked.held}
    # Only what we placed can expire, and a claim's row may be gone by now.
    placed = holders if verb == "expired" else consumer_states.placed(tx, locked.consumers.values())
    _rebook(tx, [], locked)
    _note(tx, [], locked, placed, verb)
    consumers.delete(tx, holders)
    return holders


def release_one(tx: Transaction, consumer_uuid: str) -> None:
    if not release(tx, [consumer_uuid]):
        raise NotFound(f"No allocations for consumer '{consumer_uuid}'")


def providers_named(claims: Iterable[Claim]) -> set[str]:
    return {uuid for claim in claims for uuid in claim.allocations}


def lock(tx: Transaction, consumer_uuids: Collection[str], provider_uuids: Collection[str]) -> Locked:
    """Locks these providers' trees and those where the consumers are now, which is what guards a consumer."""
    occupied = [allocation.root_id for allocation in consumers.allocations_of(tx, consumer_uuids)]
    records = providers.lock(tx, provider_uuids, structure=False, other_roots=occupied)
    known = consumers.by_uuid(tx, consumer_uuids)
    held = consumers.allocations_of(tx, consumer_uuids)
    if any(allocation.root_id not in tx.locked_roots for allocation in held):
        raise Retry
    # A consumer without allocations does not exist, though OpenStack Placement leaves such rows behind.
    holders = {allocation.consumer_uuid for allocation in held}
    consumers.delete_empty(tx, sorted(known.keys() - holders))
    return Locked(records, {uuid: known[uuid] for uuid in known.keys() & holders}, held)


def lock_new(tx: Transaction, claim: Claim) -> Locked | None:
    """Does the work of `lock` in one round trip, for a new consumer. Returns None if `lock` is needed after all."""
    reading = new_consumers.lock_and_read(tx, claim)
    return reading and Locked(reading.providers, {}, [], reading)


def apply(tx: Transaction, claims: Sequence[Claim], locked: Locked, are_placed: bool = False) -> None:
    for one in claims:
        _check_generation(one, locked.consumers.get(one.consumer_uuid))
    if unknown := providers_named(claims).difference(locked.providers):
        raise Invalid(f"Allocation for resource provider '{min(unknown)}' that does not exist.")
    # All is read first, so that the writes share a round trip.
    draft = consumers.drafted(tx, claims, locked.consumers, locked.ahead.owner_ids if locked.ahead else None)
    placed = (
        {one.consumer_uuid for one in claims} if are_placed else consumer_states.placed(tx, locked.consumers.values())
    )
    _rebook(tx, claims, locked, heeds_holds=not are_placed)  # The commit knows which holds bind what it places.
    _note(tx, claims, locked, placed)
    # Even a consumer that ends up empty is written first, so that a racing first claim collides with it.
    consumers.save(tx, draft)
    emptied = {one.consumer_uuid for one in claims if not one.allocations}
    consumers.delete(tx, emptied)
    claimed = [locked.providers[uuid].id for uuid in providers_named(claims)]
    vacated = [allocation.provider_id for allocation in locked.held if allocation.consumer_uuid in emptied]
    providers.advance_generations(tx, claimed + vacated)


def _mark_migration(tx: Transaction, claims: Sequence[Claim], locked: Locked) -> None:
    """Notices a migration's record. Nova gives it no type, but hands it a server's allocations in one request."""
    if len(claims) != 2 or len(locked.consumers) != 1:
        return
    [server], held = locked.consumers, consumer_states.amounts_by_consumer(locked.held)
    [record] = [one for one in claims if one.consumer_uuid != server]
    if record.allocations == held[server] and record.consumer_type in (None, MIGRATION_TYPE):
        # When a migration fails, the record hands the allocations back.
        known = consumer_details.of(tx, [server]).get(server)
        if not (known and known.migration_of):
            consumer_details.insert_migration(tx, record.consumer_uuid, server)


def _check_generation(claim: Claim, consumer: Consumer | None) -> None:
    actual = consumer.generation if consumer else None
    if claim.checks_generation and claim.generation != actual:
        expected, got = ("null" if value is None else value for value in (actual, claim.generation))
        raise StaleGeneration(f"consumer generation conflict - expected {expected} but got {got}")


def _rebook(tx: Transaction, claims: Sequence[Claim], locked: Locked, heeds_holds: bool = True) -> None:
    """Replaces what is held by what is claimed, checked against the allocation rows and not the derived table."""
    wanted = [
        (one.consumer_uuid, locked.providers[uuid], name, amount)
        for one in claims
        for uuid, amounts in one.allocations.items()
        for name, amount in amounts.items()
    ]
    change: Counter[_Key] = Counter()
    for _, provider, name, amount in wanted:
        change[provider.id, name] += amount
    for allocation in locked.held:
        change[allocation.provider_id, allocation.resource_class] -= allocation.used
    rows = locked.ahead.inventories if locked.ahead else inventories.of_providers(tx, {key[0] for key in change})
    stored = {(one.provider_id, one.resource_class): one for one in rows}
    for consumer, provider, name, _ in wanted:
        if (provider.id, name) not in stored:
            vocabulary.class_ids(tx, [name], f"Unable to allocate inventory for consumer {consumer}")
    for _, provider, name, amount in wanted:
        _check_fits(provider, name, amount, stored, change, heeds_holds)
    if locked.held and (held_roots := {one.root_id for one in stored.values() if one.held is not None}):
        tx.held_roots |= held_roots
        if wanted:
            holding.watch(tx, held_roots)

    consumers.release(tx, {allocation.consumer_uuid for allocation in locked.held})
    consumers.allocate(
        tx, ((consumer, on.id, stored[on.id, name].class_id, amount) for consumer, on, name, amount in wanted)
    )
    tx.placements.update([root for _, root in {(consumer, on.root_id) for consumer, on, _, _ in wanted}])
    derived.record_usage(tx, ((one, change[key]) for key, one in stored.items() if change[key]))
    if len(claims) > 1:  # They may trade places.
        derived.record_holders(tx, (allocation.root_id for allocation in locked.held))


def _note(tx: Transaction, claims: Sequence[Claim], locked: Locked, placed: set[str], verb: str | None = None) -> None:
    """Tells the journal what changes. `placed` are the consumers that their projects placed through our routes."""
    projects = {uuid: known.project_id for uuid, known in locked.consumers.items()}
    handed_over = {
        one.consumer_uuid for one in claims if projects.get(one.consumer_uuid) not in (None, one.owner.project_id)
    }
    before = consumer_states.marked(consumer_states.held(locked.consumers, locked.held), placed)
    after = consumer_states.marked(consumer_states.claimed(claims, *locked[:2]), placed - handed_over)
    for uuid in before | after:
        tx.journal.note("consumer", uuid, before.get(uuid), after.get(uuid), verb)


def _check_fits(
    provider: ProviderRecord,
    name: str,
    amount: int,
    stored: Mapping[_Key, StoredInventory],
    change: Mapping[_Key, int],
    heeds_holds: bool,
) -> None:
    key, where = (provider.id, name), f"provider {provider.uuid}"
    if key not in stored:
        raise NoRoom(
            f"The {where} has no {name}. (Unable to allocate inventory: Inventory for '{name}' on it is missing)"
        )
    held = (heeds_holds and stored[key].held) or 0
    stock = stored[key].inventory.stock(stored[key].used + held)
    obstacle = stock._replace(used=stock.used + change[key] - amount).obstacle(amount)
    if obstacle == "capacity":
        # Usage that does not grow is let be, so that an over-full provider can be drained.
        if change[key] > 0:
            raise NoRoom(
                f"No room for {name} on the {where}: {stock.free} free, {change[key]} more asked"
                f"{f', and {held} more are held for work that starts later' if held else ''}. "
                "(Unable to allocate inventory: The requested amount would exceed the capacity)"
            )
    elif obstacle:
        raise NoRoom(
            f"For {name} on the {where}, {obstacle} is {getattr(stock, obstacle)}, {amount} asked. "
            "(Unable to allocate inventory)"
        )
