"""Clusters: several node groups, all or none."""

import functools
from typing import Any
from urllib.parse import quote

import webob

from placement.api.extensions import jobs_json, node_groups_input
from placement.api.extensions.node_groups_input import FIELDS
from placement.api.extensions.node_groups_json import GROUP, WITHIN, group_view, shortfalls_shown
from placement.api.extensions.refusals import recorded
from placement.api.extensions.shared import DRY_RUN, OWNER, authorized_owner, uuid_in
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Routes, always
from placement.model import schema
from placement.model.constraints import LABEL_KEY
from placement.model.errors import Conflict
from placement.model.node_groups import CONSUMER_TYPE, NotAdmitted
from placement.model.refusals import Subject
from placement.services.clusters import changes
from placement.services.clusters.changes import ClusterState
from placement.services.clusters.planning import ClusterDraft
from placement.services.queue import submitting

routes = Routes(extension=True)

MAX_GROUPS = 32
MAX_LABELS = 8

_ALL, _ONE = "/clusters", "/clusters/{name}"
_OF_PROJECT = always(schema.record({}, {"project_id": schema.EXTERNAL_ID}))
_RELEASE = always(schema.record({}, {"project_id": schema.EXTERNAL_ID, "lease_id": schema.UUID}))
_PART = {
    **node_groups_input.CREATE,
    schema.TYPED_AS: "NodeGroupSpec",
    "properties": {name: rules for name, rules in FIELDS.items() if name not in ("cluster", *OWNER)},
}


def _create(part: schema.Schema) -> schema.Schema:
    name = {**FIELDS["name"], "pattern": schema.PATH_SEGMENT_PATTERN}
    within = schema.array(LABEL_KEY, maxItems=MAX_LABELS, uniqueItems=True)
    groups = schema.array(part, minItems=1, maxItems=MAX_GROUPS)
    return schema.record(
        {"name": name, "node_groups": groups},
        {"within": within, **OWNER, "consumer_type": schema.NAME, **jobs_json.ASKED},
        title="ClusterSpec",
    )


CREATE = _create(_PART)
_OUTLINE = _create({})
CLUSTER = schema.record(
    {
        "name": schema.TEXT,
        "project_id": schema.TEXT,
        "within": WITHIN,
        "node_groups": schema.array(GROUP),
        **jobs_json.SHOWN,
    },
    title="Cluster",
)
_OUTLINE_VALIDATOR, _PART_VALIDATOR = schema.validator(_OUTLINE), schema.validator(_PART)


@routes.add(
    "POST",
    _ALL,
    "clusters:create",
    query=DRY_RUN,
    body=always(CREATE),
    reads_body=(JSON,),
    answers={201: CLUSTER, 202: CLUSTER, 200: CLUSTER},
)
def create_cluster(call: Call) -> webob.Response:
    """Place several node groups inside the tightest domain that holds them, all or none."""
    body, is_dry_run = validation.json_document(call.request, call.settings.limits), call.parameters.flag("dry_run")
    draft = cluster_draft(call, body, "clusters:create")
    ticket = jobs_json.ticket_for(call, "clusters:create", draft.owner, bool(body.get("wait")) and not is_dry_run)
    if draft.terms.reservation:
        call.reservations.make_ready(draft.terms.reservation)
    with call.sight.errors(), recorded(call, functools.partial(_subject, draft)), shortfalls_shown():
        if is_dry_run:
            state = call.database.read(changes.preview, call.context, draft, ticket)
            return call.json(cluster_view(call, state, is_preview=True), modified=None)
        state = submitting.cluster(call.database, call.context, draft, ticket)
    response = call.json(cluster_view(call, state), 202 if state.standing else 201)
    return call.located(response, f"{_ALL}/{quote(draft.name, safe='')}")


@routes.add("GET", _ONE, "clusters:show", query=_OF_PROJECT, answers={200: CLUSTER})
def show_cluster(call: Call, name: str) -> webob.Response:
    """Show a cluster's groups, with their members where they are now."""
    state = call.database.read(changes.show, call.context, _project(call), name, call.sight.owners("clusters:show"))
    return call.json(cluster_view(call, state))


@routes.add(
    "POST",
    f"{_ONE}/renew",
    "clusters:renew",
    query=_OF_PROJECT,
    body=always(jobs_json.RENEW),
    answers={200: CLUSTER},
    urgent=True,
)
def renew_cluster(call: Call, name: str) -> webob.Response:
    """Make a cluster's lease end so many seconds from now."""
    visible, renewal = call.sight.owners("clusters:renew"), jobs_json.renewal_in(call.body)
    call.database.write(changes.renew, _project(call), name, visible, renewal)
    return call.json(cluster_view(call, call.database.read(changes.show, call.context, _project(call), name, visible)))


@routes.add("DELETE", _ONE, "clusters:delete", query=_RELEASE, produces=None, answers={204: None})
def delete_cluster(call: Call, name: str) -> webob.Response:
    """Delete a cluster's groups and release their members, or withdraw it from the line."""
    call.database.write(
        changes.delete, _project(call), name, call.sight.owners("clusters:delete"), uuid_in(call.parameters, "lease_id")
    )
    return call.empty()


def cluster_draft(call: Call, body: Any, rule: str) -> ClusterDraft:
    fields, violations = node_groups_input.draft(body, _OUTLINE_VALIDATOR)
    if violations:
        raise NotAdmitted(violations)
    groups = [node_groups_input.draft(one, _PART_VALIDATOR) for one in fields["node_groups"]]
    owner, ttl = authorized_owner(call, rule, fields), fields.get("ttl")
    more = fields.get("consumer_type", CONSUMER_TYPE), ttl and int(ttl), jobs_json.terms_in(fields)
    return ClusterDraft(fields["name"], owner, fields.get("within", ()), groups, *more)


def _subject(draft: ClusterDraft, error: Conflict) -> Subject:
    """Returns a refused cluster with the request of the group that found no room, or else of its first group."""
    requests = {one.fields["name"]: one.fields["request"] for one in draft.groups}
    request = requests.get(error.extra.get("node_group"), draft.groups[0].fields["request"])
    return Subject("cluster", request, draft.owner.project_id, draft.name)


def _project(call: Call) -> str:
    return call.parameters.one("project_id") or call.owner.project_id


def cluster_view(call: Call, state: ClusterState, is_preview: bool = False) -> dict[str, Any]:
    sight, unmade, job = call.sight, {"uuid": None, "generation": None} if is_preview else {}, state.job
    groups = [group_view(sight, one) | unmade for one in state.groups]
    return {
        "name": job.name if job else groups[0]["cluster"],
        "project_id": job.owner.project_id if job else groups[0]["project_id"],
        "within": max((one["within"] for one in groups), key=lambda one: bool(one and one["value"]), default=None),
        "node_groups": groups,
        **jobs_json.job_view(job, state.standing),
    }
