"""Plans. They are asked for with POST, since they have bodies, and change nothing."""

import webob

from placement.api.extensions import insight_json, plans_json
from placement.api.extensions.insight import counted_answer
from placement.api.extensions.shared import LABEL_KEY, NO_QUERY, REQUEST
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import Heavy, Routes, always
from placement.engine.planners.specs import Keep
from placement.fleet import check_fleet
from placement.model import schema
from placement.model.errors import Invalid
from placement.model.labels import Label, parse_label
from placement.query.checking import SchemaAt
from placement.services.plans import planning
from placement.services.plans.assuming import Assumption

routes = Routes(extension=True)

MAX_HOSTS = 100_000
_MAX_NAMES = 100
_TERMS = {
    "assuming": {"type": "object", "description": "A fleet document, as POST /fleet takes it."},
    "keep_labels": schema.array(LABEL_KEY, maxItems=_MAX_NAMES),
    "keep_traits": schema.array(schema.NAME, maxItems=_MAX_NAMES),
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
    """Plan the moves that empty some hosts."""
    if ("hosts" in call.body) == ("label" in call.body):
        raise Invalid('Give either "hosts", a list of root UUIDs, or "label", such as "rack=r1".')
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
        {"request": REQUEST},
        evictable=schema.record({"consumer_types": schema.array(schema.NAME, maxItems=_MAX_NAMES)}),
    ),
    answers={200: plans_json.ROOM},
    heavy=Heavy.PLAN,
)
def plan_make_room(call: Call) -> webob.Response:
    """Plan the moves, or else the evictions, after which a request fits."""
    types = frozenset(call.body.get("evictable", {}).get("consumer_types", ()))
    plan = planning.make_room(call.database, call.context, _terms(call), call.body["request"], types)
    return call.json(plans_json.room_view(plan), modified=None)


@routes.add(
    "POST",
    "/plans/survive",
    "plans:survive",
    query=NO_QUERY,
    body=_body({}, label=LABEL_KEY),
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


def _terms(call: Call) -> planning.Terms:
    body, assumption = call.body, None
    if "assuming" in body:
        try:
            assumption = Assumption(check_fleet(body["assuming"]), call.settings.limits.max_tree_depth)
        except Invalid as error:
            raise type(error)(f"assuming: {error.detail}") from None
    return planning.Terms(
        assumption, Keep(frozenset(body.get("keep_labels", ())), frozenset(body.get("keep_traits", ())))
    )
