"""Consumers and their allocations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.prepared import Prepared
from placement.db.core.transaction import KEYS, Retry, Transaction
from placement.db.store import catalog, consumer_details
from placement.db.tables import allocations, consumer_types, consumers, projects, providers, resource_classes, users
from placement.model.records import Allocation, Claim, Consumer, Usage

Holding = tuple[int, int, int]
"""A provider id, a class id and an amount."""
OwnerIds = Mapping[tuple[str, str, str | None], dict[str, Any]]
"""By project, user and consumer type, the columns that hold their ids."""

_WITH_OWNERS = (
    consumers.join(projects, projects.c.id == consumers.c.project_id)
    .join(users, users.c.id == consumers.c.user_id)
    .outerjoin(consumer_types, consumer_types.c.id == consumers.c.consumer_type_id)
)
CONSUMERS = sa.select(
    consumers.c.uuid, consumers.c.generation, projects.c.external_id, users.c.external_id, consumer_types.c.name
).select_from(_WITH_OWNERS)
_BY_UUID = Prepared(CONSUMERS.where(consumers.c.uuid.in_(KEYS)))
_root = providers.alias("root")
_ALLOCATIONS = (
    sa.select(
        allocations.c.consumer_id,
        consumers.c.generation,
        providers.c.id,
        providers.c.uuid,
        providers.c.generation,
        tables.root_of_provider,
        resource_classes.c.id,
        resource_classes.c.name,
        allocations.c.used,
        tables.modified(allocations),
        providers.c.name,
        sa.func.coalesce(_root.c.uuid, providers.c.uuid),
    )
    .join_from(allocations, providers, providers.c.id == allocations.c.resource_provider_id)
    .join(resource_classes, resource_classes.c.id == allocations.c.resource_class_id)
    .outerjoin(consumers, consumers.c.uuid == allocations.c.consumer_id)
    .outerjoin(_root, _root.c.id == providers.c.root_provider_id)
)
_OF_CONSUMERS = Prepared(_ALLOCATIONS.where(allocations.c.consumer_id.in_(KEYS)))
_ON_PROVIDERS = Prepared(_ALLOCATIONS.where(allocations.c.resource_provider_id.in_(KEYS)))
_PROVIDERS_IN_USE = (
    sa.select(allocations.c.resource_provider_id).where(allocations.c.resource_provider_id.in_(KEYS)).distinct()
)
_CONSUMERS_ON_PROVIDERS = _PROVIDERS_IN_USE.add_columns(allocations.c.consumer_id)
_HELD = sa.select(
    allocations.c.consumer_id, allocations.c.resource_provider_id, allocations.c.resource_class_id, allocations.c.used
)
_HOLDINGS = Prepared(_HELD)
_user = allocations.alias("user_of_provider")
_HOLDINGS_OF_USERS = _HELD.where(
    allocations.c.consumer_id.in_(sa.select(_user.c.consumer_id).where(_user.c.resource_provider_id.in_(KEYS)))
)
_UPDATE = consumers.update().where(consumers.c.uuid == sa.bindparam("consumer"))
_DELETE = consumers.delete().where(consumers.c.uuid.in_(KEYS))
_DELETE_EMPTY = _DELETE.where(~sa.exists().where(allocations.c.consumer_id == consumers.c.uuid))
_END_JOBS = Prepared(tables.jobs.delete().where(tables.jobs.c.id.in_(KEYS), tables.jobs.c.state != "waiting"))
_RELEASE = allocations.delete().where(allocations.c.consumer_id.in_(KEYS))
_ANY_KNOWN = Prepared(
    sa.select(sa.exists().where(consumers.c.uuid.in_(KEYS)), sa.exists().where(allocations.c.consumer_id.in_(KEYS)))
)
_OWNER_COLUMNS = {"project_id": catalog.PROJECTS, "user_id": catalog.USERS, "consumer_type_id": catalog.CONSUMER_TYPES}
OWNER_IDS = {column: registry.id_of(column).scalar_subquery() for column, registry in _OWNER_COLUMNS.items()}
"""The ids of a project, a user and a consumer type. Each has a parameter of its own name."""
_OWNER_IDS = Prepared(sa.select(*OWNER_IDS.values()))
STRANDED = sa.or_(
    tables.lacks(providers, allocations.c.resource_provider_id),
    tables.lacks(resource_classes, allocations.c.resource_class_id),
)
"""An allocation whose provider or class is gone."""
_INSERT_CONSUMER = Prepared(consumers.insert().inline())
_INSERT_ALLOCATION = Prepared(allocations.insert().inline())


class Draft(NamedTuple):
    added: list[dict[str, Any]]
    changed: list[dict[str, Any]]


def by_uuid(tx: Transaction, uuids: Iterable[str]) -> dict[str, Consumer]:
    return {row[0]: Consumer._make(row) for row in tx.rows_in(_BY_UUID, uuids)}


def type_names(tx: Transaction) -> list[str]:
    """Returns every type that a consumer has or once had."""
    return [name for (name,) in tx.rows(sa.select(consumer_types.c.name))]


def any_known(tx: Transaction, uuids: Iterable[str]) -> bool:
    """Whether any of them has a row or an allocation."""
    return any(any(found) for found in tx.rows_in(_ANY_KNOWN, uuids))


def allocations_of(tx: Transaction, consumer_uuids: Iterable[str]) -> list[Allocation]:
    return list(map(Allocation._make, tx.rows_in(_OF_CONSUMERS, consumer_uuids)))


def allocations_on(tx: Transaction, provider_ids: Iterable[int]) -> list[Allocation]:
    return list(map(Allocation._make, tx.rows_in(_ON_PROVIDERS, provider_ids)))


def holdings(tx: Transaction, provider_ids: Iterable[int] | None) -> dict[str, list[Holding]]:
    """All that each consumer holds, in one order: of those that use any of these providers, or of everyone."""
    rows = tx.rows(_HOLDINGS) if provider_ids is None else set(tx.rows_in(_HOLDINGS_OF_USERS, provider_ids))
    found = defaultdict(list)
    for consumer, provider_id, class_id, used in rows:
        found[consumer].append((provider_id, class_id, used))
    return {consumer: sorted(found[consumer]) for consumer in sorted(found)}


def counts_by_root(tx: Transaction) -> dict[int, int]:
    """Returns how many consumers hold something of each tree."""
    held = sa.select(tables.root_of_provider, sa.func.count(allocations.c.consumer_id.distinct()))
    joined = held.join_from(allocations, providers, providers.c.id == allocations.c.resource_provider_id)
    return dict(tx.rows(joined.group_by(tables.root_of_provider)))


def providers_in_use(tx: Transaction, provider_ids: Iterable[int]) -> set[int]:
    return {provider for (provider,) in tx.rows_in(_PROVIDERS_IN_USE, provider_ids)}


def on_providers(tx: Transaction, provider_ids: Iterable[int]) -> list[tuple[int, str]]:
    """Returns a provider id and a consumer UUID for each consumer of each of these providers."""
    return [(provider, consumer) for provider, consumer in tx.rows_in(_CONSUMERS_ON_PROVIDERS, provider_ids)]


def drafted(
    tx: Transaction, claims: Sequence[Claim], existing: dict[str, Consumer], owners: OwnerIds | None = None
) -> Draft:
    """Returns the row of each claim's consumer. `owners` are the ids that have been read already."""
    owners, added, changed = dict(owners or {}), [], []
    for claim in sorted(claims, key=lambda claim: claim.consumer_uuid):
        known = existing.get(claim.consumer_uuid)
        if (row := owners.get(names := (*claim.owner, claim.type_after(known)))) is None:
            row = owners[names] = _owner_ids(tx, *names)
        if known:
            changed.append(row | {"consumer": known.uuid, "generation": known.generation + 1})
        else:
            added.append(row | {"uuid": claim.consumer_uuid, "generation": 1})
    return Draft(added, changed)


