"""Resource providers."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import webob

from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.api.http.validation import uuid_of
from placement.model import schema
from placement.model.query import UNSUFFIXED
from placement.model.records import ProviderRecord
from placement.query.syntax import parse_group
from placement.query.versions import Since
from placement.services import candidates, providers

routes = Routes()
PROVIDER = "/resource_providers/{uuid}"

_PLAIN = re.compile("[0-9a-f-]+")
_FILTERS = {
    "name": (Since.START, schema.TEXT),
    "uuid": (Since.START, schema.UUID),
    "member_of": (Since.PROVIDERS_MEMBER_OF, schema.TEXT),
    "resources": (Since.PROVIDERS_RESOURCES, schema.TEXT),
    "in_tree": (Since.PROVIDER_TREES, schema.UUID),
    "required": (Since.PROVIDERS_REQUIRED, schema.TEXT),
}
_LINKS = {
    "inventories": Since.START,
    "usages": Since.START,
    "aggregates": Since.AGGREGATES,
    "traits": Since.TRAITS,
    "allocations": Since.ALLOCATIONS_LINK,
}


def _list_schema(version: int) -> schema.Schema:
    return schema.record({}, {name: rules for name, (since, rules) in _FILTERS.items() if version >= since})


def _update_schema(version: int, **more: schema.Schema) -> schema.Schema:
    parent = {"parent_provider_uuid": schema.nullable(schema.UUID)} if version >= Since.PROVIDER_TREES else {}
    return schema.record({"name": schema.PROVIDER_NAME}, parent | more)


def _create_schema(version: int) -> schema.Schema:
    return _update_schema(version, uuid=schema.UUID)


@routes.add(
    "GET", "/resource_providers", "resource_providers:list", query=_list_schema, answers={200: answers.PROVIDERS}
)
def list_providers(call: Call) -> webob.Response:
    """List providers, or those that could serve a request by themselves."""
    parameters = call.parameters
    group, uuid = parse_group(parameters, UNSUFFIXED, call.version), parameters.one("uuid")
    found = call.database.read(candidates.list_providers, group, parameters.one("name"), uuid and uuid_of(uuid))
    return call.json({"resource_providers": list(map(_viewer(call), found))}, modified=[one.modified for one in found])


@routes.add(
    "POST",
    "/resource_providers",
    "resource_providers:create",
    body=_create_schema,
    produces=None,
    answers={200: answers.PROVIDER},
)
def create_provider(call: Call) -> webob.Response:
    """Create a provider."""
    uuid = uuid_of(call.body["uuid"]) if "uuid" in call.body else str(uuid4())
    max_depth = call.settings.limits.max_tree_depth
    provider = call.database.write(providers.create, uuid, call.body["name"], _parent(call), max_depth)
    response = _show(call, provider) if call.version >= Since.CREATED_PROVIDER_BODY else call.empty(201)
    return call.located(response, PROVIDER.format(uuid=uuid))


@routes.add("GET", PROVIDER, "resource_providers:show", answers={200: answers.PROVIDER})
def show_provider(call: Call, uuid: str) -> webob.Response:
    """Show a provider."""
    return _show(call, call.database.read(providers.get, uuid))


@routes.add(
    "PUT", PROVIDER, "resource_providers:update", body=_update_schema, produces=None, answers={200: answers.PROVIDER}
)
def update_provider(call: Call, uuid: str) -> webob.Response:
    """Rename a provider, or move it with its descendants."""
    parent = _parent(call) if "parent_provider_uuid" in call.body else providers.Parent.UNCHANGED
    may_move, max_depth = call.version >= Since.REPARENTING, call.settings.limits.max_tree_depth
    return _show(call, call.database.write(providers.update, uuid, call.body["name"], parent, may_move, max_depth))


@routes.add("DELETE", PROVIDER, "resource_providers:delete", produces=None, answers={204: None})
def delete_provider(call: Call, uuid: str) -> webob.Response:
    """Delete a provider that has no children and no allocations."""
    call.database.write(providers.delete, uuid)
    return call.empty()


def _parent(call: Call) -> str | None:
    parent = call.body.get("parent_provider_uuid")
    return None if parent is None else uuid_of(parent)


def _show(call: Call, provider: ProviderRecord) -> webob.Response:
    return call.json(_viewer(call)(provider), modified=[provider.modified])


def _viewer(call: Call) -> Callable[[ProviderRecord], dict[str, Any]]:
    collection = call.link("/resource_providers/")
    relations = {"self": ""} | {name: f"/{name}" for name, since in _LINKS.items() if call.version >= since}

    def view(provider: ProviderRecord) -> dict[str, Any]:
        # An adopted UUID may be any text, and quoting every one would slow a long listing.
        own = collection + (provider.uuid if _PLAIN.fullmatch(provider.uuid) else quote(provider.uuid, ""))
        links = [{"rel": name, "href": own + path} for name, path in relations.items()]
        shown = {"uuid": provider.uuid, "name": provider.name, "generation": provider.generation, "links": links}
        if call.version >= Since.PROVIDER_TREES:
            shown |= {"parent_provider_uuid": provider.parent_uuid, "root_provider_uuid": provider.root_uuid}
        return shown

    return view
