"""Quotas: how much each project may hold, and how much of that is guaranteed."""

from collections import Counter
from typing import Any

import webob

from placement.api.extensions.jobs_json import PRIORITY
from placement.api.extensions.shared import NO_QUERY, listed_project
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.errors import Invalid, NotFound
from placement.model.inventory import MAX_CAPACITY
from placement.model.names import MAX_NAME_LENGTH, NAME_PATTERN
from placement.services.queue import quotas
from placement.services.queue.quotas import QuotaState

routes = Routes(extension=True)

_ONE = "/quotas/{project_id}"
_AMOUNTS = {
    **schema.keyed(NAME_PATTERN, {**schema.INTEGER, "minimum": 0, "maximum": MAX_CAPACITY}),
    "maxProperties": 200,
}
_USED = schema.keyed(NAME_PATTERN, schema.INTEGER)
_OPTIONAL = {"guaranteed": _AMOUNTS, "max_priority": schema.nullable(PRIORITY)}
_BODY = schema.record({"limit": _AMOUNTS}, _OPTIONAL)
_QUOTA = schema.record(
    {
        "project_id": schema.TEXT,
        "limit": _AMOUNTS,
        **_OPTIONAL,
        **dict.fromkeys(["used", "preemptible", "borrowed"], _USED),
        "waiting": schema.INTEGER,
    },
    title="Quota",
)
_LISTING = schema.record({"quotas": schema.array(_QUOTA)})


@routes.add(
    "GET",
    "/quotas",
    "quotas:list",
    query=always(schema.record({}, {"project_id": schema.EXTERNAL_ID})),
    answers={200: _LISTING},
)
def list_quotas(call: Call) -> webob.Response:
    """List the quotas, each with what its project holds."""
    found = call.database.read(quotas.listed, call.context, listed_project(call, "quotas:list"))
    return call.json({"quotas": list(map(_view, found))})


@routes.add("GET", _ONE, "quotas:show", query=NO_QUERY, answers={200: _QUOTA})
def show_quota(call: Call, project_id: str) -> webob.Response:
    """Show a project's quota, with what the project holds."""
    if not call.sight.owners("quotas:show")(call.owner._replace(project_id=project_id)):
        raise NotFound(f"The project {project_id[:80]!r} has no quota that this token may see.")
    return _answer(call, project_id)


@routes.add("PUT", _ONE, "quotas:update", query=NO_QUERY, body=always(_BODY), answers={200: _QUOTA})
def set_quota(call: Call, project_id: str) -> webob.Response:
    """Replace a project's quota. Work that runs already is left alone."""
    call.authorize("quotas:update", {"project_id": project_id})
    if len(project_id) > MAX_NAME_LENGTH:
        raise Invalid(f"A project's id has at most {MAX_NAME_LENGTH} characters.")
    limit, guaranteed = (
        {name: int(amount) for name, amount in call.body.get(field, {}).items()} for field in ("limit", "guaranteed")
    )
    priority = call.body.get("max_priority")
    call.database.write(quotas.put, project_id, limit, guaranteed, None if priority is None else int(priority))
    return _answer(call, project_id)


@routes.add("DELETE", _ONE, "quotas:delete", query=NO_QUERY, produces=None, answers={204: None})
def delete_quota(call: Call, project_id: str) -> webob.Response:
    """Take a project's quota away. Its members can then no longer place, renew or release."""
    call.authorize("quotas:delete", {"project_id": project_id})
    call.database.write(quotas.delete, project_id)
    return call.empty()


def _answer(call: Call, project_id: str) -> webob.Response:
    if not (found := call.database.read(quotas.listed, call.context, project_id)):
        raise quotas.no_such_quota(project_id)
    return call.json(_view(found[0]))


def _view(state: QuotaState) -> dict[str, Any]:
    quota, usage = state.quota, state.usage
    borrowed = Counter({name: usage.total.get(name, 0) for name in quota.limit}) - Counter(quota.guaranteed)
    parts = {"used": usage.total, "preemptible": usage.preemptible, "borrowed": borrowed}
    amounts = {field: {name: part.get(name, 0) for name in quota.limit} for field, part in parts.items()}
    return quota._asdict() | amounts | {"waiting": state.waiting}
