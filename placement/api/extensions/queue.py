"""The waiting line."""

from typing import get_args

import webob

from placement.api.extensions.jobs_json import SHOWN, job_view
from placement.api.extensions.shared import OWNER, listed_project, page_size
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.jobs import JobKind
from placement.model.names import NAME_PATTERN
from placement.services.queue import waiting

routes = Routes(extension=True)

_RULE = "queue:list"
_FILTERS = {"project_id": schema.EXTERNAL_ID, "limit": schema.LIMIT, "offset": {**schema.WHOLE_NUMBER, "maxLength": 9}}
_ENTRY = schema.record(
    {
        "kind": schema.choice(get_args(JobKind), "JobKind"),
        "name": schema.TEXT,
        "consumer_uuid": schema.nullable(schema.UUID),
        **OWNER,
        "resources": schema.keyed(NAME_PATTERN, schema.INTEGER),
        **{name: rules for name, rules in SHOWN.items() if name != "lease_id"},
    },
    title="QueueEntry",
)
_PAGE = schema.record({"queue": schema.array(_ENTRY), "total": schema.INTEGER}, title="QueuePage")


@routes.add("GET", "/queue", _RULE, query=always(schema.record({}, _FILTERS)), answers={200: _PAGE})
def list_queue(call: Call) -> webob.Response:
    """List the claims and clusters that wait, in the order of the line, each with the reason."""
    given, visible = call.parameters, call.sight.owners(_RULE)
    found, total = call.database.read(
        waiting.page,
        call.context,
        listed_project(call, _RULE),
        visible,
        page_size(given),
        int(given.one("offset") or 0),
    )
    entries = [
        {
            "kind": job.kind,
            "name": job.name,
            "consumer_uuid": job.id if job.kind == "claim" else None,
            **job.owner._asdict(),
            "resources": job.amounts,
            **{name: value for name, value in job_view(job, standing).items() if name != "lease_id"},
        }
        for job, standing in found
    ]
    return call.json({"queue": entries, "total": total})
