"""consumers, events and leaks against a real server."""

import json
import os
import subprocess
import time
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


def held(server):
    return {one["uuid"] for one in server.get("/consumers")["consumers"]}


def test_consumers(placement, aged):
    old, young = aged(3 * DAY, project_id=NASTY), aged(0)
    assert f"{old}\tINSTANCE\t{SHOWN}\t3d\t-\tcell VCPU:1\n{young}\t" in placement("consumers", "--host", "h1")
    assert young not in placement("consumers", "--label", "rack=r1", "--older-than", "2d")
    assert json.loads(placement("consumers", "--host", "h2", "--format", "json")) == {"consumers": []}
    assert "No host is named 'h3'" in placement("consumers", "--host", "h3", status=1)
    gone = new_uuid()
    assert gone in placement("consumers", "--host", gone, status=1)
    assert placement("events", "--host", gone) == ""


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


def test_leaks(server, placement, aged, tmp_path):
    live = [aged(DAY), aged(5 * DAY, consumer_type="unknown"), aged(9 * DAY)]
    leaked = [aged(DAY), aged(3 * DAY, consumer_type="unknown")]
    unsure = aged(5 * DAY + 5, consumer_type="unknown")
    kept = [aged(60), aged(DAY, consumer_type="MIGRATION"), aged(DAY, consumer_type="TASK")]
    (servers := tmp_path / "live.txt").write_text(
        "\ufeffID\r\n" + "".join(f"{one.upper()} a name\r\n\r\n" for one in live)
    )
    found = placement("leaks", "find", str(servers), status=2)
    assert f"spared {unsure}: may be a migration" in found and "leaked: 2; spared: 3; live: 3" in found
    assert len(held(server)) == 9
    assert all(
        f"released {one}" in printed for printed in [placement("leaks", "release", str(servers))] for one in leaked
    )
    assert held(server) == {*live, unsure, *kept}
    (migrations := tmp_path / "migrations.txt").write_text(unsure)
    placement("leaks", "find", str(servers), "--migrations", str(migrations))
    migrations.write_text("")
    placement("leaks", "release", str(servers), "--migrations", str(migrations))
    assert held(server) == {*live, *kept}


def test_a_doubtful_list_releases_nothing(server, placement, aged, tmp_path):
    consumers, path = {aged(DAY) for _ in range(3)}, tmp_path / "live.txt"
    causes = {
        b"\n": "is empty",
        f"{min(consumers)}\nMissing value auth-url\n".encode(): "line 2",
        f"id {min(consumers)}\n".encode(): "line 1",
        " ".join(consumers).encode(): "The line has 3 UUIDs",
        min(consumers).encode("utf-16"): "not UTF-8",
        min(consumers).encode(): "More consumers would be released (2) than the list keeps (1)",
    }
    for content, cause in causes.items():
        path.write_bytes(content)
        assert cause in placement("leaks", "release", str(path), status=1)
    os.utime(path, (time.time() - 2 * DAY,) * 2)
    assert "leaked: 0; spared: 2" in placement("leaks", "release", str(path), "--force")
    assert held(server) == consumers
    path.touch()
    placement("leaks", "release", str(path), "--force")
    assert held(server) == {min(consumers)}


def test_a_leak_that_changes_before_its_release_is_left(server, host, aged):
    leak = aged(DAY)
    with Client(server.url) as client:
        found = client.find_leaks([aged(DAY), new_uuid()])
        server.claim({host: {"VCPU": 2}}, leak, consumer_generation=1)
        assert [one["uuid"] for one in found["leaked"]] == [leak] and client.release_leaks(found) == []
    assert leak in held(server)


def listing(tmp_path, uuids):
    (path := tmp_path / "live.txt").write_text("\n".join(uuids))
    return str(path)


def test_an_untyped_migration_is_spared_when_only_its_host_is_looked_at(server, placement, aged, tmp_path):
    migration, neighbour = aged(DAY + 5, consumer_type="unknown"), aged(9 * DAY)
    target = server.get("/resource_providers?name=h2")["resource_providers"][0]["uuid"]
    moved = aged(DAY, on=target, consumer_type="unknown")
    for narrowed in ("--host", "h1"), ("--label", "rack=r1"):
        printed = placement("leaks", "release", listing(tmp_path, [moved, neighbour]), *narrowed)
        assert f"spared {migration}: may be a migration" in printed and migration in held(server)


def test_a_list_of_one_project_or_of_one_page_releases_nothing(server, placement, aged, tmp_path):
    own, other = [aged(DAY), aged(DAY)], aged(DAY, project_id="other")
    for narrowed in (), ("--host", "h1"):
        assert "--all-projects" in placement("leaks", "release", listing(tmp_path, own), *narrowed, status=1)
    page = listing(tmp_path, [own[0], other, *(new_uuid() for _ in range(998))])
    assert "--limit -1" in placement("leaks", "release", page, status=1)
    assert held(server) == {*own, other}
    placement("leaks", "release", page, "--force")
    assert held(server) == {own[0], other}


def test_a_list_that_is_redirected_keeps_its_age(server, aged, tmp_path):
    aged(DAY)
    path = listing(tmp_path, [aged(9 * DAY)])
    os.utime(path, (time.time() - 2 * DAY,) * 2)
    with open(path) as stream:
        printed = subprocess.check_output(
            [harness.BIN / "placement", "leaks", "find", "-", "--url", server.url], stdin=stream
        )
    assert b"leaked: 0; spared: 1" in printed
