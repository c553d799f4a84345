"""Lists of node groups and of clusters for people: searched, and with the unhealthy ones first."""

from collections.abc import Sequence

import webob

from placement.api.extensions.node_groups_json import VIOLATIONS
from placement.api.extensions.shared import SOUGHT, page_size
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.sought import Sought
from placement.services.node_groups import summaries

routes = Routes(extension=True)

_OFFSET = {**schema.WHOLE_NUMBER, "maxLength": 10}
_FILTERS = {"q": SOUGHT, "healthy": schema.TEXT, "project_id": schema.EXTERNAL_ID}
_QUERY = always(schema.record({}, _FILTERS | {"limit": schema.LIMIT, "offset": _OFFSET}))
_SUMMARY = {
    **dict.fromkeys(["name", "project_id"], schema.TEXT),
    **dict.fromkeys(["node_count", "missing"], schema.INTEGER),
    "violations": VIOLATIONS,
}


def _page_of(key: str, title: str, **fields: schema.Schema) -> schema.Schema:
    entries = schema.array(schema.record(_SUMMARY | fields, title=f"{title}Summary"))
    return schema.record(
        {key: entries, "total": schema.INTEGER, "unhealthy": schema.INTEGER}, title=f"{title}Summaries"
    )


@routes.add(
    "GET",
    "/node_groups/summaries",
    "node_groups:list",
    query=_QUERY,
    answers={200: _page_of("node_groups", "NodeGroup", uuid=schema.UUID, cluster=schema.TEXT)},
)
def summarize_groups(call: Call) -> webob.Response:
    """List node groups without their members, the unhealthy ones first."""
    shown = call.sight.owners("node_groups:list")
    found = call.database.read(summaries.of_groups, call.monitor.group_health, shown, _sought(call))
    return _page(call, "node_groups", found)


@routes.add(
    "GET",
    "/clusters",
    "clusters:list",
    query=_QUERY,
    answers={200: _page_of("clusters", "Cluster", node_groups=schema.INTEGER)},
)
def summarize_clusters(call: Call) -> webob.Response:
    """List clusters without their groups, the unhealthy ones first."""
    shown = call.sight.owners("clusters:list")
    found = call.database.read(summaries.of_clusters, call.monitor.group_health, shown, _sought(call))
    return _page(call, "clusters", found)


def _sought(call: Call) -> Sought:
    return Sought(call.parameters.one("q") or "")


def _page(call: Call, key: str, found: Sequence[summaries.Summary]) -> webob.Response:
    given, sight = call.parameters, call.sight
    healthy, offset = given.flag("healthy"), int(given.one("offset") or 0)
    project = given.one("project_id")
    kept = [one for one in found if healthy in (None, summaries.is_healthy(one)) and project in (None, one.project_id)]
    views = [
        one._asdict() | {"violations": [violation._asdict() for violation in sight.violations(one.violations)]}
        for one in kept[offset : offset + page_size(given, 100)]
    ]
    return call.json({key: views, "total": len(kept), "unhealthy": sum(not summaries.is_healthy(one) for one in kept)})
