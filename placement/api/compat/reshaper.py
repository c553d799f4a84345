"""Reshaping: inventories and the allocations on them, changed together."""

import webob

from placement.api.compat.allocations import batch_schema, parse_claims
from placement.api.compat.inventories import ALL_SCHEMA, GENERATION, parse_inventories
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.api.http.validation import by_uuid
from placement.model import schema
from placement.model.names import UUID_PATTERN
from placement.query.versions import Since
from placement.services import reshaper

routes = Routes(since=Since.RESHAPER)


def _reshape_schema(version: int) -> schema.Schema:
    inventories = schema.keyed(UUID_PATTERN, ALL_SCHEMA, at_least=1)
    return schema.record({"inventories": inventories, "allocations": batch_schema(version, at_least=0)})


@routes.add("POST", "/reshaper", "reshaper:reshape", body=_reshape_schema, produces=None, answers={204: None})
def reshape(call: Call) -> webob.Response:
    """Replace providers' inventories and move the allocations on them, all or none."""
    shapes = {
        uuid: reshaper.NewInventories(given[GENERATION], parse_inventories(call, uuid, given["inventories"]))
        for uuid, given in by_uuid(call.body["inventories"]).items()
    }
    call.database.write(reshaper.reshape, shapes, parse_claims(call, call.body["allocations"]))
    return call.empty()
