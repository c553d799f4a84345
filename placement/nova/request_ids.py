"""Finds the ids of the requests that Nova has had for a server. Nova passes such an id on when it asks for room."""

import re

from placement.nova.api import Api

_NEWEST_ACTIONS = 20


def servers_called(api: Api, text: str) -> list[str]:
    """Returns the UUIDs of the servers of any project that have this name."""
    # Nova reads a name as a pattern, in the dialect of its database. A dot means the same in all of them.
    listed = api.pages("/servers", "servers", "id", all_tenants=1, name=re.sub(r"[^A-Za-z0-9-]+", ".+", text))
    return [one["id"] for one in listed if one["name"] == text]


def of_server(api: Api, uuid: str) -> list[str]:
    """Returns the ids of a server's latest actions, newest first. Nova also has those of a deleted server."""
    found = api.find(f"/servers/{uuid}/os-instance-actions") or {"instanceActions": []}
    return [one["request_id"] for one in found["instanceActions"][:_NEWEST_ACTIONS]]
