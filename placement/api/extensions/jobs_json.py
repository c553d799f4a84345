"""The fields by which claims and clusters share the fleet, as JSON."""

from collections.abc import Mapping
from typing import Any, get_args

from placement.api.extensions.shared import TIME
from placement.api.http import validation
from placement.api.http.call import Call
from placement.model import schema
from placement.model.claims import Renewal
from placement.model.errors import Invalid
from placement.model.jobs import MAX_PRIORITY, NO_TERMS, Job, JobState, Standing, Terms
from placement.model.records import Owner
from placement.model.times import format_time
from placement.services.queue.admission import Ticket

MAX_SECONDS = 366 * 24 * 3600

SECONDS = {**schema.INTEGER, "minimum": 1, "maximum": MAX_SECONDS}
PRIORITY = {**schema.INTEGER, "minimum": -MAX_PRIORITY, "maximum": MAX_PRIORITY}
_TERMS = {
    "priority": PRIORITY,
    "preemptible": schema.BOOLEAN,
    "duration": schema.nullable(SECONDS),
    "reservation": schema.nullable(schema.UUID),
}
ASKED = {**_TERMS, "wait": schema.BOOLEAN, "ttl": schema.nullable(SECONDS)}
RENEW = schema.record({"ttl": SECONDS}, {"lease_id": schema.nullable(schema.UUID), "take_over": schema.BOOLEAN})
SHOWN = {
    **_TERMS,
    "state": schema.choice(get_args(JobState), "JobState"),
    "position": schema.nullable(schema.INTEGER),
    "reason": schema.nullable(schema.TEXT),
    **dict.fromkeys(["expected_start", "submitted_at", "started_at", "expires_at"], schema.nullable(TIME)),
    "lease_id": schema.nullable(schema.UUID),
}


def terms_in(body: Mapping[str, Any]) -> Terms:
    duration, reservation = body.get("duration"), body.get("reservation") and validation.uuid_of(body["reservation"])
    if reservation and (body.get("wait") or body.get("preemptible")):
        raise Invalid("Work in a reservation has its own room, so it takes neither wait nor preemptible.")
    return Terms(int(body.get("priority", 0)), body.get("preemptible", False), duration and int(duration), reservation)


def renewal_in(body: Mapping[str, Any]) -> Renewal:
    lease_id = body.get("lease_id") and validation.uuid_of(body["lease_id"])
    if lease_id and body.get("take_over"):
        raise Invalid("Give either lease_id, to renew your own lease, or take_over.")
    return Renewal(int(body["ttl"]), lease_id, bool(body.get("take_over")))


def ticket_for(call: Call, rule: str, owner: Owner, may_wait: bool = False) -> Ticket:
    who = call.identity
    is_member = bool(
        who and who.has_quota and not call.policy.allows(rule, who._replace(has_quota=False), owner._asdict())
    )
    return Ticket(is_member, may_wait)


def job_view(
    job: Job | None, standing: Standing | None, expires_at: int | None = None, lease_id: str | None = None
) -> dict[str, Any]:
    """Returns the fields of `SHOWN`. `expires_at` is when its lease, its duration or its grace ends first."""
    ends = [expires_at, *((job.expires_at, job.ends_at) if job else ())]
    times = {
        "expected_start": standing and standing.expected_start,
        "submitted_at": job and job.submitted_at,
        "started_at": job and job.started_at,
        "expires_at": min(filter(None, ends), default=None),
    }
    return {
        **(job.terms if job else NO_TERMS)._asdict(),
        "state": job.state if job else "running",
        "position": standing and standing.position,
        "reason": standing and standing.reason,
        **{name: format_time(time) if time else None for name, time in times.items()},
        "lease_id": lease_id or (job and job.lease_id),
    }
