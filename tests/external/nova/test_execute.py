"""Plans, their execution and leaks, with a real Nova. CI runs the first test alone."""

import json
import signal

import pytest

from tests.external.nova.rig import provider_of, running_cloud
from tests.harness import claim_body, eventually, new_uuid

AVX = "HW_CPU_X86_AVX2"
NEEDS_AVX = "0b7e4f0c-5d5e-4a53-8a5c-6f2d1a9c7e11"
DRAIN = ("plan", "drain", provider_of("old"))
HOSTS = {"old": {"traits": [AVX]}, "roomy": {"vcpus": 64}, "fast": {"traits": [AVX]}, "third": {}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    options = {"scheduler": {"enable_isolated_aggregate_filtering": True, "limit_tenants_to_placement_aggregate": True}}
    images = {NEEDS_AVX: {f"trait:{AVX}": "required"}}
    with running_cloud(tmp_path_factory.mktemp("nova"), HOSTS, options=options, images=images) as cloud:
        yield cloud


@pytest.fixture
def cloud(running):
    running.clear()
    return running


def statuses(cloud, *servers):
    return [status for server in servers for status in cloud.migrations(server)]


def read_until(process, words):
    for line in process.stdout:
        if words in line:
            return
    pytest.fail(f"The command never printed {words!r}.")


def test_a_host_is_emptied_under_novas_rules(cloud):
    """The emptiest host is in another zone, and the next has a member of the group."""
    cloud.aggregate(["old", "fast", "third"], availability_zone="east")
    group, flavor = cloud.group("anti-affinity"), cloud.flavor()
    cloud.boot("partner", "third", flavor, group)
    apart = cloud.boot("apart", "old", flavor, group, availability_zone="east")
    stopped = cloud.boot("stopped", "old", flavor, imageRef=NEEDS_AVX)
    cloud.act(stopped, "os-stop")
    cloud.settled(stopped)
    assert "the goal is reached" in cloud.command(*DRAIN, "--execute")
    assert cloud.servers() == {
        "partner": ("third", "ACTIVE"),
        "apart": ("fast", "ACTIVE"),
        "stopped": ("fast", "SHUTOFF"),
    }
    assert statuses(cloud, apart, stopped) == ["completed", "confirmed"]
    assert [one["provider_name"] for one in cloud.placement.get("/cordons")["cordons"]] == [provider_of("old")]


def test_isolated_aggregates_and_tenants(cloud):
    cloud.aggregate(["roomy"], **{f"trait:{AVX}": "required"})
    cloud.aggregate(["old", "third"], filter_tenant_id="guest")
    servers = cloud.boot("guest", "old", project="guest"), cloud.boot("other", "old")
    cloud.command(*DRAIN, "--execute")
    assert cloud.servers() == {"guest": ("third", "ACTIVE"), "other": ("fast", "ACTIVE")}
    assert statuses(cloud, *servers) == ["completed"] * 2


def test_hard_affinity_stays_as_nova_insists_and_soft_affinity_moves_together(cloud):
    hard, soft = cloud.group("affinity"), cloud.group("soft-affinity")
    bound = cloud.boot("bound", "old", group=hard)
    for name in "first", "second":
        cloud.boot(name, "old", cloud.flavor(ram=8192), soft)
    printed = cloud.command(*DRAIN, "--execute", status=2)
    assert "has the policy affinity" in printed and "(bound)" in printed and not cloud.migrations(bound)
    assert cloud.servers()["first"] == cloud.servers()["second"] != ("old", "ACTIVE")
    cloud.act(bound, "os-migrateLive", {"host": "roomy", "block_migration": "auto"})
    eventually(lambda: cloud.migrations(bound) == ["error"])
    cloud.settled(bound)


def test_a_group_may_allow_two_on_a_host(cloud):
    group = cloud.group("anti-affinity", max_server_per_host=2)
    servers = [cloud.boot(f"s{at}", host, group=group) for at, host in enumerate(["old", "old", "roomy"])]
    cloud.aggregate(["third"], **{"trait:HW_CPU_X86_SGX": "required"})
    cloud.command(*DRAIN, "--execute", "--per-host", "2")
    assert statuses(cloud, *servers) == ["completed"] * 2


def test_paused_and_locked_servers_move_and_a_suspended_one_does_not(cloud):
    for action in "pause", "lock", "suspend":
        cloud.act(server := cloud.boot(action, "old"), action)
        cloud.settled(server)
    assert "the server is suspended" in cloud.command(*DRAIN, "--execute", status=2)
    after = {name: (host == "old", status) for name, (host, status) in cloud.servers().items()}
    assert after == {"pause": (False, "PAUSED"), "lock": (False, "ACTIVE"), "suspend": (True, "SUSPENDED")}


def test_a_host_that_is_down_is_no_target(cloud):
    server = cloud.boot("web", "old")
    ids = {one["host"]: one["id"] for one in cloud.call("GET", "/os-services?binary=nova-compute")["services"]}
    try:
        for host in "roomy", "fast":
            cloud.call("PUT", f"/os-services/{ids[host]}", {"forced_down": True})
        cloud.command(*DRAIN, "--execute")
    finally:
        for host in "roomy", "fast":
            cloud.call("PUT", f"/os-services/{ids[host]}", {"forced_down": False})
    assert (cloud.servers()["web"], cloud.migrations(server)) == (("third", "ACTIVE"), ["completed"])


def test_a_migration_under_way_is_waited_for_and_is_no_leak(cloud):
    server = cloud.boot("slow", "old")
    (hold := cloud.folder / "hold-slow").touch()
    cloud.act(server, "os-migrateLive", {"host": "third", "block_migration": "auto"})
    eventually(lambda: cloud.migrations(server) == ["running"])
    assert "which is under way" in cloud.command(*DRAIN, status=3)
    assert "spared: 1; live: 1" in cloud.command("leaks", "find", "--older-than", "0", "--trust-list")
    with cloud.start(*DRAIN, "--execute") as process:
        read_until(process, "waiting for Nova")
        hold.unlink()
        assert process.wait() == 0
    assert cloud.migrations(server) == ["completed"]


def test_a_failed_migration_is_named_and_stops_no_other(cloud):
    stubborn, _ = cloud.boot("stubborn", "old"), cloud.boot("willing", "old")
    (cloud.folder / "fail-stubborn").touch()
    left = cloud.command(*DRAIN, "--execute", status=1).partition("This is left:")[2]
    assert "ended as failed" in left and f"{stubborn} (stubborn)" in left and "willing" not in left
    assert cloud.servers()["stubborn"] == ("old", "ACTIVE") and cloud.servers()["willing"][0] != "old"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_an_interrupted_run_can_be_run_again(cloud, number, status):
    servers = [cloud.boot(name, "old") for name in ("one", "two")]
    for name in "one", "two":
        (cloud.folder / f"hold-{name}").touch()
    with cloud.start(*DRAIN, "--execute") as process:
        eventually(lambda: statuses(cloud, *servers) == ["running"])
        process.send_signal(number)
        if number == signal.SIGINT:
            read_until(process, "Interrupted")
        for name in "one", "two":
            (cloud.folder / f"hold-{name}").unlink()
        assert process.wait() == status
    assert len(statuses(cloud, *servers)) == 1
    cloud.command(*DRAIN, "--execute")
    assert statuses(cloud, *servers) == ["completed"] * 2


def test_only_our_own_cold_migration_is_confirmed(cloud):
    ours, theirs = cloud.boot("ours", "old"), cloud.boot("theirs", "old")
    for server, user in (ours, "admin"), (theirs, "colleague"):
        cloud.act(server, "migrate", {"host": "third"}, user=user)
        assert cloud.settled(server)["status"] == "VERIFY_RESIZE"
    assert "resize confirm" in cloud.command(*DRAIN, "--execute", status=3)
    assert statuses(cloud, ours, theirs) == ["confirmed", "finished"]


def test_leaks_need_no_list(cloud):
    live, deleted, stranger = cloud.boot("live", "old"), cloud.boot("deleted", "old"), new_uuid()
    [host] = cloud.placement.get(f"/allocations/{live}")["allocations"]
    cloud.call("DELETE", f"/servers/{deleted}")
    eventually(lambda: "deleted" not in cloud.servers())
    for uuid in deleted, stranger:
        body = claim_body({host: {"VCPU": 1}}, consumer_type="unknown")
        cloud.placement.call("PUT", f"/allocations/{uuid}", body, expect=204)
    find = ("leaks", "find", "--older-than", "0", "--format", "json")
    eventually(lambda: len(cloud.placement.get("/consumers?older_than=10")["consumers"]) == 3)
    found = json.loads(cloud.command(*find, status=2))
    assert [one["uuid"] for one in found["leaked"]] == [deleted]
    assert ([one["consumer"]["uuid"] for one in found["doubtful"]], found["live"]) == ([stranger], 1)
    cloud.command("leaks", "release", "--older-than", "0", "--gone", stranger)
    assert [one["uuid"] for one in cloud.placement.get("/consumers")["consumers"]] == [live]
