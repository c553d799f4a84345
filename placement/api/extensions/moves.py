"""Writes the steps of a plan into the allocations, and settles the moves that are held."""

import webob

from placement.api.access import work
from placement.api.extensions.constraints_json import BY_CONSUMER, stated_by_consumer
from placement.api.extensions.plans_json import EVICTION, MOVE
from placement.api.extensions.shared import ALLOCATIONS, NO_QUERY, allocations_in, allocations_view
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.names import canonical_uuid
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
    {},
    {
        "evictions": _steps(_WHO, EVICTION),
        "moves": _steps(_WHO | _WHERE, MOVE),
        "constraints": BY_CONSUMER,
        "hold": schema.BOOLEAN,
    },
)
_APPLIED = schema.record(dict.fromkeys(moves.Applied._fields, schema.array(schema.UUID)), title="AppliedMoves")
_HELD = schema.record(
    {name: field for name, field in MOVE["properties"].items() if name not in ("mappings", "batch")}, title="HeldMove"
)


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
        applied = moves.apply(
            call.database, call.context, steps, stated_by_consumer(call.body), call.body.get("hold", False)
        )
    return call.json(applied._asdict(), modified=None)


@routes.add("GET", "/moves", "moves:list", query=NO_QUERY, answers={200: schema.record({"moves": schema.array(_HELD)})})
def list_held_moves(call: Call) -> webob.Response:
    """List the moves whose consumers hold both rooms."""
    held = [
        {
            "consumer_uuid": consumer.uuid,
            "consumer_generation": consumer.generation,
            "consumer_type": consumer.consumer_type,
            **consumer.owner._asdict(),
            "from": source.uuid,
            "from_name": source.name,
            "to": target.uuid,
            "to_name": target.name,
            "allocations": allocations_view(allocations),
        }
        for consumer, source, target, allocations in call.database.read(moves.list_held)
    ]
    return call.json({"moves": held})


@routes.add("POST", "/moves/{uuid}/confirm", "moves:apply", query=NO_QUERY, produces=None, answers={204: None})
def confirm_move(call: Call, uuid: str) -> webob.Response:
    """Free the old room of a held move."""
    call.database.write(moves.settle, canonical_uuid(uuid) or uuid, True)
    return call.empty()


@routes.add("POST", "/moves/{uuid}/revert", "moves:apply", query=NO_QUERY, produces=None, answers={204: None})
def revert_move(call: Call, uuid: str) -> webob.Response:
    """Free the new room of a held move."""
    call.database.write(moves.settle, canonical_uuid(uuid) or uuid, False)
    return call.empty()
