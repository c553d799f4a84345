"""Clusters: several node groups, all or none."""

import functools
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import webob

from placement.api.extensions import node_groups_input
from placement.api.extensions.node_groups_input import FIELDS
from placement.api.extensions.node_groups_json import GROUP, WITHIN, group_view, shortfalls_shown
from placement.api.extensions.refusals import recorded
from placement.api.extensions.shared import DRY_RUN, OWNER, authorized_owner
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Routes, always
from placement.model import schema
from placement.model.constraints import LABEL_KEY
from placement.model.errors import NoRoom
from placement.model.node_groups import GroupState, NotAdmitted
from placement.model.refusals import Subject
from placement.services.clusters import changes
from placement.services.clusters.planning import ClusterDraft

routes = Routes(extension=True)

MAX_GROUPS = 32
MAX_LABELS = 8

_ALL, _ONE = "/clusters", "/clusters/{name}"
_OF_PROJECT = always(schema.record({}, {"project_id": schema.EXTERNAL_ID}))
_PART = {
    **node_groups_input.CREATE,
    schema.TYPED_AS: "NodeGroupSpec",
    "properties": {name: rules for name, rules in FIELDS.items() if name not in ("cluster", *OWNER)},
}


def _create(part: schema.Schema) -> schema.Schema:
    name = {**FIELDS["name"], "pattern": schema.PATH_SEGMENT_PATTERN}
    within = schema.array(LABEL_KEY, maxItems=MAX_LABELS, uniqueItems=True)
    groups = schema.array(part, minItems=1, maxItems=MAX_GROUPS)
    return schema.record({"name": name, "node_groups": groups}, {"within": within, **OWNER}, title="ClusterSpec")


CREATE = _create(_PART)
_OUTLINE = _create({})
CLUSTER = schema.record(
    {"name": schema.TEXT, "project_id": schema.TEXT, "within": WITHIN, "node_groups": schema.array(GROUP)},
    title="Cluster",
)


@routes.add(
    "POST",
    _ALL,
    "clusters:create",
    query=DRY_RUN,
    body=always(CREATE),
    reads_body=(JSON,),
    answers={201: CLUSTER, 200: CLUSTER},
)
def create_cluster(call: Call) -> webob.Response:
    """Place several node groups inside the tightest domain that holds them, all or none."""
    draft = cluster_draft(call, validation.json_document(call.request, call.settings.limits), "clusters:create")
    with call.sight.errors(), recorded(call, functools.partial(_subject, draft)), shortfalls_shown():
        if call.parameters.flag("dry_run"):
            states = call.database.read(changes.preview, call.context, draft)
            return call.json(cluster_view(call, states, is_preview=True), modified=None)
        states = changes.create(call.database, call.context, draft)
    return call.located(call.json(cluster_view(call, states), 201), f"{_ALL}/{quote(draft.name, safe='')}")


@routes.add("GET", _ONE, "clusters:show", query=_OF_PROJECT, answers={200: CLUSTER})
def show_cluster(call: Call, name: str) -> webob.Response:
    """Show a cluster's groups, with their members where they are now."""
    states = call.database.read(changes.show, call.context, _project(call), name, call.sight.owners("clusters:show"))
    return call.json(cluster_view(call, states))


@routes.add("DELETE", _ONE, "clusters:delete", query=_OF_PROJECT, produces=None, answers={204: None})
def delete_cluster(call: Call, name: str) -> webob.Response:
    """Delete a cluster's groups and release their members."""
    call.database.write(changes.delete, _project(call), name, call.sight.owners("clusters:delete"))
    return call.empty()


def cluster_draft(call: Call, body: Any, rule: str) -> ClusterDraft:
    fields, violations = node_groups_input.draft(body, _OUTLINE)
    if violations:
        raise NotAdmitted(violations)
    groups = [node_groups_input.draft(one, _PART) for one in fields["node_groups"]]
    return ClusterDraft(fields["name"], authorized_owner(call, rule, fields), fields.get("within", ()), groups)


def _subject(draft: ClusterDraft, error: NoRoom) -> Subject:
    """Returns a refused cluster with the request of the group that found no room, or else of its first group."""
    requests = {one.fields["name"]: one.fields["request"] for one in draft.groups}
    request = requests.get(error.extra.get("node_group"), draft.groups[0].fields["request"])
    return Subject("cluster", request, draft.owner.project_id, draft.name)


def _project(call: Call) -> str:
    return call.parameters.one("project_id") or call.owner.project_id


def cluster_view(call: Call, states: Sequence[GroupState], is_preview: bool = False) -> dict[str, Any]:
    sight, unmade = call.sight, {"uuid": None, "generation": None} if is_preview else {}
    groups = [group_view(sight, one) | unmade for one in states]
    within = max((one["within"] for one in groups), key=lambda one: bool(one and one["value"]))
    return {
        "name": groups[0]["cluster"],
        "project_id": groups[0]["project_id"],
        "within": within,
        "node_groups": groups,
    }
