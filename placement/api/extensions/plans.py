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
from placement.services.clusters.changes import ClusterState
from placement.services.plans import making_room, planning, rebalancing, surviving
from placement.services.plans.assuming import Assumption
from placement.services.plans.setting import Terms
from placement.services.workloads import PlanRules

routes = Routes(extension=True)

MAX_HOSTS = 100_000
MAX_MOVES, _DEFAULT_MOVES = 10_000, 50
_MAX_NAMES = 100
_SURVIVE = schema.nullable(LABEL_KEYS)
_CLUSTER = {"type": "object", "description": "A body of POST /clusters."}
_GOAL_OF_FIELD = {"request": "defragment", "cluster": "defragment", "classes": "balance"}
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
    body=_body(
        {}, hosts=schema.array(schema.UUID, minItems=1, maxItems=MAX_HOSTS), label=schema.TEXT, survive=_SURVIVE
    ),
    answers={200: plans_json.DRAIN},
    heavy=Heavy.PLAN,
)
def plan_drain(call: Call) -> webob.Response:
    """Plan the moves that empty some hosts, cells or devices."""
    if ("hosts" in call.body) == ("label" in call.body):
        raise Invalid('Give either "hosts", a list of provider UUIDs, or "label", such as "rack=r1".')
    hosts = [*map(validation.uuid_of, call.body.get("hosts", ()))] or Label(*parse_label(call.body["label"]))
    found = planning.drain(call.database, call.context, _terms(call), hosts, call.body.get("survive", surviving.HOST))
    return call.json(plans_json.drain_view(found), modified=None)


@routes.add(
    "POST",
    "/plans/make_room",
    "plans:make_room",
    query=NO_QUERY,
    body=_body({}, request=REQUEST, cluster=_CLUSTER, evictable=_TYPES),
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
    cluster = clusters.cluster_view(call, ClusterState(found.cluster), is_preview=True) if found.cluster else None
    return call.json(plans_json.room_view(found) | {"cluster": cluster}, modified=None)


@routes.add(
    "POST",
    "/plans/rebalance",
    "plans:rebalance",
    query=NO_QUERY,
    body=_body(
        {"goal": schema.choice(rebalancing.GOALS, "RebalanceGoal")},
        max_moves={**schema.INTEGER, "minimum": 0, "maximum": MAX_MOVES},
        label=schema.TEXT,
        survive=_SURVIVE,
        request=REQUEST,
        cluster=_CLUSTER,
        classes=schema.array(schema.NAME, minItems=1, maxItems=_MAX_NAMES),
    ),
    answers={200: plans_json.REBALANCE},
    heavy=Heavy.PLAN,
)
def plan_rebalance(call: Call) -> webob.Response:
    """Plan a bounded number of moves that defragment, consolidate, balance or repair the fleet."""
    body, goal = call.body, call.body["goal"]
    for field, its_goal in _GOAL_OF_FIELD.items():
        if field in body and goal != its_goal:
            raise Invalid(f'"{field}" belongs to the goal {its_goal}, and not to {goal}.')
    if goal == "defragment" and ("request" in body) == ("cluster" in body):
        raise Invalid('defragment needs either "request", a query, or "cluster", a body of POST /clusters.')
    with call.sight.errors(), shortfalls_shown():
        wish = rebalancing.Wish(
            goal,
            int(body.get("max_moves", _DEFAULT_MOVES)),
            _label(call),
            body.get("survive", surviving.HOST if goal == "consolidate" else None),
            "survive" not in body,
            body.get("request"),
            clusters.cluster_draft(call, body["cluster"], "plans:rebalance") if "cluster" in body else None,
            body.get("classes", ()),
        )
        found = rebalancing.plan(call.database, call.context, _terms(call), wish)
    return call.json(plans_json.rebalance_view(found), modified=None)


@routes.add(
    "POST",
    "/plans/rolling",
    "plans:rolling",
    query=NO_QUERY,
    body=_body(
        {},
        max_hosts={**schema.INTEGER, "minimum": 1, "maximum": MAX_HOSTS},
        label=schema.TEXT,
        done=schema.array(schema.UUID, maxItems=MAX_HOSTS),
        next_wave=schema.array(schema.UUID, maxItems=MAX_HOSTS),
    ),
    answers={200: plans_json.ROLLING},
    heavy=Heavy.PLAN,
)
def plan_rolling(call: Call) -> webob.Response:
    """Plan waves of moves in which every host is empty once."""
    body = call.body
    wish = rebalancing.RollWish(
        int(body.get("max_hosts", 1)),
        _label(call),
        list(map(validation.uuid_of, body.get("done", ()))),
        list(map(validation.uuid_of, body["next_wave"])) if "next_wave" in body else None,
    )
    found = rebalancing.roll(call.database, call.context, _terms(call), wish)
    return call.json(plans_json.rolling_view(found), modified=None)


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
    found = surviving.survive(call.database, call.context, _terms(call), call.body.get("label"))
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


def _label(call: Call) -> Label | None:
    return Label(*parse_label(call.body["label"])) if "label" in call.body else None


def _types_in(call: Call, field: str) -> frozenset[str]:
    return frozenset(call.body.get(field, {}).get("consumer_types", ()))


def _aggregate(text: str) -> str:
    if found := text if is_label(text) else canonical_uuid(text):
        return found
    raise Invalid(f"drop_aggregates: {text[:80]!r} is neither an aggregate's UUID nor a label such as zone=a.")
