"""A database that a release wrote opens whole. Each release is installed from this repository's history."""

import contextlib
import io
import subprocess
import tarfile

import pytest
import sqlalchemy as sa

from tests import faults, harness, races
from tests.external import environments
from tests.harness import new_uuid

RELEASES = ["2212dcf", "028c5d3"]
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


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory):
    """The folder of a release's commands."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", request.param], cwd=environments.ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as sources:
        sources.extractall(folder / "sources", filter="data")
    return environments.install(folder, "./sources[mysql,postgresql]")


def fill(api):
    """Puts rows in every table. Returns the group's path, and a provider with 1 of its 6 CUSTOM_FPGA free."""
    api.call("POST", "/fleet", FLEET, expect=200)
    group = api.call("POST", "/node_groups", GROUP, expect=201).json["uuid"]
    zone = new_uuid()
    pool = api.provider("pool é", traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=[zone], DISK_GB=100)
    host = api.provider("lone", aggregates=[zone], CUSTOM_FPGA={"total": 4, "allocation_ratio": 1.5})
    api.claim({host: {"CUSTOM_FPGA": 4}, pool: {"DISK_GB": 30}})
    api.claim({host: {"CUSTOM_FPGA": 1}}, consumer_type="MIGRATION", project_id="other")
    return f"/node_groups/{group}", host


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


def test_what_a_release_stored_opens_whole_and_can_be_changed(released, empty_url, tmp_path, monkeypatch):
    conf = harness.write_config(tmp_path, empty_url)
    manage(released, conf, "db", "sync")
    with monkeypatch.context() as patch, faults.under_gunicorn(empty_url, tmp_path, command_folder=released) as old:
        patch.setattr(harness.contract, "check", lambda *_: None)  # today's description does not bind a release
        group, host = fill(old)
        before = {path: old.get(path) for path in [group, *paths_to_everything(old)]}
    assert empty_tables(empty_url) == []

    manage(harness.BIN, conf, "db", "sync")
    manage(harness.BIN, conf, "db", "check")
    api = harness.local_api(empty_url)
    with contextlib.closing(api.database):
        assert [path for path, answer in before.items() if not says_all_of(answer, api.get(path))] == []
        api.claim({host: {"CUSTOM_FPGA": 2}}, expect=409)
        api.claim({host: {"CUSTOM_FPGA": 1}})
        api.provider("new", traits=["CUSTOM_NEW"], CUSTOM_NEW=1)
        scale = {"node_count": 4, "generation": before[group]["generation"]}
        grown = api.call("POST", f"{group}/scale", scale, expect=200).json
        assert len(grown["members"]) == 4
        races.assert_sound(api.database)
