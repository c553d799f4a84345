"""Labels: `key=value` names for aggregates."""

from collections.abc import Collection, Iterable, Set

import sqlalchemy as sa

from placement.db.core.journal import State
from placement.db.core.transaction import KEYS, Transaction
from placement.db.tables import aggregates, is_label_of_aggregate, labels, provider_aggregates, providers
from placement.model.labels import Label, format_label

_LABELLED = sa.select(aggregates.c.uuid, labels.c.label_key, labels.c.label_value).join(labels, is_label_of_aggregate)
_MEMBERS = sa.select(sa.func.count()).where(provider_aggregates.c.aggregate_id == aggregates.c.id).scalar_subquery()
_UUIDS = sa.select(aggregates.c.id, aggregates.c.uuid).where(aggregates.c.id.in_(KEYS))
_UNLABELLED = State({"label": None})
_other = provider_aggregates.alias("other")
_MEMBER_WITH_KEY = (
    sa.select(providers.c.name, labels.c.label_value)
    .where(
        provider_aggregates.c.aggregate_id == sa.bindparam("aggregate"),
        providers.c.id == provider_aggregates.c.resource_provider_id,
        _other.c.resource_provider_id == providers.c.id,
        _other.c.aggregate_id != provider_aggregates.c.aggregate_id,
        aggregates.c.id == _other.c.aggregate_id,
        is_label_of_aggregate,
        labels.c.label_key == sa.bindparam("key"),
    )
    .limit(1)
)
_UUID_BY_ID = sa.select(aggregates.c.uuid).where(aggregates.c.id == labels.c.aggregate_id).scalar_subquery()
_STRAYS = sa.select(
    labels.c.aggregate_id,
    sa.func.coalesce(labels.c.aggregate_uuid, _UUID_BY_ID),  # a row that was stored without a UUID goes by its id
    labels.c.label_key,
    labels.c.label_value,
).where(~sa.exists().where(is_label_of_aggregate))
_WITH_TWO_VALUES = (
    sa.select(providers.c.uuid, labels.c.label_key)
    .join_from(providers, provider_aggregates, provider_aggregates.c.resource_provider_id == providers.c.id)
    .join(aggregates, aggregates.c.id == provider_aggregates.c.aggregate_id)
    .join(labels, is_label_of_aggregate)
    .group_by(providers.c.uuid, labels.c.label_key)
    .having(sa.func.count() > 1)
)


def by_aggregate(tx: Transaction, uuids: Iterable[str] | None = None) -> dict[str, Label]:
    """The labels of these aggregates, or of all, by UUID."""
    rows = tx.rows(_LABELLED) if uuids is None else tx.rows_in(_LABELLED.where(aggregates.c.uuid.in_(KEYS)), uuids)
    return {uuid: Label(key, value) for uuid, key, value in rows}


def aggregates_named(tx: Transaction, wanted: Set[Label]) -> dict[Label, str]:
    """The UUIDs of those that exist."""
    keys = sorted({label.key for label in wanted})
    statement = _LABELLED.where(labels.c.label_key.in_(keys), labels.c.label_value.in_(KEYS))
    rows = tx.rows_in(statement, {label.value for label in wanted})
    return {Label(key, value): uuid for uuid, key, value in rows if (key, value) in wanted}


def member_counts(tx: Transaction, uuids: Iterable[str] | None = None) -> dict[str, int]:
    """How many providers are in these aggregates, or in each, by UUID. Unknown aggregates are left out."""
    counts = sa.select(aggregates.c.uuid, _MEMBERS).where(aggregates.c.uuid.is_not(None))
    rows = tx.rows(counts) if uuids is None else tx.rows_in(counts.where(aggregates.c.uuid.in_(KEYS)), uuids)
    return {row[0]: row[1] for row in rows}


def member_with_key(tx: Transaction, aggregate_id: int, key: str) -> tuple[str, str] | None:
    """The name of a member that has a value for `key` from another aggregate, and that value."""
    return next(((name, value) for name, value in tx.rows(_MEMBER_WITH_KEY, aggregate=aggregate_id, key=key)), None)


def strays(tx: Transaction) -> dict[int, tuple[str, Label]]:
    """Returns, by aggregate id, the UUID and the label of each row whose aggregate no longer has that id."""
    return {number: (uuid or "", Label(key, value)) for number, uuid, key, value in tx.rows(_STRAYS)}


def providers_with_two_values(tx: Transaction) -> list[tuple[str, str]]:
    """Returns the UUID and the key of each provider that has several values for one key."""
    return sorted(tx.rows(_WITH_TWO_VALUES))


def add(tx: Transaction, new: Iterable[tuple[int, Label]]) -> None:
    """Labels aggregates, given by id. A stray row that has one of these ids or labels is deleted."""
    if not (by_id := dict(new)):
        return
    wanted = set(by_id.values())
    delete(tx, [number for number, (_, label) in strays(tx).items() if number in by_id or label in wanted])
    uuids: dict[int, str] = dict(tx.rows_in(_UUIDS, by_id))
    rows = [
        {"aggregate_id": number, "aggregate_uuid": uuids[number], "label_key": key, "label_value": value}
        for number, (key, value) in by_id.items()
    ]
    tx.run_each(labels.insert(), rows)
    tx.relabelled = True
    for uuid, state in _states(tx, by_id):
        tx.journal.note("aggregate", uuid, _UNLABELLED, state)


def remove(tx: Transaction, aggregate_id: int) -> None:
    for uuid, state in _states(tx, [aggregate_id]):
        tx.journal.note("aggregate", uuid, state, _UNLABELLED)
    delete(tx, [aggregate_id])


def delete(tx: Transaction, aggregate_ids: Collection[int]) -> None:
    """Deletes rows, and records no event."""
    tx.run_in(labels.delete().where(labels.c.aggregate_id.in_(KEYS)), aggregate_ids)
    tx.relabelled = True


def _states(tx: Transaction, aggregate_ids: Iterable[int]) -> list[tuple[str, State]]:
    rows = tx.rows_in(_LABELLED.where(aggregates.c.id.in_(KEYS)), aggregate_ids)
    return [(uuid, State({"label": format_label(key, value)})) for uuid, key, value in rows]
