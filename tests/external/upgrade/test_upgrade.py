"""A database that a release wrote opens whole. Each release is installed from this repository's history."""

import contextlib
import io
import json
import subprocess
import tarfile
from unittest import mock

import pytest
import sqlalchemy as sa

from tests import claims, faults, harness, races
from tests.external import environments
from tests.harness import new_uuid

RELEASES = ["2212dcf", "028c5d3", "4b7ea92"]
"""Oldest first."""
RP = "/resource_providers"
FLEET = {
    "providers": [
        {
            "name": f"{site}-host[1:2]",
            "labels": {"site": site},
            "inventories": {"MEMORY_MB": {"total": 4096, "reserved": 512, "step_size": 256}},
            "children": [{"name": "{parent}-cell", "traits": ["CUSTOM_FAST"], "inventories": {"VCPU": 8}}],
        }
        for site in ("north", "south")
    ]
}
GROUP = {
    "name": "workers",
    "project_id": "project",
    "user_id": "user",
    "node_count": 2,
    "request": "resources=VCPU:2,MEMORY_MB:1024",
    "spread": {"label": "site", "max_per_host": 1},
}
FLEET_FILE = """
providers:
  - {name: "gpu[1:2]", labels: {rack: r1}, inventories: {PGPU: 4}}
  - {name: gpu3, labels: {rack: r2}, inventories: {PGPU: 4}}
  - {name: gpu4, labels: {rack: r3}, inventories: {PGPU: 4}}
  - {name: gpu3-nic, parent: gpu3, inventories: {SRIOV_NET_VF: 2}}
edits:
  - name: north-host1
    labels: {power: feed-1}
    traits: [CUSTOM_LICENSED]
    children: [{name: "{parent}-cell", inventories: {VCPU: {allocation_ratio: 2.0}}}]
"""
CLUSTER_FILE = """
name: train
within: [rack]
node_groups:
  - {name: masters, node_count: 2, request: "resources=PGPU:1", spread: {max_per_host: 1}}
  - {name: workers, node_count: 1, request: "resources=PGPU:2"}
"""
GPU = "resources=PGPU:1"
APART = {"key": "web", "label": "rack"}


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def released(release, tmp_path_factory):
    """The folder of a release's commands."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", release], cwd=environments.ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extractall(folder / "sources", filter="data")
    return environments.install(folder, "./sources[mysql,postgresql]")


def fill(api):
    """Stores what every release can. Returns the group's path, and a provider with 1 of its 6 CUSTOM_FPGA free."""
    api.call("POST", "/fleet", FLEET, expect=200)
    group = api.call("POST", "/node_groups", GROUP, expect=201).json["uuid"]
    zone = new_uuid()
    pool = api.provider("pool é", traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=[zone], DISK_GB=100)
    host = api.provider("lone", aggregates=[zone], CUSTOM_FPGA={"total": 4, "allocation_ratio": 1.5})
    api.claim({host: {"CUSTOM_FPGA": 4}, pool: {"DISK_GB": 30}})
    api.claim({host: {"CUSTOM_FPGA": 1}}, consumer_type="MIGRATION", project_id="other")
    return f"/node_groups/{group}", host


def fill_scheduling(api, commands, folder):
    """Stores what came with 4b7ea92. Returns the path of a lease, and the other paths that show what was stored.

    The cluster and a claim are in rack r1, the lease is in r2, and the only host of r3 is cordoned.
    """
    (folder / "fleet.yaml").write_text(FLEET_FILE)
    (folder / "cluster.yaml").write_text(CLUSTER_FILE)
    command(commands, api, "apply", folder / "fleet.yaml")
    command(commands, api, "cluster", "create", folder / "cluster.yaml")
    command(commands, api, "cordon", "add", "gpu4", "--reason", "new firmware é")
    lasting = claims.claim(api, f"{GPU}&root_member_of=rack=r1", apart=APART, strategy="pack")
    leased = claims.claim(api, GPU, apart=APART, ttl=600, prefer=["root_member_of=rack=r2"], consumer_type="JOB")
    lease = f"/claims/{leased['consumer_uuid']}"
    api.call("POST", f"{lease}/renew", {"ttl": 3600}, expect=200)
    (folder / "export.yaml").write_text(command(commands, api, "export"))
    paths = [f"/claims/{lasting['consumer_uuid']}", "/cordons", "/clusters", "/clusters/train", "/provider_trees"]
    return lease, [*paths, "/consumers?consumer_type=CLAIM", f"/allocation_candidates?{GPU}"]


def paths_to_everything(api):
    queries = ["resources=VCPU:7&required=CUSTOM_FAST", "resources=CUSTOM_FPGA:1,DISK_GB:70"]
    yield from (f"/allocation_candidates?{query}" for query in queries)
    yield from [RP, "/fleet", "/aggregates", "/node_groups", "/usages?project_id=project", "/usages?project_id=other"]
    yield from ["/traits?name=startswith:CUSTOM", "/resource_classes/CUSTOM_FPGA"]
    for provider in (f"{RP}/{one['uuid']}" for one in api.get(RP)["resource_providers"]):
        yield from (f"{provider}/{part}" for part in ("inventories", "traits", "aggregates", "usages", "allocations"))
        yield from (f"/allocations/{consumer}" for consumer in api.get(f"{provider}/allocations")["allocations"])


