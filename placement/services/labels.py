"""Lists aggregates, and sets and resolves their labels. A provider has at most one value for a key."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.store import labels
from placement.db.store.catalog import AGGREGATES
from placement.model.errors import BadQueryValue, Conflict, DuplicateName, NotFound
from placement.model.labels import Label, format_label, is_label, parse_label
from placement.model.phrases import did_you_mean, listed
from placement.model.query import Query


class LabelConflict(Conflict):
    code = "placement.label.conflict"


class Aggregate(NamedTuple):
    uuid: str
    label: Label | None
    members: int


def resolved(tx: Transaction, query: Query, assumed: Mapping[str, Label] | None = None) -> Query:
    """Returns the query with aggregate UUIDs in place of its labels. The `assumed` labels replace the stored ones."""
    wanted = {Label(*parse_label(name)) for name in query.aggregate_uuids if is_label(name)}
    if not wanted:
        return query
    found = (
        {label: uuid for uuid, label in assumed.items() if label in wanted}
        if assumed
        else labels.aggregates_named(tx, wanted)
    )
    if unknown := wanted.difference(found):
        raise BadQueryValue(no_such_label(min(unknown), assumed or labels.by_aggregate(tx)))
    uuids = {format_label(*label): uuid for label, uuid in sorted(found.items())}
    return replace(query.renaming_aggregates(uuids), labels=tuple((uuid, text) for text, uuid in uuids.items()))


def no_such_label(label: Label, named: Mapping[str, Label]) -> str:
    text, values = format_label(*label), sorted(one.value for one in named.values() if one.key == label.key)
    known = sorted(format_label(*one) for one in named.values() if not values or one.key == label.key)
    others = f" The values of {label.key} are {listed(values)}." if values else " GET /aggregates lists the labels."
    return f"No aggregate has the label {text}.{did_you_mean(text, known)}{others}"


def list_aggregates(tx: Transaction) -> list[Aggregate]:
    """Returns the aggregates that have a label or a member, the labelled first."""
    named = labels.by_aggregate(tx)
    found = [Aggregate(uuid, named.get(uuid), count) for uuid, count in labels.member_counts(tx).items()]
    return sorted(
        (one for one in found if one.label or one.members), key=lambda one: (not one.label, one.label, one.uuid)
    )


def set_label(tx: Transaction, uuid: str, label: Label | None) -> Aggregate:
    locks.lock_catalog(tx)
    members = labels.member_counts(tx, [uuid]).get(uuid)
    if members is None:
        raise NotFound(f"No aggregate with uuid {uuid} found: no provider has been put in it.")
    aggregate_id = AGGREGATES.ensure_one(tx, uuid)
    labels.remove(tx, aggregate_id)
    if label:
        for other, taken in labels.by_aggregate(tx).items():
            if taken == label:
                raise DuplicateName(f"The label {format_label(*label)} already names the aggregate {other}.")
        if clash := labels.member_with_key(tx, aggregate_id, label.key):
            raise _two_values(clash[0], label, clash[1])
        labels.add(tx, [(aggregate_id, label)])
    return Aggregate(uuid, label, members)


def check_one_value_per_key(provider_name: str, held: Iterable[Label]) -> None:
    values: dict[str, str] = {}
    for label in sorted(held):
        if values.setdefault(label.key, label.value) != label.value:
            raise _two_values(provider_name, label, values[label.key])


def _two_values(provider_name: str, label: Label, other_value: str) -> LabelConflict:
    return LabelConflict(
        f"The provider {provider_name} would have both {format_label(label.key, other_value)} "
        f"and {format_label(*label)}; a provider has at most one value for a key."
    )
