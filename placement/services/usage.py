"""Reads the allocations of one consumer or provider, and the usage of one project."""

from placement.db.core.transaction import Transaction
from placement.db.store import consumers
from placement.model.records import Allocation, Consumer, ProviderRecord, Usage
from placement.services import providers


def of_consumer(tx: Transaction, uuid: str) -> tuple[Consumer | None, list[Allocation]]:
    held = consumers.allocations_of(tx, [uuid])
    return consumers.by_uuid(tx, [uuid]).get(uuid) if held else None, held


def on_provider(tx: Transaction, uuid: str) -> tuple[ProviderRecord, list[Allocation]]:
    provider = providers.get(tx, uuid)
    return provider, consumers.allocations_on(tx, [provider.id])


def of_project(tx: Transaction, project_id: str, user_id: str | None) -> dict[str | None, Usage]:
    return consumers.usage_by_type(tx, project_id, user_id)