def save(tx: Transaction, draft: Draft) -> None:
    """Two writers that both add a consumer collide on its UUID, and the loser runs again."""
    tx.run_each(_INSERT_CONSUMER, draft.added)
    tx.run_each(_UPDATE, draft.changed)


def _owner_ids(tx: Transaction, *values: str | None) -> dict[str, Any]:
    """Takes a project, a user and a consumer type. Usually all exist, and one statement finds them."""
    [found] = tx.rows(_OWNER_IDS, **dict(zip(_OWNER_COLUMNS, values, strict=True)))
    return {
        column: registry.ensure_one(tx, value) if value and number is None else number
        for (column, registry), value, number in zip(_OWNER_COLUMNS.items(), values, found, strict=True)
    }


def delete(tx: Transaction, uuids: Collection[str]) -> None:
    """Deletes consumers. A claim's lease and its job end with it."""
    tx.send_in(_END_JOBS, list(uuids))
    tx.run_in(_DELETE, uuids)
    consumer_details.delete(tx, uuids)


def delete_empty(tx: Transaction, uuids: Sequence[str]) -> None:
    """For consumers seen without allocations, which no tree's lock protects."""
    if uuids:
        delete_stranded(tx, uuids)  # no reader sees those, yet they would keep the consumer for ever
    if tx.run_in(_DELETE_EMPTY, uuids) < len(uuids):
        raise Retry
    consumer_details.delete(tx, uuids)


def delete_stranded(tx: Transaction, consumer_uuids: Iterable[str]) -> None:
    tx.run_in(_RELEASE.where(STRANDED), consumer_uuids)


def release(tx: Transaction, consumer_uuids: Iterable[str]) -> None:
    tx.run_in(_RELEASE, consumer_uuids)


def allocate(tx: Transaction, new: Iterable[tuple[str, int, int, int]]) -> None:
    """Each is a consumer UUID, a provider id, a class id and an amount."""
    columns = "consumer_id", "resource_provider_id", "resource_class_id", "used"
    tx.run_each(_INSERT_ALLOCATION, [dict(zip(columns, row, strict=True)) for row in new])


def usage_by_type(tx: Transaction, project_id: str, user_id: str | None) -> dict[str | None, Usage]:
    """A project's usage, or one of its users', by consumer type. Untyped consumers are under None."""
    owned = (
        sa.select(consumer_types.c.name)
        .select_from(_WITH_OWNERS.join(allocations, allocations.c.consumer_id == consumers.c.uuid))
        .where(projects.c.external_id == project_id, sa.true() if user_id is None else users.c.external_id == user_id)
        .group_by(consumer_types.c.name)
    )
    counts = tx.rows(owned.add_columns(sa.func.count(consumers.c.id.distinct())))
    usage = {consumer_type: Usage({}, count) for consumer_type, count in counts}
    amounts = (
        owned.add_columns(tables.name_of_class, sa.func.sum(allocations.c.used))
        .join(resource_classes, resource_classes.c.id == allocations.c.resource_class_id)
        .group_by(tables.by_class)
    )
    for consumer_type, resource_class, used in tx.rows(amounts):
        usage[consumer_type].amounts[resource_class] = int(used)
    return usage
