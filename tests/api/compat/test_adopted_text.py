"""An adopted database may hold text that we would refuse. Answers that show it are still whole JSON."""

import json
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from placement.db import tables
from placement.services import schema
from tests import oracle
from tests.harness import new_uuid

ENDINGS = ["\n", '"', "\\", "%s%", "\xe9\U0001f680", "\x01\x7f"]


def raw(api, path, version="1.39"):
    """Not held to the route's schema, which these names break."""
    reply = api._send("GET", path, None, {"X-Auth-Token": "admin", "OpenStack-API-Version": f"placement {version}"})
    assert (reply.status, int(reply.headers["Content-Length"])) == (200, len(reply.body)), reply.body
    return reply.body


@pytest.fixture(params=ENDINGS, ids=ascii)
def odd(api, request):
    """Gives a class, a trait and three providers' UUIDs an odd ending, and returns it."""
    zone = new_uuid()
    host = api.provider("host", aggregates=[zone])
    api.provider("cell", host, ["CUSTOM_T"], CUSTOM_A=4)
    api.provider("pool", traits=[oracle.SHARING], aggregates=[zone], DISK_GB=4)
    api.provider("flat", CUSTOM_A=4)

    def spoil(tx):
        for table, name in (tables.resource_classes, "CUSTOM_A"), (tables.traits, "CUSTOM_T"):
            tx.run(table.update().where(table.c.name == name), name=name + request.param)
        for name in "host", "cell", "pool", "flat":
            tx.run(tables.providers.update().where(tables.providers.c.name == name), uuid=name + request.param)

    api.database.write(spoil)
    schema.sync(api.database)
    return request.param


def test_candidates_are_escaped_from_fresh_and_from_cached_trees(api, odd):
    host, cell, pool, flat, name = (word + odd for word in ("host", "cell", "pool", "flat", "CUSTOM_A"))
    path = f"/allocation_candidates?resources={quote(name)}:1"
    for _ in range(2):
        answer = json.loads(raw(api, f"{path},DISK_GB:1"))
        [request] = answer["allocation_requests"]
        assert request["allocations"] == {cell: {"resources": {name: 1}}, pool: {"resources": {"DISK_GB": 1}}}
        assert sorted(request["mappings"][""]) == [cell, pool]
        assert answer["provider_summaries"][cell] == {
            "resources": {name: {"capacity": 4, "used": 0}},
            "traits": [f"CUSTOM_T{odd}"],
            "root_provider_uuid": host,
            "parent_provider_uuid": host,
        }
        for version in "1.10", "1.17", "1.28", "1.29":
            assert name in json.loads(raw(api, path, version))["provider_summaries"][flat]["resources"]


def test_links_can_be_followed(api, odd):
    for collection in "resource_classes", "resource_providers":
        last = json.loads(raw(api, f"/{collection}"))[collection][-1]
        assert json.loads(raw(api, last["links"][0]["href"])) == last


def test_other_answers_are_whole(api, odd):
    query = f"resources={quote(f'CUSTOM_A{odd}')}:5"
    for path in "/traits", "/provider_trees", f"/allocation_candidates/explain?{query}":
        assert json.dumps(odd)[1:-1] in json.dumps(json.loads(raw(api, path)))
    assert list(text_string_to_metric_families(raw(api, "/metrics").decode()))
