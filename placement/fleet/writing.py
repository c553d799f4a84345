"""From providers to a document, and from a document to text."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from placement.fleet.limits import DEFAULT_LIMITS
from placement.fleet.nested import Entry
from placement.fleet.patterns import escape_name
from placement.fleet.yaml_text import dump_yaml
from placement.model.errors import Invalid
from placement.model.inventory import Inventory
from placement.model.provider_edit import ProviderEdit
from placement.model.provider_spec import ProviderSpec

Document = dict[str, Any]

_RAW_CONTROLS = re.compile("[\x7f-\x9f]")
"""JSON may leave these unescaped, but terminals act on them."""


def inventory_form(inventory: Inventory) -> int | dict[str, float]:
    """The total alone when all else is the default; otherwise the total and the fields that differ."""
    defaults = Inventory._field_defaults
    stated = {field: value for field, value in inventory._asdict().items() if value != defaults.get(field)}
    return stated if len(stated) > 1 else inventory.total


def fields_form(spec: ProviderSpec) -> dict[str, Any]:
    """Returns the uuid and the contents that `spec` mentions, as a document writes them."""
    form: dict[str, Any] = {}
    if spec.uuid is not None:
        form["uuid"] = spec.uuid
    if spec.labels is not None:
        form["labels"] = dict(sorted(spec.labels.items()))
    if spec.aggregates is not None:
        form["aggregates"] = sorted(spec.aggregates)
    if spec.traits is not None:
        form["traits"] = sorted(spec.traits)
    if spec.inventories is not None:
        form["inventories"] = {name: inventory_form(held) for name, held in sorted(spec.inventories.items())}
    if spec.attributes is not None:
        form["attributes"] = dict(sorted(spec.attributes.items()))
    return form


def _provider_form(pattern: str, spec: ProviderSpec, is_nested: bool = False) -> dict[str, Any]:
    parent = {} if is_nested or spec.parent is None else {"parent": escape_name(spec.parent)}
    fields = fields_form(spec) if spec.state == "present" else {"state": spec.state}
    origin = {key: value for key in ("exported", "imported") if (value := getattr(spec, key))}
    return {"name": pattern, **parent, **fields, **origin}


def entry_form(entry: Entry[ProviderSpec]) -> dict[str, Any]:
    form = _provider_form(entry.pattern.text, entry.spec)
    if entry.children:
        form["children"] = [entry_form(child) for child in entry.children]
    return form


def _edit_form(pattern: str | None, edit: ProviderEdit) -> dict[str, Any]:
    form = {
        "name": pattern,
        "uuid": edit.uuid,
        "labels": dict(sorted(edit.labels.items())),
        "aggregates": sorted(edit.aggregates),
        "traits": sorted(edit.traits),
        "inventories": {name: dict(fields) for name, fields in sorted(edit.inventories.items())},
        "attributes": dict(sorted(edit.attributes.items())),
        "remove": {field: sorted(removed) for field, removed in edit.remove._asdict().items() if removed},
        "optional": edit.optional,
    }
    return {key: value for key, value in form.items() if value}


def edit_entry_form(entry: Entry[ProviderEdit]) -> dict[str, Any]:
    form = _edit_form(entry.spec.name, entry.spec)
    if entry.children:
        form["children"] = [edit_entry_form(child) for child in entry.children]
    return form


def document_of_edits(edits: Iterable[ProviderEdit]) -> Document:
    """Escapes their names. None may be listed under another."""
    return {"edits": [_edit_form(edit.name and escape_name(edit.name), edit) for edit in edits]}


def document_form(providers: list[dict[str, Any]], label_uuids: Mapping[str, str] | None) -> Document:
    return ({"label_uuids": dict(sorted(label_uuids.items()))} if label_uuids else {}) | {"providers": providers}


def document_of(specs: Iterable[ProviderSpec], label_uuids: Mapping[str, str] | None = None) -> Document:
    """Nests providers and escapes their names. Every parent must be among them; siblings keep their order.

    What lies deeper than one entry holds follows the roots, in entries that name their parent.
    """
    names, children = set(), defaultdict(list)
    for spec in specs:
        if spec.name in names:
            raise Invalid(f"Two providers are named {spec.name!r}.")
        names.add(spec.name)
        children[spec.parent].append(spec)
    top: list[dict[str, Any]] = []
    waiting = [(root, top, 1) for root in children[None]]
    for spec, siblings, depth in waiting:
        siblings.append(form := _provider_form(escape_name(spec.name), spec, is_nested=depth > 1))
        for child in children.get(spec.name, ()):
            has_room = depth < DEFAULT_LIMITS.max_depth
            waiting.append((child, form.setdefault("children", []), depth + 1) if has_room else (child, top, 1))
    return document_form(top, label_uuids)


def compact_yaml(document: Document) -> str:
    """For sending. Hosts repeat their traits and inventories, and aliases keep that within a server's body limit."""
    return dump_yaml(document, aliased=("labels", "aggregates", "traits", "inventories", "attributes", "remove"))


def write_document(document: Document, text_format: str) -> str:
    """`text_format` is "yaml" or "json"."""
    if text_format == "yaml":
        return dump_yaml(document)
    text = json.dumps(document, indent=2, ensure_ascii=False)
    return _RAW_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"
