"""Moves inventories and the allocations on them in one step."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.index import derived
from placement.model.errors import Invalid
from placement.model.inventory import Inventory
from placement.model.records import Claim
from placement.services import allocations, inventories, providers, vocabulary


class NewInventories(NamedTuple):
    generation: int
    inventories: Mapping[str, Inventory]


def reshape(tx: Transaction, shapes: Mapping[str, NewInventories], moves: Sequence[Claim]) -> None:
    """Replaces inventories and allocations together.

    New inventories come first and old ones go last, so that allocations can move between them.
    """
    vocabulary.hold(tx, [name for shape in shapes.values() for name in shape.inventories])
    locked = allocations.lock(
        tx, [move.consumer_uuid for move in moves], shapes.keys() | allocations.providers_named(moves)
    )
    for uuid, shape in shapes.items():
        if uuid not in locked.providers:
            raise Invalid(
                f"The provider {uuid}, named under inventories, does not exist.",
                "placement.resource_provider.not_found",
            )
        providers.check_generation(locked.providers[uuid], shape.generation)
    reshaped = [(locked.providers[uuid], shape.inventories) for uuid, shape in shapes.items()]
    for provider, wanted in reshaped:
        if wanted:
            inventories.put(tx, provider, wanted)
            providers.advance(tx, provider)
    allocations.apply(tx, moves, locked)
    for provider, wanted in reshaped:
        inventories.keep_only(tx, provider, wanted)
        providers.advance(tx, provider)
    derived.refresh(tx, {provider.root_id for provider, _ in reshaped})
