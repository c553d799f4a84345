"""Writes the steps of a plan into the allocations."""

import webob

from placement.api.access import work
from placement.api.extensions.constraints_json import BY_CONSUMER, stated_by_consumer
from placement.api.extensions.plans_json import EVICTION, MOVE
from placement.api.extensions.shared import ALLOCATIONS, NO_QUERY, allocations_in
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.services import moves

routes = Routes(extension=True)

MAX_STEPS = 10_000

_WHO = {"consumer_uuid": schema.UUID, "consumer_generation": schema.nullable(schema.INTEGER)}
_WHERE = {"allocations": ALLOCATIONS}


def _steps(needed: dict[str, schema.Schema], of_a_plan: schema.Schema) -> schema.Schema:
    """A plan's entries can be sent as they are. Their other fields are ignored."""
    others: dict[str, schema.Schema] = {name: {} for name in of_a_plan["properties"] if name not in needed}
    return schema.array(schema.record(needed, others), maxItems=MAX_STEPS)


_BODY = schema.record(
    {}, {"evictions": _steps(_WHO, EVICTION), "moves": _steps(_WHO | _WHERE, MOVE), "constraints": BY_CONSUMER}
)
_APPLIED = schema.record(dict.fromkeys(moves.Applied._fields, schema.array(schema.UUID)), title="AppliedMoves")


@routes.add("POST", "/moves", "moves:apply", query=NO_QUERY, body=always(_BODY), answers={200: _APPLIED})
def apply_moves(call: Call) -> webob.Response:
    """Write a plan's evictions and then its moves, all or none, each checked against room and constraints."""
    evictions = call.body.get("evictions", ())
    call.policy.require_work(work.RELEASE if evictions else (), call.identity)
    steps = [
        moves.Move(
            validation.uuid_of(step["consumer_uuid"]),
            step["consumer_generation"],
            allocations_in(step),
        )
        for step in [*evictions, *call.body.get("moves", ())]
    ]
    with call.sight.errors():
        applied = moves.apply(call.database, call.context, steps, stated_by_consumer(call.body))
    return call.json(applied._asdict(), modified=None)
