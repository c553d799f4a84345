"""Checks what a document lists under `edits`, and turns it into entries."""

from collections.abc import Callable
from typing import Any

from placement.fleet import schema
from placement.fleet.checking import SchemaPart, keys_of
from placement.fleet.fields import FieldReader, read_flag, read_uuid
from placement.fleet.limits import DocumentLimits
from placement.fleet.nested import Entry, ListReader, counted_entry, read_pattern
from placement.fleet.patterns import NamePattern
from placement.fleet.yaml_text import place_of
from placement.model.provider_edit import ProviderEdit, Removals
from placement.model.provider_spec import Place

_REMOVAL_KEYS = SchemaPart(keys_of(schema.REMOVALS))
_NO_NAME = NamePattern("", "")


class EditReader:
    def __init__(self, fields: FieldReader, limits: DocumentLimits) -> None:
        self._fields = fields
        self._lists: ListReader[ProviderEdit] = ListReader(schema.EDIT, self._entry, limits)
        self._readers: dict[str, Callable[[Any, Place], Any]] = {
            "labels": fields.labels,
            "aggregates": fields.aggregates,
            "traits": fields.traits,
            "inventories": fields.inventory_edits,
            "attributes": fields.attributes,
            "remove": self._removals,
            "optional": read_flag,
        }

    def document(self, document: Any, place: Place) -> list[Entry[ProviderEdit]]:
        return self._lists.entries(document, "edits", place, 1)

    def _entry(self, item: Any, place: Place, depth: int) -> Entry[ProviderEdit]:
        pattern = read_pattern(item["name"], place_of(item, "name", place), depth > 1) if "name" in item else _NO_NAME
        uuid = read_uuid(item["uuid"], place_of(item, "uuid", place)) if "uuid" in item else None
        _check_no_nulls(item, place)
        given = {key: self._fields.once(read, item, key, place) for key, read in self._readers.items() if key in item}
        edit = ProviderEdit(pattern.text or None, uuid=uuid, place=place, **given)
        for field, removed in zip(Removals._fields, edit.remove, strict=True):
            if removed and (both := removed.intersection(getattr(edit, field))):
                raise place_of(item, "remove", place).error(f"{min(both)} is both set under {field} and removed.")
        children = self._lists.entries(item, "children", place, depth + 1)
        return counted_entry(pattern, edit, children, removals=sum(map(len, edit.remove)))

    def _removals(self, value: Any, place: Place) -> Removals:
        _REMOVAL_KEYS.check(value, place)
        fields = self._fields
        readers = {
            "labels": fields.label_keys,
            "aggregates": fields.aggregates,
            "traits": fields.traits,
            "inventories": fields.resource_classes,
            "attributes": fields.attribute_keys,
        }
        return Removals(**{key: fields.once(readers[key], value, key, place) for key in value})


def _check_no_nulls(item: Any, outer: Place) -> None:
    """Null removes in a JSON merge patch, but in YAML it is also what a forgotten value reads as."""
    for field in "labels", "inventories", "attributes":
        for key, value in item[field].items() if isinstance(item.get(field), dict) else ():
            if value is None and not (field == "attributes" and key[:1].isdigit()):  # the rest of a list of CPUs
                place = place_of(item[field], key, place_of(item, field, outer))
                raise place.error(f"The value is missing. To take it away, write remove: {{{field}: [{key[:80]}]}}.")
