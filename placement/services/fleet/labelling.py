"""Chooses the aggregate behind each label that a document uses."""

import uuid
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import labels
from placement.fleet import ProviderSpec
from placement.model.labels import Label, format_label
from placement.services.fleet.stored import NOTHING, spelt
from placement.services.labels import LabelConflict

_NAMESPACE = uuid.UUID("5f0c6d1e-8a53-4b0e-9d27-3c41e7a9b6f2")


class Labelling(NamedTuple):
    existing: Mapping[Label, str]
    new: Mapping[Label, str]


def usual_uuid(label: Label) -> str:
    """Returns a label's default aggregate UUID. It is the same on every server, so `member_of` queries carry over."""
    return str(uuid.uuid5(_NAMESPACE, format_label(*label)))


def choose(tx: Transaction, specs: Sequence[ProviderSpec], label_uuids: Mapping[str, str]) -> Labelling:
    existing = {label: aggregate for aggregate, label in labels.by_aggregate(tx).items()}
    used = {Label(*pair) for pair in {pair for spec in specs if spec.labels for pair in spec.labels.items()}}
    stated = {label: given for label in used if (given := label_uuids.get(format_label(*label)))}
    for label in sorted(stated.keys() & existing.keys()):
        if spelt(existing[label]) != stated[label]:
            raise LabelConflict(
                f"The label {format_label(*label)} names the aggregate {existing[label]}, not {stated[label]}. "
                "Remove the label from label_uuids, or move the label with PUT /aggregates/{uuid}."
            )
    new = {label: stated.get(label) or usual_uuid(label) for label in sorted(used.difference(existing))}
    listed = NOTHING.union(*{spec.aggregates for spec in specs if spec.aggregates})
    occupied = {aggregate for aggregate, members in labels.member_counts(tx, new.values()).items() if members}
    taken = set(map(spelt, (*occupied, *existing.values())))
    not_free = taken.union(listed, stated.values())
    for label, aggregate in new.items():
        if label in stated and aggregate in taken:
            raise LabelConflict(
                f"The aggregate {aggregate} already has members or a label. "
                f"Name it {format_label(*label)} with PUT /aggregates/{aggregate}."
            )
        if label not in stated and aggregate in not_free:
            new[label] = str(uuid.uuid4())
    _check_unlabelled(specs, listed, {spelt(aggregate): label for label, aggregate in (existing | new).items()})
    return Labelling(existing, new)


def _check_unlabelled(specs: Sequence[ProviderSpec], listed: frozenset[str], labelled: Mapping[str, Label]) -> None:
    if aggregate := min(listed.intersection(labelled), default=None):
        name = next(spec.name for spec in specs if aggregate in (spec.aggregates or ()))
        raise LabelConflict(
            f"The aggregate {aggregate} of {name!r} has the label {format_label(*labelled[aggregate])}: "
            "list the label under labels, and not the UUID under aggregates."
        )
