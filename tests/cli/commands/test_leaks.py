"""leaks against a real server."""

import contextlib
import json
import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from placement.cli.main import main
from placement.client import Client, Invalid
from tests import harness
from tests.api.extensions.test_consumers import make_older
from tests.claims import claim
from tests.cli.commands.test_day_two_commands import DAY, aged, host
from tests.cli.commands.test_scheduling_commands import placement
from tests.harness import new_uuid

__all__ = ["aged", "host", "placement"]
HOUR = 3600
UNTYPED = {"consumer_type": "unknown"}


@pytest.fixture
def listing(tmp_path):
    def write(lines, name="live.txt"):
        (path := tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return str(path)

    return write


def held(server):
    return {one["uuid"] for one in server.get("/consumers")["consumers"]}


def stamp(seconds_ago=0):
    return f"# listed at {datetime.now(UTC) - timedelta(seconds=seconds_ago):%FT%TZ}"


def test_leaks(server, placement, aged, tmp_path):
    live, leak = [aged(DAY), aged(5 * DAY, **UNTYPED), aged(9 * DAY)], aged(2 * DAY)
    kept = [aged(60), aged(DAY, consumer_type="MIGRATION"), aged(DAY, consumer_type="TASK")]
    (servers := tmp_path / "live.txt").write_text(
        "\ufeffID\r\n" + "".join(f"{one.upper()} a name\r\n\r\n" for one in live)
    )
    assert "leaked: 1; spared: 2; live: 3" in placement("leaks", "find", str(servers), status=2)
    assert leak in held(server)
    assert f"released {leak}" in placement("leaks", "release", str(servers))
    assert held(server) == {*live, *kept}
    placement("leaks", "find", str(servers))


def test_a_bad_list_releases_nothing(server, placement, aged, tmp_path):
    consumers, path = [aged(DAY), aged(2 * DAY), aged(2 * DAY)], tmp_path / "live.txt"
    first = consumers[0]
    causes = {
        b"\n": "is empty",
        f"{first}\nMissing value auth-url\n".encode(): "line 2",
        f"id {first}\n".encode(): "line 1",
        " ".join(consumers).encode(): "The line has 3 UUIDs",
        first.encode("utf-16"): "not UTF-8",
        f"# listed at noon\n{first}".encode(): "no time with a zone",
        f"# listed at 2026-05-01T22:00\n{first}".encode(): "no time with a zone",
        f"{stamp(-HOUR)}\n{first}".encode(): "in the future",
        first.encode(): "More consumers would be released (2) than the list keeps (1)",
    }
    for content, cause in causes.items():
        path.write_bytes(content)
        assert cause in placement("leaks", "release", str(path), status=1)
    os.utime(path, (time.time() - 3 * DAY,) * 2)
    assert "leaked: 0; spared: 2" in placement("leaks", "release", str(path), "--force")
    assert held(server) == set(consumers)
    path.touch()
    placement("leaks", "release", str(path), "--force")
    assert held(server) == {first}


def test_a_list_that_lacks_a_whole_host_is_refused(server, placement, aged, listing):
    live, lost = [aged(DAY) for _ in range(3)], aged(2 * DAY, on=server.provider("far", VCPU=8))
    assert "no server of far" in placement("leaks", "find", listing(live), status=2)
    for narrowed in (), ("--project", "project"):
        assert "no server of far" in placement("leaks", "release", listing(live), *narrowed, status=1)
    assert lost in held(server)
    placement("leaks", "release", listing(live), "--deleted", listing([f"{lost} DELETED"], "deleted.txt"))
    assert held(server) == set(live)


def test_a_list_of_one_project_is_refused(server, placement, aged, listing):
    own, other = [aged(DAY), aged(DAY)], aged(2 * DAY, project_id="other")
    for narrowed in (), ("--host", "h1"):
        assert "--all-projects" in placement("leaks", "release", listing(own), *narrowed, status=1)
    assert other in held(server)


def test_a_list_through_a_pipe_needs_its_time(server, aged):
    live, booted, leak = [aged(DAY), aged(DAY)], aged(2 * HOUR), aged(2 * DAY)

    def release(lines, *options):
        command = [harness.BIN / "placement", "leaks", "release", "-", "--url", server.url, *options]
        return subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)

    refused = release(live)
    assert refused.returncode == 1 and "time of the list is not known" in refused.stderr
    assert held(server) == {*live, booted, leak}
    assert release(live, "--listed-at", "3h").returncode == 0
    assert held(server) == {*live, booted}


def test_a_copy_of_an_old_list_releases_no_newer_server(server, placement, aged, listing):
    live, booted = [aged(DAY), aged(DAY)], aged(2 * HOUR)
    assert "time of the list is not known" in placement("leaks", "release", listing(live), status=1)
    for options in (), ("--listed-at", "0s"):
        assert f"spared {booted}" in placement("leaks", "release", listing([stamp(3 * HOUR), *live]), *options)
    assert f"released {booted}" in placement("leaks", "release", listing([stamp(), *live]))


def test_a_list_that_is_redirected_keeps_its_age(server, aged, listing):
    aged(DAY)
    path = listing([aged(9 * DAY)])
    os.utime(path, (time.time() - 2 * DAY,) * 2)
    with open(path) as stream:
        printed = subprocess.check_output(
            [harness.BIN / "placement", "leaks", "find", "-", "--url", server.url], stdin=stream
        )
    assert b"leaked: 0; spared: 1" in printed


