"""Labels: `key=value` names for aggregates."""

from collections.abc import Iterable, Set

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


def add(tx: Transaction, new: Iterable[tuple[int, Label]]) -> None:
    rows = [{"aggregate_id": number, "label_key": key, "label_value": value} for number, (key, value) in new]
    uuids: dict[object, str] = dict(tx.rows_in(_UUIDS, [row["aggregate_id"] for row in rows]))
    tx.run_each(labels.insert(), [row | {"aggregate_uuid": uuids[row["aggregate_id"]]} for row in rows])
    tx.relabelled |= bool(rows)
    for uuid, state in _states(tx, [row["aggregate_id"] for row in rows]):
        tx.journal.note("aggregate", uuid, _UNLABELLED, state)


def remove(tx: Transaction, aggregate_id: int) -> None:
    for uuid, state in _states(tx, [aggregate_id]):
        tx.journal.note("aggregate", uuid, state, _UNLABELLED)
    tx.run(labels.delete().where(labels.c.aggregate_id == aggregate_id))
    tx.relabelled = True


def _states(tx: Transaction, aggregate_ids: Iterable[object]) -> list[tuple[str, State]]:
    rows = tx.rows_in(_LABELLED.where(aggregates.c.id.in_(KEYS)), aggregate_ids)
    return [(uuid, State({"label": format_label(key, value)})) for uuid, key, value in rows]
