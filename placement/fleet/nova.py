"""Reads Nova's provider.yaml files as edits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from placement.fleet import schema as fleet_schema
from placement.fleet.checking import LIST, MAPPING, TEXT, SchemaPart, keys_of
from placement.fleet.fields import as_text, at, inventory_fields, read_name, read_uuid
from placement.fleet.limits import DEFAULT_LIMITS
from placement.fleet.reading import parse_file
from placement.fleet.yaml_text import place_of
from placement.model import names, schema
from placement.model.errors import Invalid
from placement.model.inventory import Inventory
from placement.model.phrases import did_you_mean
from placement.model.provider_edit import InventoryFields, ProviderEdit
from placement.model.provider_spec import Place

COMPUTE_NODE = "$COMPUTE_NODE"

_VERSION = re.compile(r"1\.(0|[1-9][0-9]*)")
_OCTAL = re.compile(r"[-+]?0[0-7_]+")
_PROVIDER_NAME = SchemaPart(schema.PROVIDER_NAME)
_IDENTIFICATION = SchemaPart(keys_of(schema.record({}, {"uuid": {}, "name": {}})))
_INVENTORY_KEYS = SchemaPart(keys_of(fleet_schema.INVENTORY))


class NovaImport(NamedTuple):
    edits: Sequence[ProviderEdit]
    warnings: Sequence[str]


def read_nova(files: Iterable[tuple[str, bytes]], compute_nodes: Sequence[str] = ()) -> NovaImport:
    """`files` are (name, content) pairs, and `compute_nodes` the names or UUIDs that $COMPUTE_NODE stands for."""
    reader = _Reader()
    edits: dict[tuple[str | None, str | None], ProviderEdit] = {}
    for source, data in files:
        for document in parse_file(source, data, DEFAULT_LIMITS):
            for edit in reader.document(document, Place(source)):
                if (first := edits.setdefault((edit.name, edit.uuid), edit)) is not edit:
                    raise edit.place.error(f"{edit.name or edit.uuid!r} is already identified at {first.place}.")
    if default := edits.pop((None, COMPUTE_NODE), None):
        if not compute_nodes:
            raise default.place.error(f"Say which nodes {COMPUTE_NODE} stands for, with --compute-node NAME.")
        for name, uuid in map(_identity, compute_nodes):
            edits.setdefault((name, uuid), default._replace(name=name, uuid=uuid, optional=False))
    elif compute_nodes:
        reader.warnings.append(f"--compute-node is not used, as no entry adds anything to {COMPUTE_NODE}.")
    return NovaImport(list(edits.values()), reader.warnings)


def _identity(node: str) -> tuple[str | None, str | None]:
    if not node:
        raise Invalid("--compute-node takes a name or a UUID, not empty text.")
    uuid = names.canonical_uuid(node)
    return None if uuid else names.check_text(node), uuid


class _Reader:
    def __init__(self) -> None:
        self.warnings: list[str] = []

    def document(self, document: Any, place: Place) -> Iterator[ProviderEdit]:
        """The entries that add something. Nova ignores the others, even beside $COMPUTE_NODE."""
        self._check_keys(document, place, ("meta", "providers"), required="meta")
        self._check_version(document["meta"], place_of(document, "meta", place))
        for item, own_place in _items(document, "providers", place):
            edit = self._edit(item, own_place)
            if edit.traits or edit.inventories:
                yield edit
            else:
                self.warnings.append(f"{own_place}: The entry adds no inventory or trait, and is ignored.")

    def _check_keys(self, value: Any, place: Place, known: Sequence[str], required: str | None = None) -> None:
        """Nova passes over keys that it does not know, for the sake of later versions."""
        MAPPING.check(value, place)
        if required and required not in value:
            raise place.error(f"Nova's provider.yaml needs the key {required} here.")
        for key in value:
            if key not in known:
                hint = did_you_mean(key[:80], known)
                self.warnings.append(f"{place_of(value, key, place)}: The key is unknown, and is ignored.{hint}")

    def _check_version(self, meta: Any, outer: Place) -> None:
        self._check_keys(meta, outer, ("schema_version",), required="schema_version")
        version, place = meta["schema_version"], place_of(meta, "schema_version", outer)
        TEXT.check(version, place)
        if not _VERSION.fullmatch(version):
            raise place.error(f"Expected '1.0' or a later 1.x, found {version[:80]!r}.")
        if version != "1.0":
            self.warnings.append(f"{place}: Version {version[:80]} is read as 1.0.")

    def _edit(self, item: Any, place: Place) -> ProviderEdit:
        self._check_keys(item, place, ("identification", "inventories", "traits"), required="identification")
        name, uuid = _identification(item["identification"], place_of(item, "identification", place))
        traits = frozenset(_custom(*found) for found in self._additional(item, "traits", place))
        inventories: dict[str, InventoryFields] = {}
        for by_class, outer in self._additional(item, "inventories", place):
            MAPPING.check(by_class, outer)
            for resource_class in by_class:
                own_place = place_of(by_class, resource_class, outer)
                if _custom(resource_class, own_place) in inventories:
                    raise own_place.error(f"{resource_class} is given twice for this provider.")
                inventories[resource_class] = _inventory(by_class[resource_class], own_place)
        # Nova only warns of, and passes over, the entries of providers that it does not find.
        return ProviderEdit(name, uuid=uuid, traits=traits, inventories=inventories, optional=True, place=place)

    def _additional(self, item: Any, key: str, outer: Place) -> list[tuple[Any, Place]]:
        if key not in item:
            return []
        self._check_keys(item[key], place := place_of(item, key, outer), ("additional",))
        return _items(item[key], "additional", place)


def _inventory(value: Any, place: Place) -> InventoryFields:
    """Has every field, since in Nova one that is left out takes its default and not its stored value."""
    _INVENTORY_KEYS.check(value, place)
    for field, number in value.items():
        if isinstance(number, str) and _OCTAL.fullmatch(number):
            cause = f"Nova reads {number[:80]} as octal. Write it without the leading zero."
            raise place_of(value, field, place).error(cause)
    return Inventory(**inventory_fields(value, place))._asdict()


def _items(owner: Any, key: str, outer: Place) -> list[tuple[Any, Place]]:
    if key not in owner:
        return []
    LIST.check(items := owner[key], place := place_of(owner, key, outer))
    return [(item, place_of(items, index, place)) for index, item in enumerate(items)]


def _identification(value: Any, place: Place) -> tuple[str | None, str | None]:
    _IDENTIFICATION.check(value, place)
    if len(value) != 1:
        raise place.error("Give either uuid or name.")
    if "uuid" in value:
        uuid = value["uuid"]
        return None, uuid if uuid == COMPUTE_NODE else read_uuid(uuid, place_of(value, "uuid", place))
    name, place = as_text(value["name"]), place_of(value, "name", place)
    _PROVIDER_NAME.check(name, place)
    if name == COMPUTE_NODE:
        return None, COMPUTE_NODE
    return at(place, names.check_text, name), None


def _custom(name: Any, place: Place) -> str:
    TEXT.check(name, place)
    if not names.is_custom(name):
        raise place.error(f"Nova's provider.yaml takes only names that start with CUSTOM_, not {name[:80]!r}.")
    return read_name(name, place, "name", ())
