"""Checks a provider's fields and turns them into model values, each distinct value once."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from placement.fleet import schema as fleet_schema
from placement.fleet.checking import LIST, MAPPING, TEXT, SchemaPart, keys_of
from placement.fleet.yaml_text import place_of
from placement.model import attributes, labels, names, schema
from placement.model.errors import Invalid
from placement.model.inventory import FIELD_SCHEMAS, Inventory
from placement.model.phrases import did_you_mean
from placement.model.provider_edit import InventoryFields
from placement.model.provider_spec import Place

T = TypeVar("T")

_UUID = SchemaPart(schema.UUID)
_NAME = SchemaPart(schema.NAME)
_INVENTORY_KEYS = SchemaPart(keys_of(fleet_schema.INVENTORY_FIELDS))
_INVENTORY_FIELDS = {field: SchemaPart(part) for field, part in FIELD_SCHEMAS.items()}

# An amount may end in .0, but 1.000 could be one or a thousand.
WHOLE_NUMBER = re.compile(r"([-+]?[0-9](?:_?[0-9]){0,30})(?:\.00?)?")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def as_text(value: Any) -> Any:
    """JSON's whole numbers and booleans have one spelling, so they read as they would in YAML."""
    return str(value).lower() if isinstance(value, int) else value


def read_flag(value: Any, place: Place) -> bool:
    text = str(value).lower() if isinstance(value, str | bool) else None
    if text not in ("true", "false"):
        raise place.error("Expected true or false.")
    return text == "true"


def at(place: Place, read: Callable[[str], T], text: str) -> T:
    """Applies a rule that knows nothing of places."""
    try:
        return read(text)
    except Invalid as error:
        raise place.error(error.detail) from None


def read_uuid(value: Any, place: Place) -> str:
    canonical = names.canonical_uuid(value) if isinstance(value, str) else None
    if canonical is None:
        _UUID.check(value, place)
    return str(canonical)


class FieldReader:
    """Remembers what it has read, since jsonschema is slow and fleets repeat themselves."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Any] = {}

    def once(self, read: Callable[[Any, Place], T], container: Any, key: str | int, outer: Place) -> T:
        """Reads `container[key]`. Its repr is the cheapest key that tells 1 from 1.0, True and "1"."""
        seen = (read.__name__, repr(container[key]))
        if seen not in self._known:
            self._known[seen] = read(container[key], place_of(container, key, outer))
        value: T = self._known[seen]
        return value

    def labels(self, value: Any, place: Place) -> Mapping[str, str]:
        MAPPING.check(value, place)
        return {
            at(place_of(value, key, place), labels.check_key, key): self.once(_label_value, value, key, place)
            for key in value
        }

    def attributes(self, value: Any, place: Place) -> Mapping[str, str]:
        MAPPING.check(value, place)
        found = {
            at(place_of(value, key, place), attributes.check_key, key): self.once(_attribute_value, value, key, place)
            for key in value
        }
        if excess := attributes.excess_of(found):
            raise place.error(f"A provider cannot have {excess}.")
        return found

    def aggregates(self, value: Any, place: Place) -> frozenset[str]:
        LIST.check(value, place)
        return frozenset(self.once(read_uuid, value, index, place) for index in range(len(value)))

    def traits(self, value: Any, place: Place) -> frozenset[str]:
        LIST.check(value, place)
        return frozenset(
            item if type(item) is str and item in names.STANDARD_TRAITS else self.once(_trait, value, index, place)
            for index, item in enumerate(value)
        )

    def inventories(self, value: Any, place: Place) -> Mapping[str, Inventory]:
        return self._by_class(_inventory, value, place)

    def inventory_edits(self, value: Any, place: Place) -> Mapping[str, InventoryFields]:
        return self._by_class(inventory_fields, value, place)

    def label_keys(self, value: Any, place: Place) -> frozenset[str]:
        LIST.check(value, place)
        return frozenset(self.once(_label_key, value, index, place) for index in range(len(value)))

    def attribute_keys(self, value: Any, place: Place) -> frozenset[str]:
        LIST.check(value, place)
        return frozenset(self.once(_attribute_key, value, index, place) for index in range(len(value)))

    def resource_classes(self, value: Any, place: Place) -> frozenset[str]:
        LIST.check(value, place)
        return frozenset(self.once(_resource_class, value, index, place) for index in range(len(value)))

    def _by_class(self, read: Callable[[Any, Place], T], value: Any, place: Place) -> Mapping[str, T]:
        MAPPING.check(value, place)
        for name in value:
            if name not in names.STANDARD_CLASSES:
                _resource_class(name, place_of(value, name, place))
        return {name: self.once(read, value, name, place) for name in value}


def _label_key(value: Any, place: Place) -> str:
    TEXT.check(text := as_text(value), place)
    if "=" in text:
        raise place.error(f"A label is removed by its key alone: write {text.partition('=')[0][:80]!r}.")
    return at(place, labels.check_key, text)


def _label_value(value: Any, place: Place) -> str:
    TEXT.check(text := as_text(value), place)
    return at(place, labels.check_value, text)


def _attribute_key(value: Any, place: Place) -> str:
    TEXT.check(value, place)
    return at(place, attributes.check_key, value)


def _attribute_value(value: Any, place: Place) -> str:
    TEXT.check(text := as_text(value), place)
    return at(place, attributes.check_value, text)


def _trait(value: Any, place: Place) -> str:
    return read_name(value, place, "trait", names.STANDARD_TRAITS)


def _resource_class(value: Any, place: Place) -> str:
    return read_name(value, place, "resource class", names.STANDARD_CLASSES)


def read_name(name: Any, place: Place, kind: str, standard: Collection[str]) -> str:
    TEXT.check(name, place)
    if name not in standard and not (names.is_custom(name) and name != "CUSTOM_"):
        hint = did_you_mean(name[:80].upper(), standard) or " Names of your own start with CUSTOM_."
        raise place.error(f"Unknown {kind} {name[:80]!r}.{hint}")
    _NAME.check(name, place)
    return str(name)


def _inventory(value: Any, place: Place) -> Inventory:
    fields = inventory_fields(value, place)
    if "total" not in fields:
        raise place.error(
            "'total' is a required property. "
            "To change only these fields of an inventory that exists, list the provider under edits, not providers."
        )
    return Inventory(**fields)


def inventory_fields(value: Any, place: Place) -> InventoryFields:
    """Those that are given. A number alone is the total."""
    if not isinstance(value, dict):
        return {"total": _number("total", value, place)}
    _INVENTORY_KEYS.check(value, place)
    fields = {field: _number(field, value[field], place_of(value, field, place)) for field in value}
    if "total" in fields and fields.get("reserved", 0) > fields["total"]:
        cause = f"reserved ({fields['reserved']}) is more than total ({fields['total']})."
        raise place_of(value, "reserved", place).error(cause)
    return fields


def _number(field: str, value: Any, place: Place) -> Any:
    """Text is read as decimal, whatever zeros lead it."""
    is_whole = FIELD_SCHEMAS[field]["type"] == "integer"
    if isinstance(value, str):
        if whole := WHOLE_NUMBER.fullmatch(value):
            value = int(whole[1])
        elif not is_whole and _DECIMAL.fullmatch(value):
            value = float(value)
    _INVENTORY_FIELDS[field].check(value, place)
    return int(value) if is_whole else float(value)
