"""Provider trees, whole or summed up."""

import functools
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import webob

from placement.api.extensions.shared import MAX_PAGE, labels_in, page_size, uuid_in
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import attributes, schema
from placement.model.errors import NotFound
from placement.model.inventory import FIELD_SCHEMAS
from placement.model.labels import KEY_PATTERN
from placement.model.names import DISABLED_TRAIT, NAME_PATTERN
from placement.model.tree import Provider, Tree
from placement.services import trees
from placement.services.free_room import room_by_class

routes = Routes(extension=True)

MAX_LIGHT_PAGE = 10_000

_LABELS = schema.keyed(KEY_PATTERN, schema.TEXT)
_USE = {"capacity": schema.INTEGER, "used": schema.INTEGER}
ROOM_BY_CLASS = schema.keyed(NAME_PATTERN, schema.record(_USE | {"free": schema.INTEGER}, title="FreeRoom"))
_HEADING = {
    "root_provider_uuid": schema.UUID,
    "name": schema.TEXT,
    "cordon": schema.nullable(schema.TEXT),
    "disabled": schema.BOOLEAN,
    "is_pool": schema.BOOLEAN,
    "resources": ROOM_BY_CLASS,
}
_PROVIDERS = schema.array(
    schema.record(
        {
            "uuid": schema.UUID,
            "name": schema.TEXT,
            "generation": schema.INTEGER,
            "parent_provider_uuid": schema.nullable(schema.UUID),
            "root_provider_uuid": schema.UUID,
            "inventories": schema.keyed(NAME_PATTERN, schema.record(FIELD_SCHEMAS | _USE, title="Inventory")),
            "usages": schema.keyed(NAME_PATTERN, schema.INTEGER),
            "traits": schema.array(schema.NAME),
            "aggregates": schema.array(schema.UUID),
            "labels": _LABELS,
            "cordon": schema.nullable(schema.TEXT),
            "attributes": attributes.SCHEMA,
        },
        title="TreeProvider",
    )
)
_TREE = schema.record(_HEADING | {"providers": _PROVIDERS, "shared_pools": _PROVIDERS}, title="Tree")
_LIGHT_TREE = schema.record(_HEADING | {"labels": _LABELS}, title="LightTree")
_PAGE = schema.record(
    {
        "provider_trees": schema.array({"anyOf": [_TREE, _LIGHT_TREE]}),
        "next_marker": schema.nullable(schema.UUID),
        "next": schema.nullable(schema.TEXT),
    }
)
_FILTERS = {
    "name": schema.PROVIDER_NAME,
    "label": schema.TEXT,
    "root_label": schema.TEXT,
    "limit": schema.LIMIT,
    "marker": schema.UUID,
    "detail": schema.TEXT,
    "shared_pools": schema.TEXT,
}


@routes.add(
    "GET", "/provider_trees", "provider_trees:list", query=always(schema.record({}, _FILTERS)), answers={200: _PAGE}
)
def list_trees(call: Call) -> webob.Response:
    """List provider trees, a page at a time."""
    given = call.parameters
    detail = given.flag("detail") is not False
    selection = trees.Selection(
        page_size(given, most=MAX_PAGE if detail else MAX_LIGHT_PAGE),
        uuid_in(given, "marker"),
        given.one("name"),
        labels_in(given, "label"),
        labels_in(given, "root_label"),
        given.flag("shared_pools") is not False,
    )
    page = call.database.read(trees.list_trees, selection, detail)
    last = page.trees[-1].root.uuid if page.more and page.trees else None
    following = last and call.link(f"/provider_trees?{urlencode({**given, 'marker': [last]}, doseq=True)}")
    return call.json({"provider_trees": _views(page), "next_marker": last, "next": following})


@routes.add(
    "GET", "/provider_trees/{uuid}", "provider_trees:show", query=always(schema.record({})), answers={200: _TREE}
)
def show_tree(call: Call, uuid: str) -> webob.Response:
    """Show the whole tree that a provider stands in."""
    if views := _views(call.database.read(trees.show, uuid)):
        return call.json(views[0])
    raise NotFound(f"The tree of the provider {uuid} is not known yet. Run placement-manage db sync.")


_LabelsOf = Callable[[frozenset[str]], dict[str, str]]


def _views(page: trees.TreePage) -> list[dict[str, Any]]:
    @functools.cache
    def labels_of(aggregates: frozenset[str]) -> dict[str, str]:
        return dict(sorted(page.labels[uuid] for uuid in aggregates if uuid in page.labels))

    if page.details is None:
        return [_heading(tree) | {"labels": labels_of(tree.root.aggregates)} for tree in page.trees]
    return [_whole(tree, page.details, labels_of) for tree in page.trees]


def _heading(tree: Tree) -> dict[str, Any]:
    root = tree.root
    return {
        "root_provider_uuid": root.uuid,
        "name": root.name,
        "cordon": tree.cordon,
        "disabled": DISABLED_TRAIT in root.traits,
        "is_pool": root.is_pool,
        "resources": room_by_class(tree),
    }


def _whole(tree: Tree, details: trees.Details, labels_of: _LabelsOf) -> dict[str, Any]:
    def view(provider: Provider) -> dict[str, Any]:
        record, held = details.records[provider.id], details.inventories.get(provider.id, ())
        return {
            "uuid": record.uuid,
            "name": record.name,
            "generation": record.generation,
            "parent_provider_uuid": record.parent_uuid,
            "root_provider_uuid": record.root_uuid,
            "inventories": {
                one.resource_class: {
                    **one.inventory._asdict(),
                    "capacity": one.inventory.capacity,
                    "used": one.stock.used,
                }
                for one in held
            },
            "usages": {one.resource_class: one.used for one in held},
            "traits": sorted(provider.traits),
            "aggregates": sorted(provider.aggregates),
            "labels": labels_of(provider.aggregates),
            "cordon": details.cordons.get(provider.id),
            "attributes": details.attributes.get(provider.uuid, {}),
        }

    return {
        **_heading(tree),
        "providers": list(map(view, tree.providers)),
        "shared_pools": list(map(view, details.pools[tree.root_id])),
    }
