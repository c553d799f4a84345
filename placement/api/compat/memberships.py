"""A provider's aggregates and traits."""

import webob

from placement.api.compat.inventories import GENERATION
from placement.api.compat.providers import PROVIDER
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.api.http.validation import by_uuid
from placement.model import schema
from placement.query.versions import Since
from placement.services import memberships

routes = Routes(since=Since.TRAITS)
_AGGREGATES, _TRAITS = f"{PROVIDER}/aggregates", f"{PROVIDER}/traits"
_TRAITS_SCHEMA = schema.record({GENERATION: schema.INTEGER, "traits": schema.array(schema.EXTERNAL_ID)})


def _aggregates_schema(version: int) -> schema.Schema:
    uuids = schema.array(schema.UUID, uniqueItems=True)
    if version < Since.AGGREGATES_GENERATION:
        return uuids
    return schema.record({GENERATION: schema.INTEGER, "aggregates": uuids})


@routes.add(
    "GET",
    _AGGREGATES,
    "resource_providers:aggregates:list",
    since=Since.AGGREGATES,
    answers={200: answers.PROVIDER_AGGREGATES},
)
def list_provider_aggregates(call: Call, uuid: str) -> webob.Response:
    """List the aggregates that a provider is in."""
    return _show_aggregates(call, call.database.read(memberships.aggregates_of, uuid))


@routes.add(
    "PUT",
    _AGGREGATES,
    "resource_providers:aggregates:update",
    since=Since.AGGREGATES,
    body=_aggregates_schema,
    produces=None,
    answers={200: answers.PROVIDER_AGGREGATES},
)
def set_provider_aggregates(call: Call, uuid: str) -> webob.Response:
    """Replace the aggregates that a provider is in."""
    body = call.body if call.version >= Since.AGGREGATES_GENERATION else {"aggregates": call.body}
    aggregates = by_uuid(dict.fromkeys(body["aggregates"]))
    return _show_aggregates(
        call, call.database.write(memberships.set_aggregates, uuid, body.get(GENERATION), aggregates)
    )


@routes.add("GET", _TRAITS, "resource_providers:traits:list", answers={200: answers.PROVIDER_TRAITS})
def list_provider_traits(call: Call, uuid: str) -> webob.Response:
    """List a provider's traits."""
    return _show_traits(call, call.database.read(memberships.traits_of, uuid))


@routes.add(
    "PUT",
    _TRAITS,
    "resource_providers:traits:update",
    body=always(_TRAITS_SCHEMA),
    produces=None,
    answers={200: answers.PROVIDER_TRAITS},
)
def set_provider_traits(call: Call, uuid: str) -> webob.Response:
    """Replace a provider's traits."""
    body = call.body
    return _show_traits(call, call.database.write(memberships.set_traits, uuid, body[GENERATION], body["traits"]))


@routes.add("DELETE", _TRAITS, "resource_providers:traits:delete", produces=None, answers={204: None})
def delete_provider_traits(call: Call, uuid: str) -> webob.Response:
    """Remove all of a provider's traits."""
    call.database.write(memberships.set_traits, uuid, None, ())
    return call.empty()


def _show_aggregates(call: Call, listing: memberships.Listing) -> webob.Response:
    provider, aggregates = listing
    generation = {GENERATION: provider.generation} if call.version >= Since.AGGREGATES_GENERATION else {}
    return call.json({"aggregates": aggregates, **generation})


def _show_traits(call: Call, listing: memberships.Listing) -> webob.Response:
    provider, traits = listing
    return call.json({"traits": traits, GENERATION: provider.generation}, modified=[provider.modified])
