"""Finds a host by its exact name, so that a project's member can ask for room on the machine that it works on."""

import webob

from placement.api.extensions.shared import SOUGHT
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.services import search

routes = Routes(extension=True)

_HOST = schema.record({"uuid": schema.UUID, "name": schema.TEXT}, title="NamedHost")


@routes.add(
    "GET",
    "/hosts",
    "hosts:find",
    query=always(schema.record({"name": SOUGHT})),
    answers={200: schema.record({"hosts": schema.array(_HOST)})},
)
def find_host(call: Call) -> webob.Response:
    """Find the root provider that has exactly this name. It cannot list the other hosts."""
    found = call.database.read(search.roots_named, call.parameters.one("name") or "")
    return call.json({"hosts": [{"uuid": one.uuid, "name": one.name} for one in found]})
