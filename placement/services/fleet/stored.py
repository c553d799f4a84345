"""Reads stored providers, in the terms of a fleet document."""

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import attributes, inventories, labels
from placement.db.store.inventories import StoredInventory
from placement.db.store.links import PROVIDER_AGGREGATES, PROVIDER_TRAITS
from placement.fleet import ProviderSpec
from placement.model.labels import Label
from placement.model.names import canonical_uuid
from placement.model.records import ProviderRecord

NOTHING: frozenset[str] = frozenset()


class Stored(NamedTuple):
    record: ProviderRecord
    spec: ProviderSpec
    """The provider as a document's entry, with every field but the parent."""
    memberships: frozenset[str]
    """All its aggregates, with or without a label, as the database spells them."""
    inventories: Mapping[str, StoredInventory]


def name_of(record: ProviderRecord) -> str:
    """Returns a provider's name. An adopted database may hold a provider without one, which goes by its UUID."""
    return record.name or record.uuid


def spelt(uuid: str) -> str:
    """Returns a UUID in its usual spelling. OpenStack Placement stores a UUID as its client wrote it."""
    return uuid if len(uuid) == 36 and uuid.islower() else canonical_uuid(uuid) or uuid


def read(tx: Transaction, records: Collection[ProviderRecord]) -> dict[str, Stored]:
    """Returns these providers with their traits, aggregates, inventories and attributes, by name."""
    ids = [record.id for record in records]
    traits, memberships = PROVIDER_TRAITS.sets_of(tx, ids), PROVIDER_AGGREGATES.sets_of(tx, ids)
    labelled = labels.by_aggregate(tx, NOTHING.union(*set(memberships.values())))
    split = functools.cache(functools.partial(_split, labelled))
    held: defaultdict[int, dict[str, StoredInventory]] = defaultdict(dict)
    for one in inventories.of_providers(tx, ids):
        held[one.provider_id][one.resource_class] = one
    described, found = attributes.of_providers(tx, ids), {}
    for record in records:
        member_of = memberships.get(record.id, NOTHING)
        own_labels, unlabelled = split(member_of)
        spec = ProviderSpec(
            name_of(record),
            uuid=spelt(record.uuid),
            labels=own_labels,
            aggregates=unlabelled,
            traits=traits.get(record.id, NOTHING),
            inventories={name: one.inventory for name, one in held[record.id].items()},
            attributes=described.get(record.id, {}),
        )
        found[spec.name] = Stored(record, spec, member_of, held[record.id])
    return found


def _split(labelled: Mapping[str, Label], member_of: frozenset[str]) -> tuple[dict[str, str], frozenset[str]]:
    """Returns the labels of these aggregates, and the aggregates that have none."""
    named = sorted(labelled[uuid] for uuid in member_of if uuid in labelled)
    return dict(named), frozenset(spelt(uuid) for uuid in member_of if uuid not in labelled)