def test_one_of_five_untyped_servers_made_together_is_doubtful(server, placement, aged, listing):
    gone, *live = [aged(400 * DAY, **UNTYPED) for _ in range(5)]
    for action in ["find"], ["find", "--trust-list"], ["release", "--force"]:
        printed = placement("leaks", *action, listing(live), status=3)
        assert gone in printed.partition("\n\ndoubtful: 1 ")[2]
    found = json.loads(placement("leaks", "find", listing(live), "--format", "json", status=3))
    assert [one["consumer"]["uuid"] for one in found["doubtful"]] == [gone] and found["leaked"] == []
    assert "the list has that server" in placement("leaks", "release", listing(live), "--gone", live[0], status=1)
    placement("leaks", "release", listing(live), "--gone", gone)
    assert held(server) == set(live)


def test_an_evacuated_server_is_reported_and_keeps_its_room(server, placement, host, listing):
    server.claim({host: {"VCPU": 1}, server.provider("dead", VCPU=8): {"VCPU": 1}}, moved := new_uuid(), **UNTYPED)
    for action in ["find", "--host", "dead"], ["release", "--force"]:
        assert "dead VCPU:1" in placement("leaks", *action, listing([moved]), status=3).partition("evacuation")[2]
    assert len(server.get(f"/allocations/{moved}")["allocations"]) == 2


def test_of_the_untyped_only_what_nova_calls_deleted_is_released(server, placement, aged, listing):
    live, container, stopped, restorable, deleted = [aged(days * DAY, **UNTYPED) for days in range(1, 6)]
    placement("leaks", "release", listing([stamp(), live]), "--force", status=3)
    placement("leaks", "release", listing([stamp(), live]), "--force", "--type", "unknown", status=3)
    options = ["leaks", "release", listing([live]), "--deleted"]
    assert "-c Status" in placement(*options, listing([restorable, deleted], "deleted.txt"), status=1)
    assert len(held(server)) == 5
    lines = [f"{restorable} SOFT_DELETED", *(f"{one} DELETED" for one in (restorable, deleted, live))]
    printed = placement(*options, listing(["ID Status", *lines], "deleted.txt"), status=3)
    assert "leaked: 1; spared: 0; live: 2" in printed and "doubtful: 2" in printed
    assert held(server) == {live, container, stopped, restorable}


def test_a_trusted_list_needs_its_time_and_spares_migrations(server, placement, aged, listing):
    migration, neighbour = aged(DAY + 60, **UNTYPED), aged(9 * DAY, **UNTYPED)
    moved = aged(DAY, on=server.provider("target", VCPU=8), **UNTYPED)
    release = ["leaks", "release", listing([stamp(), moved, neighbour]), "--trust-list"]
    for narrowed in (), ("--host", "h1"), ("--label", "rack=r1"):
        assert "may be a migration" in placement(*release, *narrowed, status=3)
    release += ["--migrations", listing([f"{migration} finished"], "migrations.txt")]
    assert f"spared {migration}: a migration" in placement(*release)
    listing([], "migrations.txt")
    assert "soft-deleted" in placement(*release, status=1)
    release += ["--deleted", listing([], "deleted.txt")]
    assert "time of the list is not known" in placement(*release, status=1)
    listing([stamp()], "migrations.txt")
    assert f"released {migration}" in placement(*release)


def test_a_claim_with_novas_type_is_not_novas(server, placement, aged, listing, session_database):
    live, ours = aged(DAY, project_id="p"), claim(server, consumer_type="INSTANCE")["consumer_uuid"]
    make_older(SimpleNamespace(database=session_database[1]), ours, 2 * DAY)
    assert f"spared {ours}: a claim" in placement("leaks", "release", listing([live]), "--force")
    assert f"released {ours}" in placement("leaks", "release", listing([live]), "--type", "INSTANCE")


def test_the_client_has_the_same_guards(server, host, aged):
    live, leak = [aged(DAY)], aged(2 * DAY)
    with Client(server.url) as client:
        with pytest.raises(Invalid, match="time of the list is not known"):
            client.release_leaks(client.find_leaks(live))
        with pytest.raises(Invalid, match="needs a time zone"):
            client.find_leaks(live, listed_at=datetime(2026, 5, 1))
        with pytest.raises(Invalid, match="with its status"):
            client.find_leaks(live, deleted=[leak])
        found = client.find_leaks(live, listed_at=datetime.now(UTC))
        assert [one["uuid"] for one in found["leaked"]] == [leak]
        server.claim({host: {"VCPU": 2}}, leak, consumer_generation=1)
        assert client.release_leaks(found) == []  # it changed meanwhile
    assert leak in held(server)


def test_the_help_has_the_manuals_recipe(capsys):
    blocks = (Path(__file__).parents[3] / "docs/leaks.md").read_text().split("```")[1::2]
    recipe = [line for block in blocks[:2] for line in block.splitlines()[1:]]
    with contextlib.suppress(SystemExit):
        main(["leaks", "--help"])
    printed = capsys.readouterr().out
    assert len(recipe) == 6 and all(line in printed for line in recipe) and "--limit" not in printed
