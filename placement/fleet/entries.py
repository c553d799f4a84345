"""Checks parsed documents and turns them into entries: providers whose names are not yet expanded."""

from typing import Any

from placement.fleet import schema, stamps
from placement.fleet.checking import MAPPING, SchemaPart, keys_of
from placement.fleet.edits import EditReader
from placement.fleet.fields import FieldReader, at, read_flag, read_uuid
from placement.fleet.limits import DocumentLimits
from placement.fleet.nested import Entry, ListReader, counted_entry, read_pattern
from placement.fleet.yaml_text import place_of
from placement.model.labels import parse_label
from placement.model.provider_edit import ProviderEdit
from placement.model.provider_spec import Importer, Place, ProviderSpec, State

PRESENT_UNDER_ABSENT = "A provider cannot be present under a parent that is absent."

_DOCUMENT_KEYS = SchemaPart(keys_of(schema.DOCUMENT))
_STATE = SchemaPart(schema.STATE)
_IMPORTER = SchemaPart(schema.IMPORTER)


class EntryReader:
    """Gathers what all the documents that it reads say."""

    def __init__(self, limits: DocumentLimits) -> None:
        self.providers: list[Entry[ProviderSpec]] = []
        self.edits: list[Entry[ProviderEdit]] = []
        self.label_uuids: dict[str, str] = {}
        self.overwrite: bool | None = None
        self._labels_by_uuid: dict[str, str] = {}
        self._fields = FieldReader()
        self._lists: ListReader[ProviderSpec] = ListReader(schema.PROVIDER, self._entry, limits)
        self._edit_reader = EditReader(self._fields, limits)

    def read(self, document: Any, source: str) -> None:
        place = Place(source)
        if not isinstance(document, dict):
            raise place.error("A fleet document is a mapping with the key providers or edits.")
        _DOCUMENT_KEYS.check(document, place)
        self._overwrite(document, place)
        if "label_uuids" in document:
            self._label_uuids(document["label_uuids"], place_of(document, "label_uuids", place))
        self.providers += self._lists.entries(document, "providers", place, 1, "present")
        self.edits += self._edit_reader.document(document, place)

    def _overwrite(self, document: Any, outer: Place) -> None:
        given = "overwrite" in document and read_flag(document["overwrite"], place_of(document, "overwrite", outer))
        if self.overwrite not in (None, given):
            raise outer.error("Documents that are applied together must all have overwrite: true, or none of them.")
        self.overwrite = given

    def _label_uuids(self, given: Any, outer: Place) -> None:
        MAPPING.check(given, outer)
        for label in given:
            place = place_of(given, label, outer)
            at(place, parse_label, label)
            uuid = read_uuid(given[label], place)
            if self.label_uuids.setdefault(label, uuid) != uuid:
                raise place.error(f"The label is already given the aggregate {self.label_uuids[label]}.")
            if self._labels_by_uuid.setdefault(uuid, label) != label:
                raise place.error(f"The aggregate {uuid} is already given to {self._labels_by_uuid[uuid]}.")

    def _entry(self, item: Any, place: Place, depth: int, inherited: State) -> Entry[ProviderSpec]:
        parent = _parent(item["parent"], place_of(item, "parent", place), depth) if "parent" in item else None
        pattern = read_pattern(item["name"], place_of(item, "name", place), has_parent=depth > 1 or parent is not None)
        spec = self._spec(item, pattern.text, parent, self._state(item, place, inherited), place)
        return counted_entry(pattern, spec, self._lists.entries(item, "children", place, depth + 1, spec.state))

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
            attributes=fields.once(fields.attributes, item, "attributes", place) if "attributes" in item else None,
            place=place,
            exported=_read_stamp(item, place) if "exported" in item else None,
            imported=fields.once(_read_importer, item, "imported", place) if "imported" in item else None,
        )
        return spec if state == "present" else ProviderSpec(name, parent, state, place=place)


def _read_state(value: Any, place: Place) -> State:
    _STATE.check(value, place)
    state: State = value
    return state


def _read_importer(value: Any, place: Place) -> Importer:
    _IMPORTER.check(value, place)
    importer: Importer = value
    return importer


def _read_stamp(item: Any, outer: Place) -> str:
    stamp = item["exported"]
    if not (isinstance(stamp, str) and stamps.FORM.fullmatch(stamp)):
        raise place_of(item, "exported", outer).error("This is not the stamp that an export wrote. Export again.")
    return stamp


def _parent(value: Any, place: Place, depth: int) -> str:
    if depth > 1:
        raise place.error("A provider under children already has a parent. Remove the key parent.")
    pattern = read_pattern(value, place, has_parent=False)
    if pattern.ranges:
        raise place.error("A parent is one provider, so its name cannot have a range.")
    return next(pattern.names(None))
