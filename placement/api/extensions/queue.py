"""The waiting line, and the jobs that have started."""

from typing import Any, get_args

import webob

from placement.api.extensions.jobs_json import SHOWN, job_view
from placement.api.extensions.shared import OWNER, TIME, listed_project, page_size
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.jobs import Job, JobKind
from placement.model.names import NAME_PATTERN
from placement.model.times import format_time
from placement.services.queue import running, waiting

routes = Routes(extension=True)

_RULE = "queue:list"
_FILTERS = {"project_id": schema.EXTERNAL_ID, "limit": schema.LIMIT, "offset": {**schema.WHOLE_NUMBER, "maxLength": 9}}
_JOB = {
    "kind": schema.choice(get_args(JobKind), "JobKind"),
    "name": schema.TEXT,
    "consumer_uuid": schema.nullable(schema.UUID),
    **OWNER,
    "resources": schema.keyed(NAME_PATTERN, schema.INTEGER),
}
_ENTRY = schema.record(_JOB | {name: rules for name, rules in SHOWN.items() if name != "lease_id"}, title="QueueEntry")
_PAGE = schema.record({"queue": schema.array(_ENTRY), "total": schema.INTEGER}, title="QueuePage")
_OF_RUNNING = ("priority", "preemptible", "duration", "reservation", "state", "started_at")
_RUNNING = schema.record(
    {
        **_JOB,
        **{name: SHOWN[name] for name in _OF_RUNNING},
        "ends_at": schema.nullable(TIME),
        "hosts": schema.array(schema.UUID),
    },
    title="RunningJob",
)
_RUNNING_PAGE = schema.record({"jobs": schema.array(_RUNNING), "total": schema.INTEGER}, title="RunningJobPage")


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
        _heading(job) | {name: value for name, value in job_view(job, standing).items() if name != "lease_id"}
        for job, standing in found
    ]
    return call.json({"queue": entries, "total": total})


@routes.add("GET", "/queue/running", _RULE, query=always(schema.record({}, _FILTERS)), answers={200: _RUNNING_PAGE})
def list_running_jobs(call: Call) -> webob.Response:
    """List the jobs that have started, in the order of their ends."""
    given, sight = call.parameters, call.sight
    listed, shown = sight.owners(_RULE), {kind: sight.owners(f"{kind}s:show") for kind in get_args(JobKind)}
    found, total = call.database.read(
        running.page,
        listed_project(call, _RULE),
        lambda job: listed(job.owner) and shown[job.kind](job.owner),
        page_size(given),
        int(given.one("offset") or 0),
    )
    entries = [
        {
            **_heading(job),
            **{name: value for name, value in job_view(job, None).items() if name in _OF_RUNNING},
            "ends_at": job.ends_at and format_time(job.ends_at),
            "hosts": hosts if sight.providers else [],
        }
        for job, hosts in found
    ]
    return call.json({"jobs": entries, "total": total})


def _heading(job: Job) -> dict[str, Any]:
    return {
        "kind": job.kind,
        "name": job.name,
        "consumer_uuid": job.id if job.kind == "claim" else None,
        **job.owner._asdict(),
        "resources": job.amounts,
    }
