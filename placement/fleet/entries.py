"""Checks parsed documents and turns them into entries: providers whose names are not yet expanded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from placement.fleet import schema
from placement.fleet.fields import FieldReader, as_text, at, read_uuid
from placement.fleet.limits import DocumentLimits
from placement.fleet.patterns import PARENT, NamePattern, parse_pattern
from placement.fleet.schema import SchemaPart
from placement.fleet.yaml_text import place_of
from placement.model.errors import PastLimit
from placement.model.labels import parse_label
from placement.model.provider_spec import Place, ProviderSpec, State

PRESENT_UNDER_ABSENT = "A provider cannot be present under one that is absent."

_DOCUMENT_KEYS = SchemaPart(schema.keys_of(schema.DOCUMENT))
_PROVIDER_KEYS = SchemaPart(schema.keys_of(schema.PROVIDER))
_NAME_PATTERN = SchemaPart(schema.NAME_PATTERN)
_STATE = SchemaPart(schema.STATE)
_LIST = SchemaPart(schema.LIST)
_MAPPING = SchemaPart(schema.MAPPING)


class Entry(NamedTuple):
    pattern: NamePattern
    spec: ProviderSpec
    """What every provider of the entry has in common. Its name is the pattern's text."""
    children: Sequence["Entry"]
    providers: int
    """How many providers the entry expands to, descendants included."""
    values: int
    """How many labels, aggregates, traits and inventories those have."""


class EntryReader:
    def __init__(self, limits: DocumentLimits) -> None:
        self.label_uuids: dict[str, str] = {}
        """Of all the documents read so far."""
        self._labels_by_uuid: dict[str, str] = {}
        self._limits = limits
        self._fields = FieldReader()
        self._valid_keys: set[tuple[str, ...]] = set()
        # An alias is the same object again. The object is kept so that its id is never reused.
        self._read: dict[tuple[int, int, State], tuple[Any, Entry]] = {}

    def document(self, document: Any, source: str) -> list[Entry]:
        place = Place(source)
        if not isinstance(document, dict):
            raise place.error("A fleet document is a mapping with the key providers.")
        _DOCUMENT_KEYS.check(document, place)
        if "label_uuids" in document:
            self._label_uuids(document["label_uuids"], place_of(document, "label_uuids", place))
        return self._entries(document, "providers", place, 1, "present")

    def _label_uuids(self, given: Any, outer: Place) -> None:
        _MAPPING.check(given, outer)
        for label in given:
            place = place_of(given, label, outer)
            at(place, parse_label, label)
            uuid = read_uuid(given[label], place)
            if self.label_uuids.setdefault(label, uuid) != uuid:
                raise place.error(f"The label is already given the aggregate {self.label_uuids[label]}.")
            if self._labels_by_uuid.setdefault(uuid, label) != label:
                raise place.error(f"The aggregate {uuid} is already given to {self._labels_by_uuid[uuid]}.")

    def _entries(self, owner: Any, key: str, outer: Place, depth: int, inherited: State) -> list[Entry]:
        items, place = owner[key], place_of(owner, key, outer)
        if not isinstance(items, list):
            _LIST.check(items, place)
        if items and depth > self._limits.max_depth:
            raise place._replace(path=place.path.partition(".")[0]).error(self._limits.too_deep, PastLimit)
        entries = []
        for index, item in enumerate(items):
            seen = (id(item), depth, inherited)
            if seen not in self._read:
                self._read[seen] = item, self._entry(item, place_of(items, index, place), depth, inherited)
            entries.append(self._read[seen][1])
        return entries

    def _entry(self, item: Any, place: Place, depth: int, inherited: State) -> Entry:
        if not isinstance(item, dict) or tuple(item) not in self._valid_keys:
            _PROVIDER_KEYS.check(item, place)
            self._valid_keys.add(tuple(item))
        parent = _parent(item["parent"], place_of(item, "parent", place), depth) if "parent" in item else None
        pattern = _pattern(item["name"], place_of(item, "name", place), has_parent=depth > 1 or parent is not None)
        spec = self._spec(item, pattern.text, parent, self._state(item, place, inherited), place)
        children = self._entries(item, "children", place, depth + 1, spec.state) if "children" in item else []
        values = sum(len(field) for field in (spec.labels, spec.aggregates, spec.traits, spec.inventories) if field)
        providers = pattern.size * (1 + sum(child.providers for child in children))
        return Entry(pattern, spec, children, providers, pattern.size * (values + sum(c.values for c in children)))

    def _state(self, item: Any, place: Place, inherited: State) -> State:
        state = self._fields.once(_read_state, item, "state", place) if "state" in item else inherited
        if (inherited, state) == ("absent", "present"):
            raise place_of(item, "state", place).error(PRESENT_UNDER_ABSENT)
        return state

    def _spec(self, item: Any, name: str, parent: str | None, state: State, place: Place) -> ProviderSpec:
        fields = self._fields
        spec = ProviderSpec(
            name,
            parent,
            uuid=read_uuid(item["uuid"], place_of(item, "uuid", place)) if "uuid" in item else None,
            labels=fields.once(fields.labels, item, "labels", place) if "labels" in item else None,
            aggregates=fields.once(fields.aggregates, item, "aggregates", place) if "aggregates" in item else None,
            traits=fields.once(fields.traits, item, "traits", place) if "traits" in item else None,
            inventories=fields.once(fields.inventories, item, "inventories", place) if "inventories" in item else None,
            place=place,
        )
        return spec if state == "present" else ProviderSpec(name, parent, state, place=place)


def _read_state(value: Any, place: Place) -> State:
    _STATE.check(value, place)
    state: State = value
    return state


def _parent(value: Any, place: Place, depth: int) -> str:
    if depth > 1:
        raise place.error("A provider under children has its parent already.")
    pattern = _pattern(value, place, has_parent=False)
    if pattern.ranges:
        raise place.error("A parent is one provider, so its name cannot have a range.")
    return next(pattern.names(None))


def _pattern(value: Any, place: Place, has_parent: bool) -> NamePattern:
    text = as_text(value)
    # Names are all different, so the slow validator is only asked to explain a refusal.
    if not (isinstance(text, str) and 0 < len(text) <= schema.MAX_PATTERN_LENGTH):
        _NAME_PATTERN.check(text, place)
    pattern = at(place, parse_pattern, text)
    if pattern.uses_parent and not has_parent:
        raise place.error(f"{PARENT} can be used only under children, or in the name of an entry with a parent.")
    return pattern
