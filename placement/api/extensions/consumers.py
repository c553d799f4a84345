"""Consumers, whichever route made them."""

from typing import Any

import webob

from placement.api.extensions.shared import TIME, allocations_view, labels_in, listed_project, page_size, uuid_in
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.names import CONSUMER_TYPE_FILTER_PATTERN, NAME_PATTERN, UUID_PATTERN
from placement.model.times import format_time
from placement.services import consumers

routes = Routes(extension=True)

_RULE = "consumers:list"
_FILTERS = {
    "uuid": schema.UUID,
    "in_tree": schema.UUID,
    "label": schema.TEXT,
    "project_id": schema.EXTERNAL_ID,
    "consumer_type": {**schema.NAME, "pattern": CONSUMER_TYPE_FILTER_PATTERN},
    "older_than": {**schema.WHOLE_NUMBER, "maxLength": 10},
    "limit": schema.LIMIT,
    "marker": schema.UUID,
}
_CLAIM_FILTERS = {name: _FILTERS[name] for name in ("project_id", "limit", "marker")}
_CONSUMER = schema.record(
    {
        "uuid": schema.UUID,
        "generation": schema.INTEGER,
        "project_id": schema.TEXT,
        "user_id": schema.TEXT,
        "consumer_type": schema.nullable(schema.TEXT),
        "created_at": schema.nullable(TIME),
        "expires_at": schema.nullable(TIME),
        "node_group_uuid": schema.nullable(schema.UUID),
        "resources": schema.keyed(NAME_PATTERN, schema.INTEGER),
        "hosts": schema.array(schema.UUID),
        "allocations": answers.ALLOCATION_REQUEST["properties"]["allocations"],
        "provider_names": schema.keyed(UUID_PATTERN, schema.TEXT),
    },
    title="Consumer",
)
_PAGE = schema.record(
    {"consumers": schema.array(_CONSUMER), "next_marker": schema.nullable(schema.UUID)}, title="ConsumerPage"
)


@routes.add("GET", "/consumers", _RULE, query=always(schema.record({}, _FILTERS)), answers={200: _PAGE})
def list_consumers(call: Call) -> webob.Response:
    """List consumers with what they hold, a page at a time."""
    return _page(call, _RULE, only_claims=False)


@routes.add("GET", "/claims", "claims:list", query=always(schema.record({}, _CLAIM_FILTERS)), answers={200: _PAGE})
def list_claims(call: Call) -> webob.Response:
    """List the consumers that are claims, a page at a time."""
    return _page(call, "claims:list", only_claims=True)


def _page(call: Call, rule: str, only_claims: bool) -> webob.Response:
    given, sight = call.parameters, call.sight
    selection = consumers.Selection(
        page_size(given),
        uuid_in(given, "marker") or "",
        uuid_in(given, "uuid"),
        uuid_in(given, "in_tree"),
        labels_in(given, "label"),
        listed_project(call, rule),
        given.one("consumer_type"),
        int(given.one("older_than") or 0),
        sight.owners(rule),
        locates_all=sight.providers,
        knows_labels=sight.labels,
        only_claims=only_claims,
    )
    listed, marker = call.database.read(consumers.page, selection)
    groups = sight.owners("node_groups:show")
    return call.json({"consumers": [_view(sight.consumer(one, groups)) for one in listed], "next_marker": marker})


def _view(listed: consumers.Listed) -> dict[str, Any]:
    return {
        **listed.consumer._asdict(),
        "created_at": listed.created_at and format_time(listed.created_at),
        "expires_at": listed.expires_at and format_time(listed.expires_at),
        "node_group_uuid": listed.group and listed.group.uuid,
        "resources": listed.resources,
        "hosts": listed.hosts,
        "allocations": allocations_view(listed.allocations),
        "provider_names": listed.names,
    }
