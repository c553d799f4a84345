"""A rebalance and a roll, carried out with a real Nova."""

import shlex
import sys

import pytest

from tests.external.nova.rig import provider_of, running_cloud

HOSTS = {name: {"vcpus": 16} for name in "abc"}
UPGRADE = """
import pathlib, sys, requests
folder, nova, name = pathlib.Path(sys.argv[1]), *sys.argv[2:]
headers = {"X-Auth-Project-Id": "admin", "X-Auth-User": "admin"}
listed = requests.get(f"{nova}/v2.1/servers?all_tenants=1&host={name.partition('.')[0]}", headers=headers).json()
with (folder / "log").open("a") as log:
    print(name, len(listed["servers"]), file=log)
sys.exit(len((folder / "log").read_text().splitlines()) == 2)
"""
"""Notes each host with the number of its servers, and fails when it is called for the second time."""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    # Nova's scheduler would see a migrated server on its old host until a periodic task has run, and none runs here.
    options = {"filter_scheduler": {"track_instance_changes": False}}
    with running_cloud(tmp_path_factory.mktemp("nova"), HOSTS, options=options) as cloud:
        yield cloud


@pytest.fixture
def cloud(running):
    running.clear()
    return running


def places(cloud):
    return {name: host for name, (host, _) in cloud.servers().items()}


def test_balance_spreads_servers_and_consolidate_keeps_a_group_apart(cloud):
    flavor, group = cloud.flavor(vcpus=4), cloud.group("anti-affinity")
    cloud.boot("left", "a", flavor, group)
    for name in "web", "db":
        cloud.boot(name, "a", flavor)
    assert "moved: 2;" in cloud.command("plan", "rebalance", "balance", "--execute")
    assert sorted(places(cloud).values()) == ["a", "b", "c"]
    assert "moved: 0;" in cloud.command("plan", "rebalance", "balance", "--execute")
    cloud.boot("right", places(cloud)["web"], cloud.flavor(), group)
    assert "0 before, 1 now" in cloud.command("plan", "rebalance", "consolidate", "--no-survive", "--execute")
    assert places(cloud)["left"] != places(cloud)["right"]


def test_a_roll_stops_at_a_failure_and_goes_on_from_there(cloud, tmp_path):
    flavor, group = cloud.flavor(), cloud.group("anti-affinity")
    servers = [cloud.boot(host, host, flavor, group if host != "c" else None) for host in HOSTS]
    program = shlex.join([sys.executable, "-c", UPGRADE, str(tmp_path), cloud.url])
    words = "plan", "rolling", "--execute", "--each-host", program
    assert "stays cordoned" in cloud.command(*words, status=1)
    [failed] = [one["provider_name"] for one in cloud.placement.get("/cordons")["cordons"]]
    assert "the rolling run is complete" in cloud.command(*words)
    calls = (tmp_path / "log").read_text().splitlines()
    assert sorted(calls) == sorted(f"{name} 0" for name in [*map(provider_of, HOSTS), failed])
    assert not cloud.placement.get("/cordons")["cordons"]
    assert places(cloud)["a"] != places(cloud)["b"]
    assert {status for server in servers for status in cloud.migrations(server)} == {"completed"}