def says_all_of(old, new):
    """A later release may add fields to an answer, and reorder its lists."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and says_all_of(old[key], new[key]) for key in old)
    if isinstance(old, list):
        same_length = isinstance(new, list) and len(new) == len(old)
        return same_length and all(any(says_all_of(item, other) for other in new) for item in old)
    return old == new


def empty_tables(url):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        names = sa.inspect(connection).get_table_names()
        return [name for name in names if not connection.scalar(sa.select(sa.func.count()).select_from(sa.table(name)))]


def manage(commands, conf, *words):
    subprocess.run([commands / "placement-manage", "--config-file", conf, *words], cwd=conf.parent, check=True)


def command(commands, server, *words):
    """Runs the `placement` command, and returns its output."""
    return subprocess.check_output([commands / "placement", "--url", server.url, *words], text=True)


@contextlib.contextmanager
def old_server(released, url, folder, extra=""):
    unchecked = mock.patch.object(harness.contract, "check")  # today's description does not bind a release
    with unchecked, faults.under_gunicorn(url, folder, extra, command_folder=released) as server:
        yield server


def outdate_events(released, url, folder):
    """Has the release drop some events for their age. Returns a path whose cursor has expired with them."""
    with old_server(released, url, folder, "[events]\nkeep_seconds = 1") as old:
        path = f"/events?after={old.get('/events')['next']}"
        old.provider("first")
        harness.eventually(lambda: old.call("GET", path).status == 410)
    return path


def events(api, query=""):
    """Leaves out each event's sentence, whose wording may change."""
    return [one | {"text": None} for one in api.get(f"/events?{query}")["events"]]


def assert_scheduling_goes_on(server, lease, folder):
    """What `fill_scheduling` stored still binds new claims, and its files mean what they meant."""
    claims.claim(server, GPU, 409, apart=APART)
    command(harness.BIN, server, "cordon", "remove", "gpu4")
    assert claims.host_of(server, GPU, apart=APART) == "gpu4"

    for name in "fleet.yaml", "export.yaml":
        command(harness.BIN, server, "apply", "--check", folder / name)
    command(harness.BIN, server, "cluster", "delete", "train")
    again = json.loads(command(harness.BIN, server, "cluster", "create", folder / "cluster.yaml", "--format", "json"))
    assert again["within"] == {"label": "rack", "value": "r1"}

    server.call("POST", f"{lease}/renew", {"ttl": 1}, expect=200)
    harness.eventually(lambda: events(server, "kind=consumer.expired"))
    server.call("GET", lease, expect=404)
    assert claims.host_of(server, GPU, apart=APART) == "gpu3"


def test_what_a_release_stored_opens_whole_and_can_be_changed(release, released, empty_url, tmp_path):
    schedules = RELEASES.index(release) >= RELEASES.index("4b7ea92")
    conf = harness.write_config(tmp_path, empty_url)
    manage(released, conf, "db", "sync")
    outdated = outdate_events(released, empty_url, tmp_path) if schedules else None
    with old_server(released, empty_url, tmp_path) as old:
        group, host = fill(old)
        paths = [group]
        if schedules:
            lease, more = fill_scheduling(old, released, tmp_path)
            paths += more
            leased, history = old.get(lease), events(old)
            unread = old.provider("last")  # its event has no place in the history until somebody reads that
        before = {path: old.get(path) for path in [*paths, *paths_to_everything(old)]}
    assert empty_tables(empty_url) == []

    manage(harness.BIN, conf, "db", "sync")
    manage(harness.BIN, conf, "db", "check")
    with harness.running_server(empty_url, tmp_path) as api:
        assert [path for path, answer in before.items() if not says_all_of(answer, api.get(path))] == []
        if schedules:
            kept = api.get(lease)
            # A lease may be given back the time for which the service was stopped.
            assert kept["expires_at"] >= leased.pop("expires_at")
            assert says_all_of(leased, kept)
            assert says_all_of(history, events(api)[: len(history)])
            assert_scheduling_goes_on(api, lease, tmp_path)
            since = events(api, f"after={history[-1]['cursor']}")
            assert since == events(api)[len(history) :]
            assert (since[0]["kind"], since[0]["subject"]) == ("provider.created", unread)
            api.call("GET", outdated, expect=410)
        api.claim({host: {"CUSTOM_FPGA": 2}}, expect=409)
        api.claim({host: {"CUSTOM_FPGA": 1}})
        api.provider("new", traits=["CUSTOM_NEW"], CUSTOM_NEW=1)
        scale = {"node_count": 4, "generation": before[group]["generation"]}
        grown = api.call("POST", f"{group}/scale", scale, expect=200).json
        assert len(grown["members"]) == 4
    with contextlib.closing(harness.open_database(empty_url)) as database:
        races.assert_sound(database)
