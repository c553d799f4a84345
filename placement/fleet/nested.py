"""What the lists under `providers` and `edits` have in common: names that are patterns, and children."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from placement.fleet import schema
from placement.fleet.checking import LIST, SchemaPart, keys_of
from placement.fleet.fields import as_text, at
from placement.fleet.limits import DocumentLimits
from placement.fleet.patterns import PARENT, NamePattern, parse_pattern
from placement.fleet.yaml_text import place_of
from placement.model.attributes import length_of
from placement.model.errors import PastLimit
from placement.model.provider_edit import ProviderEdit
from placement.model.provider_spec import Place, ProviderSpec
from placement.model.schema import Schema

Spec = TypeVar("Spec", ProviderSpec, ProviderEdit)

_CHARACTERS_PER_VALUE = 64
"""Long attributes count as more values, since a range stores them once for each provider."""
_NAME_PATTERN = SchemaPart(schema.NAME_PATTERN)


class Entry(NamedTuple, Generic[Spec]):
    pattern: NamePattern
    spec: Spec
    """What every provider of the entry has in common. Its name is the pattern's text."""
    children: Sequence["Entry[Spec]"]
    providers: int
    """How many providers the entry expands to, descendants included."""
    values: int
    """How many labels, aggregates, traits, inventories and attributes those have."""


def counted_entry(pattern: NamePattern, spec: Spec, children: Sequence[Entry[Spec]], removals: int = 0) -> Entry[Spec]:
    values = sum(len(field) for field in (spec.labels, spec.aggregates, spec.traits, spec.inventories) if field)
    if spec.attributes:
        values += len(spec.attributes) + length_of(spec.attributes) // _CHARACTERS_PER_VALUE
    values += removals + sum(child.values for child in children)
    providers = 1 + sum(child.providers for child in children)
    return Entry(pattern, spec, children, pattern.size * providers, pattern.size * values)


class ListReader(Generic[Spec]):
    """Reads lists of mappings with the keys of `shape`, each by `read(item, place, depth, *inherited)`."""

    def __init__(self, shape: Schema, read: Callable[..., Entry[Spec]], limits: DocumentLimits) -> None:
        self._keys = SchemaPart(keys_of(shape))
        self._read: Callable[..., Entry[Spec]] = read
        self._limits = limits
        self._valid_keys: set[tuple[str, ...]] = set()
        # An alias is the same object again. The object is kept so that its id is never reused.
        self._known: dict[Hashable, tuple[Any, Entry[Spec]]] = {}

    def entries(self, owner: Any, key: str, outer: Place, depth: int, *inherited: Hashable) -> list[Entry[Spec]]:
        if key not in owner:
            return []
        items, place = owner[key], place_of(owner, key, outer)
        if not isinstance(items, list):
            LIST.check(items, place)
        if items and depth > self._limits.max_depth:
            raise place._replace(path=place.path.partition(".")[0]).error(self._limits.too_deep, PastLimit)
        entries = []
        for index, item in enumerate(items):
            seen = (id(item), depth, inherited)
            if seen not in self._known:
                self._check_keys(item, own_place := place_of(items, index, place))
                self._known[seen] = item, self._read(item, own_place, depth, *inherited)
            entries.append(self._known[seen][1])
        return entries

    def _check_keys(self, item: Any, place: Place) -> None:
        if not isinstance(item, dict) or tuple(item) not in self._valid_keys:
            self._keys.check(item, place)
            self._valid_keys.add(tuple(item))


def read_pattern(value: Any, place: Place, has_parent: bool) -> NamePattern:
    text = as_text(value)
    # Names are all different, so the slow validator is only asked to explain a refusal.
    if not (isinstance(text, str) and 0 < len(text) <= schema.MAX_PATTERN_LENGTH):
        _NAME_PATTERN.check(text, place)
    pattern = at(place, parse_pattern, text)
    if pattern.uses_parent and not has_parent:
        raise place.error(f"{PARENT} can be used only under children, or in the name of an entry with a parent.")
    return pattern
