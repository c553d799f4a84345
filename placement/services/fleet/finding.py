"""Finds the stored providers that a document means."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.db.core.transaction import Transaction
from placement.db.store import providers
from placement.fleet import Fleet, ProviderEdit, ProviderSpec, check_name_length
from placement.model.errors import Conflict, DuplicateName, Invalid
from placement.model.phrases import did_you_mean
from placement.model.records import ProviderRecord
from placement.services.fleet.stored import name_of, spelt

_NO_PROVIDER = "placement.fleet.no_such_provider"


class Target(NamedTuple):
    """The provider of an edit."""

    record: ProviderRecord
    name: str
    """The provider's name after the edit."""


class Skipped(NamedTuple):
    """An optional edit whose provider does not exist."""

    provider: str
    detail: str


class Found(NamedTuple):
    listed: Sequence[ProviderRecord]
    """The existing providers that the document lists under `providers`."""
    targets: Mapping[int, Target]
    """The provider of each edit, by the edit's position."""
    skipped: Sequence[Skipped]

    @property
    def roots(self) -> set[int]:
        return {record.root_id for record in self.listed} | {target.record.root_id for target in self.targets.values()}

    @property
    def renamed(self) -> list[Target]:
        return [target for target in self.targets.values() if target.name != name_of(target.record)]

    def under_new_names(self) -> list[ProviderRecord]:
        return [*self.listed, *(record._replace(name=name) for record, name in self.targets.values())]


def find(tx: Transaction, fleet: Fleet) -> Found:
    """Returns the stored providers that a document lists or edits.

    Names match exactly, whatever the database takes for equal. No two that are found end with one name.
    """
    found = Found(_listed(tx, fleet.providers), *_targets(tx, fleet.edits))
    if fleet.edits:
        _check_once(found, fleet.providers)
        _check_new_names(tx, found, fleet.providers)
    return found


def _listed(tx: Transaction, specs: Sequence[ProviderSpec]) -> list[ProviderRecord]:
    names = {spec.name for spec in specs}
    nameless = providers.by_uuid(tx, [spec.name for spec in specs if spec.name == spec.uuid]).values()
    return sorted({record for record in (*providers.named(tx, names), *nameless) if name_of(record) in names})


def _targets(tx: Transaction, edits: Sequence[ProviderEdit]) -> tuple[dict[int, Target], list[Skipped]]:
    targets: dict[int, Target] = {}
    skipped = []
    for listed in _levels(edits):
        level = {index: edit for index, edit in listed.items() if edit.parent is None or edit.parent in targets}
        parents = {index: targets[above] for index, edit in level.items() if (above := edit.parent) is not None}
        names = {
            name for index, edit in level.items() if not edit.uuid for name in _possible_names(edit, parents.get(index))
        }
        by_name = {record.name: record for record in providers.named(tx, names)}
        with_uuid = providers.by_uuid(tx, {edit.uuid for edit in level.values() if edit.uuid})
        by_uuid = {spelt(uuid): record for uuid, record in with_uuid.items()}
        for index, edit in level.items():
            parent = parents.get(index)
            matches = [by_uuid.get(edit.uuid)] if edit.uuid else map(by_name.get, _possible_names(edit, parent))
            record = next((one for one in matches if one and (not parent or one.parent_id == parent.record.id)), None)
            if record is None and edit.optional:
                sought = edit.uuid or _possible_names(edit, parent)[0]
                skipped.append(Skipped(sought, f"{_absence(edit, parent)}, so the edit is skipped."))
                continue
            if record is None:
                raise _missing(tx, edit, parent)
            name = edit.name_under(parent.name) if parent else edit.name
            targets[index] = Target(record, check_name_length(name or name_of(record)))
    return dict(sorted(targets.items())), skipped


def _levels(edits: Sequence[ProviderEdit]) -> Iterator[Mapping[int, ProviderEdit]]:
    """Yields the edits by their positions, one level at a time from the top down."""
    children = defaultdict(list)
    for index, edit in enumerate(edits):
        children[edit.parent].append(index)
    level = children[None]
    while level:
        yield {index: edits[index] for index in level}
        level = [child for index in level for child in children.get(index, ())]


def _possible_names(edit: ProviderEdit, parent: Target | None) -> list[str]:
    """Returns the names that an edit may mean. A child that is named after its parent follows it through a rename."""
    names = [edit.name_under(name_of(parent.record)), edit.name_under(parent.name)] if parent else [edit.name]
    return [name for name in names if name]


def _absence(edit: ProviderEdit, parent: Target | None) -> str:
    owner = f"{name_of(parent.record)!r} has no child" if parent else "There is no provider"
    wanted = f"with the uuid {edit.uuid}" if edit.uuid else f"named {_possible_names(edit, parent)[0][:200]!r}"
    return f"{owner} {wanted}"


def _missing(tx: Transaction, edit: ProviderEdit, parent: Target | None) -> Conflict:
    name = "" if edit.uuid else _possible_names(edit, parent)[0]
    near = providers.children_of(tx, [parent.record.id]) if parent else providers.named(tx, [name])
    hint = did_you_mean(name, map(name_of, near)) or " An edit cannot create or move a provider."
    return Conflict(f"{_absence(edit, parent)} to edit.{hint}", _NO_PROVIDER)


def _check_once(found: Found, specs: Sequence[ProviderSpec]) -> None:
    """Refuses a document that gives one provider twice.

    Otherwise the outcome would depend on an order, or differ when the document is applied again.
    """
    seen = {record.id for record in found.listed}
    uuids = {spec.uuid for spec in specs}
    for record, _ in found.targets.values():
        if record.id in seen or spelt(record.uuid) in uuids:
            raise Invalid(f"The provider {name_of(record)!r} ({record.uuid}) is given twice. Give it one entry.")
        seen.add(record.id)


def _check_new_names(tx: Transaction, found: Found, specs: Sequence[ProviderSpec]) -> None:
    renamed = found.renamed
    leaving = {target.record.id for target in renamed}
    holders = providers.named(tx, [target.name for target in renamed])
    taken = {spec.name: "is also listed under providers" for spec in specs}
    taken |= {one.name: f"belongs to the provider {one.uuid}" for one in holders if one.id not in leaving}
    for record, name in renamed:
        if name in taken:
            raise DuplicateName(f"Unable to rename {name_of(record)!r} to {name!r}: that name {taken[name]}.")
        taken[name] = f"is also given to {name_of(record)!r}"
