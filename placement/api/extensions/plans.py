"""Plans. They are asked for with POST, since they have bodies, and change nothing."""

import webob

from placement.api.extensions import clusters, plans_json
from placement.api.extensions.constraints_json import BY_CONSUMER, stated_by_consumer
from placement.api.extensions.insight import counted_answer
from placement.api.extensions.node_groups_json import shortfalls_shown
from placement.api.extensions.shared import NO_QUERY, REQUEST, STRATEGY
from placement.api.http import insight_json, validation
from placement.api.http.call import Call
from placement.api.http.routing import Heavy, Routes, always
from placement.engine.planners.specs import MoveRules
from placement.fleet import check_fleet
from placement.model import schema
from placement.model.constraints import LABEL_KEY, LABEL_KEYS
from placement.model.errors import Invalid
from placement.model.labels import Label, is_label, parse_label
from placement.model.names import CONSUMER_TYPE_FILTER_PATTERN, canonical_uuid
from placement.query.checking import SchemaAt
from placement.services.plans import making_room, planning
from placement.services.plans.assuming import Assumption
from placement.services.plans.setting import Terms
from placement.services.workloads import PlanRules

routes = Routes(extension=True)

MAX_HOSTS = 100_000
_MAX_NAMES = 100
_TYPES = schema.record(
    {"consumer_types": schema.array({**schema.NAME, "pattern": CONSUMER_TYPE_FILTER_PATTERN}, maxItems=_MAX_NAMES)}
)
_TERMS = {
    "assuming": {"type": "object", "description": "A fleet document, as POST /fleet takes it."},
    "strategy": STRATEGY,
    "keep_labels": schema.array(LABEL_KEY, maxItems=_MAX_NAMES),
    "keep_traits": schema.array(schema.NAME, maxItems=_MAX_NAMES),
    "drop_traits": schema.array(schema.NAME, maxItems=_MAX_NAMES),
    "drop_aggregates": schema.array({**schema.TEXT, "maxLength": 255}, maxItems=_MAX_NAMES),
    "immovable": _TYPES,
    "constraints": BY_CONSUMER,
}


def _body(required: dict[str, schema.Schema], **optional: schema.Schema) -> SchemaAt:
    return always(schema.record(required, optional | _TERMS))


@routes.add(
    "POST",
    "/plans/drain",
    "plans:drain",
    query=NO_QUERY,
    body=_body({}, hosts=schema.array(schema.UUID, minItems=1, maxItems=MAX_HOSTS), label=schema.TEXT),
    answers={200: plans_json.DRAIN},
    heavy=Heavy.PLAN,
)
def plan_drain(call: Call) -> webob.Response:
    """Plan the moves that empty some hosts, cells or devices."""
    if ("hosts" in call.body) == ("label" in call.body):
        raise Invalid('Give either "hosts", a list of provider UUIDs, or "label", such as "rack=r1".')
    hosts = [*map(validation.uuid_of, call.body.get("hosts", ()))] or Label(*parse_label(call.body["label"]))
    return call.json(
        plans_json.drain_view(planning.drain(call.database, call.context, _terms(call), hosts)), modified=None
    )


@routes.add(
    "POST",
    "/plans/make_room",
    "plans:make_room",
    query=NO_QUERY,
    body=_body(
        {}, request=REQUEST, cluster={"type": "object", "description": "A body of POST /clusters."}, evictable=_TYPES
    ),
    answers={200: plans_json.ROOM},
    heavy=Heavy.PLAN,
)
def plan_make_room(call: Call) -> webob.Response:
    """Plan the moves, or else the evictions, after which a request or a cluster fits."""
    body, types = call.body, _types_in(call, "evictable")
    if ("request" in body) == ("cluster" in body):
        raise Invalid('Give either "request", a query, or "cluster", a body of POST /clusters.')
    if "request" in body:
        found = making_room.for_request(call.database, call.context, _terms(call), body["request"], types)
    else:
        with call.sight.errors(), shortfalls_shown():
            draft = clusters.cluster_draft(call, body["cluster"], "plans:make_room")
            found = making_room.for_cluster(call.database, call.context, _terms(call), draft, types)
    cluster = clusters.cluster_view(call, found.cluster, is_preview=True) if found.cluster else None
    return call.json(plans_json.room_view(found) | {"cluster": cluster}, modified=None)


@routes.add(
    "POST",
    "/plans/survive",
    "plans:survive",
    query=NO_QUERY,
    body=_body({}, label=LABEL_KEYS),
    answers={200: plans_json.SURVIVALS},
    heavy=Heavy.PLAN,
)
def plan_survive(call: Call) -> webob.Response:
    """Say for each host, or each value of a label, whether its consumers could go elsewhere if it failed."""
    found = planning.survive(call.database, call.context, _terms(call), call.body.get("label"))
    return call.json(plans_json.survivals_view(found), modified=None)


@routes.add(
    "POST",
    "/plans/capacity",
    "plans:capacity",
    query=NO_QUERY,
    body=_body({"request": REQUEST}, by=LABEL_KEY),
    answers={200: insight_json.CAPACITY},
    heavy=Heavy.PLAN,
)
def plan_capacity(call: Call) -> webob.Response:
    """Count how many such requests would fit if a fleet document were applied."""
    body = call.body
    found, notes = planning.capacity(call.database, call.context, _terms(call), body["request"], body.get("by"))
    return counted_answer(call, insight_json.capacity_view(found, notes))


def _terms(call: Call) -> Terms:
    body, assumption = call.body, None
    if "assuming" in body:
        try:
            assumption = Assumption(check_fleet(body["assuming"]), call.settings.limits.max_tree_depth)
        except Invalid as error:
            raise type(error)(f"assuming: {error.detail}") from None
    moves = MoveRules(
        frozenset(body.get("keep_labels", ())),
        frozenset(body.get("keep_traits", ())),
        frozenset(body.get("drop_traits", ())),
        frozenset(map(_aggregate, body.get("drop_aggregates", ()))),
        body.get("strategy", MoveRules().strategy),
    )
    return Terms(assumption, PlanRules(moves, _types_in(call, "immovable"), stated_by_consumer(body)))


def _types_in(call: Call, field: str) -> frozenset[str]:
    return frozenset(call.body.get(field, {}).get("consumer_types", ()))


def _aggregate(text: str) -> str:
    if found := text if is_label(text) else canonical_uuid(text):
        return found
    raise Invalid(f"drop_aggregates: {text[:80]!r} is neither an aggregate's UUID nor a label such as zone=a.")
