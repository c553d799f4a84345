"""Reads and sets a provider's traits and aggregates."""

from collections.abc import Collection

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.store import labels
from placement.db.store.catalog import AGGREGATES
from placement.db.store.links import PROVIDER_AGGREGATES, PROVIDER_TRAITS
from placement.model.records import ProviderRecord
from placement.services import providers, vocabulary
from placement.services.labels import check_one_value_per_key

Listing = tuple[ProviderRecord, list[str]]


def traits_of(tx: Transaction, uuid: str) -> Listing:
    provider = providers.get(tx, uuid)
    return provider, sorted(PROVIDER_TRAITS.of(tx, [provider.id])[provider.id])


def set_traits(tx: Transaction, uuid: str, generation: int | None, names: Collection[str]) -> Listing:
    """Replaces a provider's traits. The generation advances only if the traits change."""
    vocabulary.hold(tx, names)
    provider = providers.lock(tx, uuid, structure=True, generation=generation)
    if PROVIDER_TRAITS.replace(tx, provider.id, vocabulary.trait_ids(tx, names).values()):
        provider = providers.advance(tx, provider)
    return provider, sorted(set(names))


def aggregates_of(tx: Transaction, uuid: str) -> Listing:
    provider = providers.get(tx, uuid)
    return provider, sorted(PROVIDER_AGGREGATES.of(tx, [provider.id])[provider.id])


def set_aggregates(tx: Transaction, uuid: str, generation: int | None, aggregates: Collection[str]) -> Listing:
    """Replaces a provider's aggregates. The generation advances only for a client that sends one."""
    if len(aggregates) > 1:  # no label may be given to one of them meanwhile
        locks.lock_catalog(tx)
    provider = providers.lock(tx, uuid, structure=True, generation=generation)
    check_one_value_per_key(provider.name, labels.by_aggregate(tx, aggregates).values())
    PROVIDER_AGGREGATES.replace(tx, provider.id, AGGREGATES.ensure(tx, aggregates).values())
    return provider if generation is None else providers.advance(tx, provider), list(aggregates)
