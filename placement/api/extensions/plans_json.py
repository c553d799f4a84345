"""Plans as JSON, and the schemas of that."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from placement.api.extensions.shared import allocations_view
from placement.api.http import answers
from placement.engine.state.overlay import allocations_of
from placement.engine.state.workloads import Place, Resident
from placement.model import schema
from placement.model.records import Consumer
from placement.services.plans.planning import Plan, Survivals, Verdict

_TEXTS = schema.array(schema.TEXT)
_WHO = {
    "consumer_uuid": schema.TEXT,
    "consumer_generation": schema.seldom_null(schema.INTEGER),
    "consumer_type": schema.nullable(schema.TEXT),
    **dict.fromkeys(["project_id", "user_id"], schema.seldom_null(schema.TEXT)),
    "from": schema.UUID,
    "from_name": schema.TEXT,
}
_HOLDING = answers.ALLOCATION_REQUEST["properties"]
_STUCK = schema.array(schema.record({**_WHO, "reason": schema.TEXT}, title="Stuck"))
_PLAN = {
    "complete": schema.BOOLEAN,
    "verdict": schema.choice(get_args(Verdict), "PlanVerdict"),
    "moves": schema.array(schema.record({**_WHO, "to": schema.UUID, "to_name": schema.TEXT, **_HOLDING}, title="Move")),
    "at_least": schema.INTEGER,
    "notes": _TEXTS,
}
_CANDIDATE = schema.record(
    {"root_provider_uuid": schema.UUID, "root_provider_name": schema.TEXT, **_HOLDING}, title="Room"
)
_DOMAIN = {
    "name": schema.TEXT,
    "survives": schema.nullable(schema.BOOLEAN),
    "consumers": schema.INTEGER,
    "stuck": _STUCK,
}
DRAIN = schema.record({**_PLAN, "stuck": _STUCK}, title="DrainPlan")
ROOM = schema.record(
    {
        **_PLAN,
        "evictions": schema.array(schema.record(_WHO, title="Eviction")),
        "candidate": schema.nullable(_CANDIDATE),
    },
    title="RoomPlan",
)
SURVIVALS = schema.record(
    {"domains": schema.array(schema.record(_DOMAIN, title="FailureDomain")), "notes": _TEXTS}, title="Survival"
)


def drain_view(plan: Plan) -> dict[str, Any]:
    return _plan_view(plan) | {"stuck": _stuck_view(plan.stuck, plan.consumers)}


def room_view(plan: Plan) -> dict[str, Any]:
    place = plan.candidate
    host = place and {"root_provider_uuid": place.host.root.uuid, "root_provider_name": place.host.root.name}
    return _plan_view(plan) | {
        "evictions": [_who(resident, plan.consumers) for resident, target in plan.steps if target is None],
        "candidate": place and host and host | _holding(place),
    }


def survivals_view(found: Survivals) -> dict[str, Any]:
    domains = [
        {"name": name, "survives": survives, "consumers": count, "stuck": _stuck_view(stuck, found.consumers)}
        for name, count, (survives, stuck) in found.domains
    ]
    return {"domains": domains, "notes": found.notes}


def _plan_view(plan: Plan) -> dict[str, Any]:
    moves = [
        _who(resident, plan.consumers) | {"to": place.host.root.uuid, "to_name": place.host.root.name} | _holding(place)
        for resident, place in plan.steps
        if place
    ]
    complete = plan.verdict == "complete"
    return {
        "complete": complete,
        "verdict": plan.verdict,
        "moves": moves,
        "at_least": plan.at_least,
        "notes": plan.notes,
    }


def _stuck_view(stuck: Sequence[tuple[Resident, str]], consumers: Mapping[str, Consumer]) -> list[dict[str, Any]]:
    return [_who(resident, consumers) | {"reason": reason} for resident, reason in stuck]


def _who(resident: Resident, consumers: Mapping[str, Consumer]) -> dict[str, Any]:
    """Allocations that lack their consumer have no generation or owner."""
    consumer, root = consumers.get(resident.uuid), resident.host and resident.host.root
    return {
        "consumer_uuid": resident.uuid,
        "consumer_generation": consumer and consumer.generation,
        "consumer_type": consumer and consumer.consumer_type,
        "project_id": consumer and consumer.project_id,
        "user_id": consumer and consumer.user_id,
        "from": root and root.uuid,
        "from_name": root and root.name,
    }


def _holding(place: Place) -> dict[str, Any]:
    return {"allocations": allocations_view(allocations_of(place.takes)), "mappings": place.mappings()}
