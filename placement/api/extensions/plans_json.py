"""Plans as JSON, and the schemas of that."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from placement.api.extensions.clusters import CLUSTER
from placement.api.extensions.shared import allocations_view
from placement.api.extensions.trees import ROOM_BY_CLASS
from placement.api.http import answers
from placement.engine.state.workloads import Binding, Step, Workload
from placement.model import schema
from placement.model.records import Consumer
from placement.services.free_room import room_by_class
from placement.services.plans.making_room import RoomPlan
from placement.services.plans.rebalancing import RebalancePlan, RollingPlan
from placement.services.plans.setting import Plan, Verdict
from placement.services.plans.surviving import Survivals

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
_STUCK = schema.array(
    schema.record(
        {**_WHO, "reason": schema.TEXT, "waiting": schema.BOOLEAN, "immovable": schema.BOOLEAN}, title="Stuck"
    )
)
MOVE = schema.record(
    {**_WHO, "to": schema.UUID, "to_name": schema.TEXT, **_HOLDING, "batch": schema.INTEGER}, title="Move"
)
EVICTION = schema.record(_WHO, title="Eviction")
_VERDICT = {"complete": schema.BOOLEAN, "verdict": schema.choice(get_args(Verdict), "PlanVerdict")}
_PLAN = {**_VERDICT, "moves": schema.array(MOVE), "at_least": schema.INTEGER, "notes": _TEXTS}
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
        "evictions": schema.array(EVICTION),
        "candidate": schema.nullable(_CANDIDATE),
        "cluster": schema.nullable(CLUSTER),
        "would_fit_by_evicting": _TEXTS,
    },
    title="RoomPlan",
)
SURVIVALS = schema.record(
    {"domains": schema.array(schema.record(_DOMAIN, title="FailureDomain")), "notes": _TEXTS}, title="Survival"
)
_FIGURES = dict.fromkeys(["before", "after", "at_best"], schema.NUMBER)
_CHANGED_TREE = schema.record(
    {"root_provider_uuid": schema.UUID, "name": schema.TEXT, "before": ROOM_BY_CLASS, "after": ROOM_BY_CLASS},
    title="ChangedTree",
)
REBALANCE = schema.record(
    {**_VERDICT, **_FIGURES, "moves": _PLAN["moves"], "changed_trees": schema.array(_CHANGED_TREE), "notes": _TEXTS},
    title="RebalancePlan",
)
_WAVE = schema.record({"hosts": schema.array(schema.UUID), "host_names": _TEXTS, "moves": _PLAN["moves"]}, title="Wave")
ROLLING = schema.record(
    {**_VERDICT, "waves": schema.array(_WAVE), "stuck": _STUCK, "notes": _TEXTS}, title="RollingPlan"
)


def rebalance_view(plan: RebalancePlan) -> dict[str, Any]:
    moves = _moves_view(plan.batches, plan.consumers)
    changed = [
        {
            "root_provider_uuid": before.root.uuid,
            "name": before.root.name,
            "before": room_by_class(before),
            "after": room_by_class(after),
        }
        for before, after in plan.changed_trees
    ]
    return {
        **_verdict_view(plan.verdict),
        **plan.outcome._asdict(),
        "moves": moves,
        "changed_trees": changed,
        "notes": plan.notes,
    }


def rolling_view(plan: RollingPlan) -> dict[str, Any]:
    """A consumer that moves again has the generation that its earlier moves will have given it."""
    consumers, waves = dict(plan.consumers), []
    for hosts, batches in plan.roll.waves:
        roots = {"hosts": [host.root.uuid for host in hosts], "host_names": [host.root.name for host in hosts]}
        waves.append(roots | {"moves": _moves_view(batches, consumers)})
        for moved in filter(None, [consumers.get(workload.uuid) for batch in batches for workload, _ in batch]):
            consumers[moved.uuid] = moved._replace(generation=moved.generation + 1)
    stuck = _stuck_view(plan.roll.stuck, consumers)
    return {**_verdict_view(plan.verdict), "waves": waves, "stuck": stuck, "notes": plan.notes}


def drain_view(plan: Plan) -> dict[str, Any]:
    return _plan_view(plan) | {"stuck": _stuck_view(plan.stuck, plan.consumers)}


def room_view(found: RoomPlan) -> dict[str, Any]:
    plan, binding = found.plan, found.candidate
    host = binding and {"root_provider_uuid": binding.host.root.uuid, "root_provider_name": binding.host.root.name}
    evicted = (workload for batch in plan.batches for workload, target in batch if target is None)
    return _plan_view(plan) | {
        "evictions": [_who(workload, plan.consumers) for workload in evicted],
        "candidate": binding and host and host | _holding(binding),
        "would_fit_by_evicting": found.helpful_types,
    }


def survivals_view(found: Survivals) -> dict[str, Any]:
    domains = [
        {"name": name, "survives": survives, "consumers": count, "stuck": _stuck_view(stuck, found.consumers)}
        for name, count, (survives, stuck) in found.domains
    ]
    return {"domains": domains, "notes": found.notes}


def _moves_view(batches: Sequence[Sequence[Step]], consumers: Mapping[str, Consumer]) -> list[dict[str, Any]]:
    return [
        _who(workload, consumers)
        | {"to": binding.host.root.uuid, "to_name": binding.host.root.name, **_holding(binding), "batch": number}
        for number, batch in enumerate((batch for batch in batches if batch[0][1]), 1)
        for workload, binding in batch
        if binding
    ]


def _verdict_view(verdict: Verdict) -> dict[str, Any]:
    return {"complete": verdict == "complete", "verdict": verdict}


def _plan_view(plan: Plan) -> dict[str, Any]:
    return {
        **_verdict_view(plan.verdict),
        "moves": _moves_view(plan.batches, plan.consumers),
        "at_least": plan.at_least,
        "notes": plan.notes,
    }


def _stuck_view(stuck: Sequence[tuple[Workload, str]], consumers: Mapping[str, Consumer]) -> list[dict[str, Any]]:
    return [
        _who(workload, consumers)
        | {
            "reason": reason,
            "waiting": workload.is_in_transit,
            "immovable": bool(workload.pinned) and not workload.is_in_transit,
        }
        for workload, reason in stuck
    ]


def _who(workload: Workload, consumers: Mapping[str, Consumer]) -> dict[str, Any]:
    """Allocations that lack their consumer have no generation or owner."""
    consumer, root = consumers.get(workload.uuid), workload.host and workload.host.root
    return {
        "consumer_uuid": workload.uuid,
        "consumer_generation": consumer and consumer.generation,
        "consumer_type": consumer and consumer.consumer_type,
        "project_id": consumer and consumer.project_id,
        "user_id": consumer and consumer.user_id,
        "from": root and root.uuid,
        "from_name": root and root.name,
    }


def _holding(binding: Binding) -> dict[str, Any]:
    return {"allocations": allocations_view(binding.allocations), "mappings": binding.mappings}
