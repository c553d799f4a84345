"""Expands entries into one provider each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from placement.fleet.entries import PRESENT_UNDER_ABSENT
from placement.fleet.fields import at
from placement.fleet.limits import DocumentLimits
from placement.fleet.nested import Entry
from placement.fleet.patterns import PARENT, check_name_length
from placement.model.errors import PastLimit
from placement.model.provider_edit import PARENT_MARK, ProviderEdit
from placement.model.provider_spec import ProviderSpec


def expand(entries: Sequence[Entry[ProviderSpec]]) -> list[ProviderSpec]:
    """In the document's order, so parents come first. Names and UUIDs are unique."""
    specs: dict[str, ProviderSpec] = {}
    for entry in entries:
        _check_parent(entry.spec, specs)
        _add([entry], entry.spec.parent, specs)
    _check_uuids(list(specs.values()))
    return list(specs.values())


def expand_edits(entries: Sequence[Entry[ProviderEdit]], specs: Sequence[ProviderSpec]) -> list[ProviderEdit]:
    """In the document's order. Only the server can tell all the repeats, but here those that show have a place."""
    edits: list[ProviderEdit] = []
    _add_edits(entries, None, edits)
    for field in ("name", "uuid") if edits else ():
        places = {getattr(spec, field): spec.place for spec in specs}
        for edit in edits:
            if (value := getattr(edit, field)) and PARENT_MARK not in value:
                if value in places:
                    raise edit.place.error(f"The {field} {value[:200]!r} is already used at {places[value]}.")
                places[value] = edit.place
    return edits


def _add_edits(entries: Sequence[Entry[ProviderEdit]], parent: int | None, edits: list[ProviderEdit]) -> None:
    for entry in entries:
        common = entry.spec[2:]
        for name in entry.pattern.names(PARENT_MARK):
            edits.append(ProviderEdit(at(entry.spec.place, check_name_length, name) or None, parent, *common))
            _add_edits(entry.children, len(edits) - 1, edits)


def check_size(entries: Iterable[Entry[Any]], limits: DocumentLimits) -> None:
    providers = values = 0
    for entry in entries:
        providers += entry.providers
        values += entry.values
        if providers > limits.max_providers:
            cause = f"The fleet expands to more than {limits.max_providers:,} providers."
            raise entry.spec.place.error(cause, PastLimit)
        if values > limits.max_values:
            kinds = "labels, aggregates, traits, inventories and attributes"
            cause = f"The fleet expands to more than {limits.max_values:,} {kinds}."
            raise entry.spec.place.error(cause, PastLimit)


def _check_parent(spec: ProviderSpec, earlier: Mapping[str, ProviderSpec]) -> None:
    if spec.parent is None:
        return
    if spec.parent not in earlier:
        raise spec.place.error(f"The parent {spec.parent[:80]!r} must be listed earlier. Its name alone is enough.")
    if (earlier[spec.parent].state, spec.state) == ("absent", "present"):
        raise spec.place.error(PRESENT_UNDER_ABSENT)


def _add(entries: Sequence[Entry[ProviderSpec]], parent: str | None, specs: dict[str, ProviderSpec]) -> None:
    for entry in entries:
        common = entry.spec[2:]
        for name in entry.pattern.names(parent):
            at(entry.spec.place, check_name_length, name)
            if name in specs:
                raise entry.spec.place.error(_repeated(specs[name], entry, parent))
            specs[name] = ProviderSpec(name, parent, *common)
            if parent and specs[parent].imported:
                specs[name] = specs[name]._replace(imported=specs[parent].imported)
            if entry.children:
                _add(entry.children, name, specs)


def _repeated(first: ProviderSpec, entry: Entry[ProviderSpec], parent: str | None) -> str:
    if first.place is entry.spec.place and first.parent != parent and not entry.pattern.uses_parent:
        return f"The name {first.name!r} would be given to a child of each parent. Put {PARENT} in it."
    return f"The name {first.name!r} is already used at {first.place}."


def _check_uuids(specs: Sequence[ProviderSpec]) -> None:
    owners: dict[str, str] = {}
    for spec in specs:
        if spec.uuid and owners.setdefault(spec.uuid, spec.name) != spec.name:
            raise spec.place.error(f"The uuid {spec.uuid} is given to both {owners[spec.uuid]!r} and {spec.name!r}.")
