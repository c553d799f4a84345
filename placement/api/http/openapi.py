"""Describes a route table as OpenAPI 3.1, at the latest microversion."""

import inspect
import re
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from typing import Any

import webob

from placement import __version__
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Route, Routes
from placement.model import schema
from placement.query import versions

_LATEST = f"{versions.SERVICE} {versions.ALL[-1]}"
_SUFFIXED = re.compile(r"\^(\w+)\((.+)\)\?\$")
"""A pattern for parameters' names: a stem, and a suffix that may be left out."""

_EXAMPLES = {"resources": "VCPU:2,MEMORY_MB:1024", "resource_class": "VCPU"}

_ERROR_CODES = {
    "any status": "undefined_code",
    "400": "query.bad_value query.duplicate_key query.missing_value resource_provider.not_found node_group.invalid",
    "400 or 413": "limit_exceeded",
    "409": (
        "concurrent_update duplicate_name inventory.inuse resource_provider.inuse "
        "resource_provider.cannot_delete_parent label.conflict fleet.uuid_changed fleet.stale_export "
        "fleet.reported_by_agent fleet.no_such_provider fleet.no_such_inventory fleet.attributes_too_large "
        "fleet.reserved_above_total no_room node_group.no_room claim.conflict claim.not_resizable constraint_broken "
        "over_quota not_reserved"
    ),
    "410": "events.cursor_expired",
    "422": "query.too_complex",
    "503": "busy unavailable",
}
_ERROR_DESCRIPTION = "A refusal or a failure. `detail` names the cause. `code` is for programs, and is one of these:\n"
_ERROR_DESCRIPTION += "".join(
    f"\n- With {status}: " + ", ".join(f"`placement.{code}`" for code in codes.split())
    for status, codes in _ERROR_CODES.items()
)

_COMPONENTS = {
    "securitySchemes": {"token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}},
    "parameters": {
        "microversion": {
            "name": "OpenStack-API-Version",
            "in": "header",
            "description": "Always send it. This document holds for this version; without it the server speaks 1.0.",
            "schema": {"type": "string", "enum": [_LATEST], "default": _LATEST},
        }
    },
    "responses": {
        "error": {
            "description": _ERROR_DESCRIPTION,
            "content": {JSON: {"schema": answers.ERRORS}},
        }
    },
}


def routes_describing(table: Sequence[Route]) -> Routes:
    """The route that serves the description of `table`, as it is by the time of the request."""
    routes = Routes(extension=True)

    @routes.add("GET", "/openapi.json", None, answers={200: {"type": "object"}})
    def show_openapi(call: Call) -> webob.Response:
        """Describe this API as OpenAPI 3.1."""
        return call.json(document(table, call.link("") or "/"))

    return routes


def document(table: Sequence[Route], server_url: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for route in sorted(table, key=lambda route: route.path):
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    info = {
        "title": "placement-engine",
        "version": __version__,
        "description": f"OpenStack Placement's API at microversion {versions.ALL[-1]}, and this service's own routes.",
        "license": {"name": "Apache 2.0", "identifier": "Apache-2.0"},
    }
    schemas: dict[str, Any] = {}
    return {
        "openapi": "3.1.0",
        "info": info,
        "servers": [{"url": server_url}],
        "paths": _hoisted(paths, schemas),
        "components": _COMPONENTS | {"schemas": schemas},
    }


def _hoisted(part: Any, schemas: dict[str, Any]) -> Any:
    """Moves schemas' `$defs` to `schemas`, since a `$ref` here is relative to the whole document."""
    if isinstance(part, list):
        return [_hoisted(item, schemas) for item in part]
    if not isinstance(part, dict):
        return part
    copy = {key: _hoisted(value, schemas) for key, value in part.items() if key != "$schema"}
    schemas.update(copy.pop("$defs", {}))
    if "$ref" in copy:
        copy["$ref"] = copy["$ref"].replace("#/$defs/", "#/components/schemas/")
    return copy


def _operation(route: Route) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "summary": route.summary,
        "description": " ".join(_notes(route)),
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "security": [{"token": []}] if route.rule else [],
        "parameters": list(_parameters(route)),
    }
    if body := route.body and route.body(versions.LATEST):
        content = {media_type: {"schema": body} for media_type in route.reads_body or [JSON]}
        operation["requestBody"] = {"required": True, "content": content}
    responses = {str(status): _response(route, status) for status in route.answers}
    return operation | {"responses": responses | {"default": {"$ref": "#/components/responses/error"}}}


def _notes(route: Route) -> Iterator[str]:
    yield from (inspect.getdoc(route.handler) or "").split("\n\n")[1:]
    yield "The same at every microversion." if route.extension else f"Since microversion 1.{route.since}."
    yield f"Policy rule: `placement:{route.rule}`." if route.rule else "Needs no token."


def _response(route: Route, status: int) -> dict[str, Any]:
    body = route.answers[status]
    content = {} if body is None else {"content": {route.produces or JSON: {"schema": body}}}
    return {"description": HTTPStatus(status).phrase, **content}


def _parameters(route: Route) -> Iterator[dict[str, Any]]:
    if not route.extension:
        yield {"$ref": "#/components/parameters/microversion"}
    for name in re.findall(r"{(\w+)}", route.path):
        # A consumer must be a UUID to claim; any other text is read as a consumer that holds nothing.
        rules = schema.UUID if name == "uuid" or (name == "consumer_uuid" and route.body) else schema.TEXT
        yield _parameter(name, "path", True, rules)
    query = (route.query and route.query(versions.LATEST)) or {}
    named, suffixed = dict(query.get("properties", {})), {}
    for pattern, rules in query.get("patternProperties", {}).items():
        if found := _SUFFIXED.fullmatch(pattern):
            named[found[1]], pattern = rules, f"^{found[1]}{found[2]}$"
        suffixed[pattern] = rules
    for name, rules in named.items():
        yield _parameter(name, "query", name in query.get("required", ()), rules)
    if suffixed:
        yield {
            "name": "suffixed",
            "in": "query",
            "description": "Each property is a parameter of its own, such as `resources_GPU=PGPU:1`.",
            "style": "form",
            "explode": True,
            "schema": {"type": "object", "patternProperties": suffixed, "additionalProperties": False},
        }


def _parameter(name: str, place: str, required: bool, rules: schema.Schema) -> dict[str, Any]:
    example = {"example": _EXAMPLES[name]} if name in _EXAMPLES else {}
    return {"name": name, "in": place, "required": required, "schema": rules, **example}
