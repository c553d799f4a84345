"""Expands entries into one provider each."""

from collections.abc import Mapping, Sequence

from placement.fleet.entries import PRESENT_UNDER_ABSENT, Entry
from placement.fleet.limits import DocumentLimits
from placement.fleet.patterns import PARENT
from placement.model.errors import PastLimit
from placement.model.names import MAX_PROVIDER_NAME_LENGTH
from placement.model.provider_spec import ProviderSpec


def expand(entries: Sequence[Entry], limits: DocumentLimits) -> list[ProviderSpec]:
    """In the document's order, so parents come first. Names and UUIDs are unique."""
    _check_size(entries, limits)
    specs: dict[str, ProviderSpec] = {}
    for entry in entries:
        _check_parent(entry.spec, specs)
        _add([entry], entry.spec.parent, specs)
    _check_uuids(list(specs.values()))
    return list(specs.values())


def _check_size(entries: Sequence[Entry], limits: DocumentLimits) -> None:
    providers = values = 0
    for entry in entries:
        providers += entry.providers
        values += entry.values
        if providers > limits.max_providers:
            cause = f"The fleet expands to more than {limits.max_providers:,} providers."
            raise entry.spec.place.error(cause, PastLimit)
        if values > limits.max_values:
            cause = f"The fleet expands to more than {limits.max_values:,} labels, aggregates, traits and inventories."
            raise entry.spec.place.error(cause, PastLimit)


def _check_parent(spec: ProviderSpec, earlier: Mapping[str, ProviderSpec]) -> None:
    if spec.parent is None:
        return
    if spec.parent not in earlier:
        raise spec.place.error(f"The parent {spec.parent[:80]!r} must be listed earlier. Its name alone is enough.")
    if (earlier[spec.parent].state, spec.state) == ("absent", "present"):
        raise spec.place.error(PRESENT_UNDER_ABSENT)


def _add(entries: Sequence[Entry], parent: str | None, specs: dict[str, ProviderSpec]) -> None:
    for entry in entries:
        common = entry.spec[2:]
        for name in entry.pattern.names(parent):
            if len(name) > MAX_PROVIDER_NAME_LENGTH:
                cause = f"The name {name[:80]!r}... is longer than {MAX_PROVIDER_NAME_LENGTH} characters."
                raise entry.spec.place.error(cause)
            if name in specs:
                raise entry.spec.place.error(_repeated(specs[name], entry, parent))
            specs[name] = ProviderSpec(name, parent, *common)
            if entry.children:
                _add(entry.children, name, specs)


def _repeated(first: ProviderSpec, entry: Entry, parent: str | None) -> str:
    if first.place is entry.spec.place and first.parent != parent and not entry.pattern.uses_parent:
        return f"The name {first.name!r} would be given to a child of each parent. Put {PARENT} in it."
    return f"The name {first.name!r} is already used at {first.place}."


def _check_uuids(specs: Sequence[ProviderSpec]) -> None:
    owners: dict[str, str] = {}
    for spec in specs:
        if spec.uuid and owners.setdefault(spec.uuid, spec.name) != spec.name:
            raise spec.place.error(f"The uuid {spec.uuid} is given to both {owners[spec.uuid]!r} and {spec.name!r}.")
