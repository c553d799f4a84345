"""consumers and events against a real server."""

import json
import subprocess
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from placement.client import Client, CursorExpired
from tests import harness
from tests.api.extensions.test_consumers import make_older, put
from tests.claims import claim, fleet, hosts
from tests.cli.commands.test_scheduling_commands import NASTY, SHOWN, placement
from tests.harness import new_uuid

__all__ = ["placement"]
DAY = 86400


@pytest.fixture
def host(server):
    return fleet(server, hosts("h1", {"rack": "r1"}, children=[hosts("cell", VCPU=64)]), hosts("h2", VCPU=1))["cell"]


@pytest.fixture
def aged(server, host, session_database):
    def make(seconds, on=host, **fields):
        consumer = put(server, {on: {"VCPU": 1}}, **fields)
        make_older(SimpleNamespace(database=session_database[1]), consumer, seconds)
        return consumer

    return make


def test_consumers(placement, aged):
    old, young = aged(3 * DAY, project_id=NASTY), aged(0)
    assert f"{old}\tINSTANCE\t{SHOWN}\t3d\t-\tcell VCPU:1\n{young}\t" in placement("consumers", "--host", "h1")
    assert young not in placement("consumers", "--label", "rack=r1", "--older-than", "2d")
    assert json.loads(placement("consumers", "--host", "h2", "--format", "json")) == {"consumers": []}
    assert "No host is named 'h3'" in placement("consumers", "--host", "h3", status=1)
    gone = new_uuid()
    assert gone in placement("consumers", "--host", gone, status=1)
    assert placement("events", "--host", gone) == ""


def test_consumers_at_an_earlier_time(server, placement, host):
    def held(*options):
        listed = json.loads(placement("consumers", "--host", "h1", *options, "--format", "json"))["consumers"]
        return {one["uuid"]: (one["allocations"], one["provider_names"][host]) for one in listed}

    def rewrite(consumer, provider, amount):
        server.claim({provider: {"VCPU": amount}}, consumer, consumer_generation=1)

    other = server.get("/resource_providers?name=h2")["resource_providers"][0]["uuid"]
    _, ends, grows, leaves = (put(server, {host: {"VCPU": 1}}) for _ in range(4))
    arrives = put(server, {other: {"VCPU": 1}})
    time.sleep(0.01)
    moment, then = datetime.now(UTC).isoformat(), held()
    time.sleep(0.01)
    server.call("DELETE", f"/allocations/{ends}", expect=204)
    for change in (grows, host, 2), (arrives, host, 1), (leaves, other, 1):
        rewrite(*change)
    late = put(server, {host: {"VCPU": 1}})
    assert held("--at", moment) == then != held() == held("--at", "2999-01-01")
    assert late in placement("events", "--since", "yesterday", "--until", "2999-01-01")
    assert late not in placement("events", "--since", "1h", "--until", moment)
    assert "the oldest event is from" in placement("consumers", "--host", "h1", "--at", "1d", status=1)
    assert "--at needs --host" in placement("consumers", "--at", "1h", status=1)


def test_earlier_consumers_of_a_host_that_is_gone_or_has_lost_a_part(server, placement, host):
    other = server.get("/resource_providers?name=h2")["resource_providers"][0]["uuid"]
    consumer = put(server, {other: {"VCPU": 1}})
    time.sleep(0.01)
    at = "--at", datetime.now(UTC).isoformat()
    time.sleep(0.01)
    for path in f"/allocations/{consumer}", f"/resource_providers/{other}":
        server.call("DELETE", path, expect=204)
    assert f"{consumer}\tINSTANCE" in placement("consumers", "--host", other, *at)
    server.call("PUT", f"/resource_providers/{host}", {"name": "cell", "parent_provider_uuid": None}, expect=200)
    for name in "h1", "cell":
        assert "cell became a root" in placement("consumers", "--host", name, *at, status=1)


def test_events(server, placement, host):
    placement("cordon", "add", "h2", "--reason", NASTY)
    consumer = claim(server, ttl=600)["consumer_uuid"]
    placement("claim", "renew", consumer, "--ttl", "900")
    assert placement("events", "--host", "h2", "--last", "1").endswith(f"Z  h2 was cordoned: {SHOWN}. (by admin)\n")
    assert "renewed" not in placement("events") and "renewed" in placement("events", "--consumer", consumer)
    assert placement("events", "--since", "1h") == placement("events") != placement("events", "--since", "2999-01-01")
    first, *rest = placement("events", "--format", "json").splitlines()
    assert placement("events", "--format", "json", "--after", json.loads(first)["cursor"]).splitlines() == rest
    with Client(server.url) as client, pytest.raises(CursorExpired):
        client.list_events(after="12345")


def test_following(server, host):
    command = [harness.BIN / "placement", "events", "--follow", "--last", "1", "--url", server.url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "was created" in process.stdout.readline()
            consumer = claim(server)["consumer_uuid"]
            assert f"The CLAIM {consumer} of project p took VCPU:2 on cell." in process.stdout.readline()
        finally:
            process.kill()
