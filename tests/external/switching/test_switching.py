"""To and from the real OpenStack Placement, on databases that either of us created."""

import contextlib
import subprocess

import pytest

from benchmarks import peer
from placement.services import schema
from tests import faults, harness, races
from tests.harness import new_uuid

RP = "/resource_providers"


def manage(commands, url, folder, *words, program="placement-manage"):
    arguments = [commands / program, "--config-file", harness.write_config(folder, url), *words]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=folder, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def populate(api, tag):
    root = api.provider(f"host-{tag}", traits=[f"CUSTOM_{tag}"], aggregates=[new_uuid()], VCPU=8)
    child = api.provider(f"gpu-{tag}", root, **{f"CUSTOM_GPU_{tag}": {"total": 4, "allocation_ratio": 1.5}})
    consumer = new_uuid()
    api.claim({root: {"VCPU": 3}, child: {f"CUSTOM_GPU_{tag}": 5}}, consumer)
    return root, child, consumer


def unordered(value):
    if isinstance(value, list):
        return sorted(map(unordered, value), key=repr)
    return {key: unordered(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


def everything(api):
    paths = [
        RP,
        "/usages?project_id=project",
        "/traits?name=startswith:CUSTOM",
        "/allocation_candidates?resources=VCPU:5",
    ]
    for provider in (one["uuid"] for one in api.get(RP)["resource_providers"]):
        paths += [
            f"{RP}/{provider}/{part}" for part in ("inventories", "traits", "aggregates", "usages", "allocations")
        ]
        paths += [f"/allocations/{consumer}" for consumer in api.get(paths[-1])["allocations"]]
    # From 1.38 on, the peer's /usages fails on PostgreSQL, whoever made the database.
    return {path: unordered(api.get(path, version="1.37" if path.startswith("/usages") else "1.39")) for path in paths}


@pytest.mark.parametrize(("creator", "returns_with_sync"), [("peer", False), ("engine", True)])
def test_each_reads_what_the_other_wrote(empty_url, tmp_path, creator, returns_with_sync):
    theirs = peer.install() / "bin"
    if creator == "peer":
        manage(theirs, empty_url, tmp_path, "db", "sync")
        manage(harness.BIN, empty_url, tmp_path, "upgrade", "check", program="placement-status")
    manage(harness.BIN, empty_url, tmp_path, "db", "sync")
    engine = harness.local_api(empty_url)
    with contextlib.closing(engine.database):
        root, child, consumer = populate(engine, "OURS")
        populate(engine, "KEPT")
        written = everything(engine)

        manage(theirs, empty_url, tmp_path, "db", "sync")
        with faults.under_gunicorn(empty_url, tmp_path, command_folder=theirs) as other:
            assert everything(other) == written
            other.call("DELETE", f"/allocations/{consumer}", expect=204)
            other.call("DELETE", f"{RP}/{child}", expect=204)
            other.call("DELETE", f"{RP}/{root}", expect=204)
            host, *_ = populate(other, "THEIRS")
            written = everything(other)
            shouted, zone, extra = new_uuid(), new_uuid(), other.provider(DISK_GB=1)
            other.call("PUT", f"{RP}/{extra}/aggregates", [zone.upper()], version="1.1", expect=200)
            body = {shouted.upper(): races.claim_body([extra], resource_class="DISK_GB")}
            other.call("POST", "/allocations", body, expect=204)

        if returns_with_sync:
            manage(harness.BIN, empty_url, tmp_path, "db", "sync")
        else:
            schema.get_ready(engine.database)
        races.assert_sound(engine.database)
        assert engine.get(f"{RP}?member_of={zone}")["resource_providers"][0]["uuid"] == extra
        engine.call("DELETE", f"/allocations/{shouted}", expect=204)
        engine.call("DELETE", f"{RP}/{extra}", expect=204)
        assert everything(engine) == written
        engine.claim({host: {"VCPU": 6}}, expect=409)
        engine.claim({host: {"VCPU": 5}})
