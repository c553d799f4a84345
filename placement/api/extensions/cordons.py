"""Cordons."""

from typing import Any

import webob

from placement.api.extensions.shared import NO_QUERY, TIME
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.records import Cordon
from placement.model.times import format_time
from placement.services import cordons

routes = Routes(extension=True)

MAX_LISTED_CONSUMERS = 100

_ONE = "/cordons/{uuid}"
_REASON = {"reason": {**schema.TEXT, "minLength": 1, "maxLength": 1000}}
_CORDON = schema.record(
    {
        "provider_uuid": schema.UUID,
        "provider_name": schema.TEXT,
        "root_provider_uuid": schema.UUID,
        "root_provider_name": schema.TEXT,
        **_REASON,
        "user_id": schema.TEXT,
        "created_at": TIME,
        "consumers": schema.array(schema.UUID),
        "consumer_count": schema.nullable(schema.INTEGER),
    },
    title="Cordon",
)


@routes.add(
    "GET", "/cordons", "cordons:list", query=NO_QUERY, answers={200: schema.record({"cordons": schema.array(_CORDON)})}
)
def list_cordons(call: Call) -> webob.Response:
    """List the cordons, each with the consumers under it."""
    return call.json({"cordons": _views(call, call.database.read(cordons.everyone))})


@routes.add("PUT", _ONE, "cordons:update", query=NO_QUERY, body=always(schema.record(_REASON)), answers={200: _CORDON})
def put_cordon(call: Call, uuid: str) -> webob.Response:
    """Keep a provider and those under it out of every query, or change the reason."""
    listed = call.database.write(cordons.put, uuid, call.body["reason"], call.owner.user_id)
    return call.json(_views(call, [listed])[0])


@routes.add("DELETE", _ONE, "cordons:delete", query=NO_QUERY, produces=None, answers={204: None})
def delete_cordon(call: Call, uuid: str) -> webob.Response:
    """Let queries find a provider again."""
    call.database.write(cordons.remove, uuid)
    return call.empty()


def _views(call: Call, found: list[cordons.Listed]) -> list[dict[str, Any]]:
    sees_consumers = call.sight.all_owners("consumers:list")
    return [_view(cordon, consumers if sees_consumers else None) for cordon, consumers in found]


def _view(cordon: Cordon, consumers: list[str] | None) -> dict[str, Any]:
    return {
        "provider_uuid": cordon.provider_uuid,
        "provider_name": cordon.provider_name,
        "root_provider_uuid": cordon.root_uuid,
        "root_provider_name": cordon.root_name,
        "reason": cordon.reason,
        "user_id": cordon.user_id,
        "created_at": format_time(cordon.created_at),
        "consumers": (consumers or [])[:MAX_LISTED_CONSUMERS],
        "consumer_count": None if consumers is None else len(consumers),
    }
