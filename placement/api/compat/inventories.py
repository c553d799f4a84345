"""A provider's inventories."""

from collections.abc import Mapping
from typing import Any

import webob

from placement.api.compat.providers import PROVIDER
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.errors import Invalid, InventoryInUse, NotFound, StaleGeneration
from placement.model.inventory import FIELD_SCHEMAS, Inventory
from placement.model.names import NAME_PATTERN
from placement.query.versions import Since
from placement.services import inventories

routes = Routes()
GENERATION = "resource_provider_generation"
_ALL, _ONE = f"{PROVIDER}/inventories", f"{PROVIDER}/inventories/{{resource_class}}"
_RULE = "resource_providers:inventories"


def _inventory_schema(**required: schema.Schema) -> schema.Schema:
    return schema.record({**required, "total": FIELD_SCHEMAS["total"]}, {**FIELD_SCHEMAS, GENERATION: schema.INTEGER})


ALL_SCHEMA = schema.record({GENERATION: schema.INTEGER, "inventories": schema.keyed(NAME_PATTERN, _inventory_schema())})


@routes.add("GET", _ALL, f"{_RULE}:list", answers={200: answers.INVENTORIES})
def list_inventories(call: Call, uuid: str) -> webob.Response:
    """List a provider's inventories."""
    return _show_all(call, call.database.read(inventories.show, uuid))


@routes.add("PUT", _ALL, f"{_RULE}:update", body=always(ALL_SCHEMA), produces=None, answers={200: answers.INVENTORIES})
def replace_inventories(call: Call, uuid: str) -> webob.Response:
    """Replace all of a provider's inventories."""
    wanted = parse_inventories(call, uuid, call.body["inventories"])
    return _show_all(call, call.database.write(inventories.replace_all, uuid, call.body[GENERATION], wanted))


@routes.add(
    "POST",
    _ALL,
    f"{_RULE}:create",
    body=always(_inventory_schema(resource_class=schema.NAME)),
    produces=None,
    answers={201: answers.INVENTORY},
)
def add_inventory(call: Call, uuid: str) -> webob.Response:
    """Add an inventory of one class."""
    name = call.body["resource_class"]
    holdings = call.database.write(inventories.add, uuid, name, _parse(call, uuid, name, call.body, "create"))
    return call.located(_show_one(call, holdings, name, 201), _ONE.format(uuid=uuid, resource_class=name))


@routes.add("DELETE", _ALL, f"{_RULE}:delete", since=Since.DELETE_ALL_INVENTORIES, produces=None, answers={204: None})
def delete_inventories(call: Call, uuid: str) -> webob.Response:
    """Remove all of a provider's inventories."""
    call.database.write(inventories.replace_all, uuid, None, {})
    return call.empty()


@routes.add("GET", _ONE, f"{_RULE}:show", answers={200: answers.INVENTORY})
def show_inventory(call: Call, uuid: str, resource_class: str) -> webob.Response:
    """Show the inventory of one class."""
    return _show_one(call, call.database.read(inventories.show, uuid), resource_class)


@routes.add(
    "PUT",
    _ONE,
    f"{_RULE}:update",
    body=always(_inventory_schema(**{GENERATION: schema.INTEGER})),
    produces=None,
    answers={200: answers.INVENTORY},
)
def update_inventory(call: Call, uuid: str, resource_class: str) -> webob.Response:
    """Replace the inventory of one class."""
    inventory = _parse(call, uuid, resource_class, call.body, "update")
    holdings = call.database.write(inventories.update, uuid, call.body[GENERATION], resource_class, inventory)
    return _show_one(call, holdings, resource_class)


@routes.add("DELETE", _ONE, f"{_RULE}:delete", produces=None, answers={204: None})
def delete_inventory(call: Call, uuid: str, resource_class: str) -> webob.Response:
    """Remove the inventory of one class."""
    try:
        call.database.write(inventories.remove, uuid, resource_class)
    except InventoryInUse as error:
        # On this one route OpenStack Placement gives the code of a generation conflict, and codes are interface.
        raise InventoryInUse(error.detail, StaleGeneration.code) from None
    return call.empty()


def parse_inventories(call: Call, uuid: str, given: Mapping[str, Any]) -> dict[str, Inventory]:
    return {name: _parse(call, uuid, name, fields, "update") for name, fields in given.items()}


def _parse(call: Call, uuid: str, name: str, fields: Mapping[str, Any], verb: str) -> Inventory:
    inventory = Inventory(**{field: fields[field] for field in Inventory._fields if field in fields})
    may_be_empty = call.version >= Since.FULLY_RESERVED
    if inventory.reserved > inventory.total or not (inventory.capacity or may_be_empty):
        cause = f"reserved is greater than {'' if may_be_empty else 'or equal to '}total"
        if inventory.reserved < inventory.total:
            cause = "allocation_ratio leaves no capacity, which needs microversion 1.26"
        raise Invalid(f"For {name}, {cause}. (Unable to {verb} inventory for resource provider {uuid})")
    return inventory._replace(allocation_ratio=float(inventory.allocation_ratio))


def _show_all(call: Call, holdings: inventories.Holdings) -> webob.Response:
    provider, held = holdings
    shown = {name: stored.inventory._asdict() for name, stored in held.items()}
    modified = [stored.modified for stored in held.values()] or None
    return call.json({GENERATION: provider.generation, "inventories": shown}, modified=modified)


def _show_one(call: Call, holdings: inventories.Holdings, name: str, status: int = 200) -> webob.Response:
    provider, held = holdings
    if name not in held:
        raise NotFound(f"No inventory of class {name} for {provider.uuid}")
    return call.json(held[name].inventory._asdict() | {GENERATION: provider.generation}, status, [held[name].modified])
