"""The strategy `fit`, on plain cases."""

import random

import pytest

from placement.db import tables
from placement.db.store import recent_requests
from placement.engine.scoring import least_stranded
from placement.engine.scoring.request_mix import sample_of
from tests import harness
from tests.claims import claim, fleet, host_of, hosts, preview
from tests.groups import create, tally

GPUS = [hosts("{parent}g[1:2]", PGPU=1)]


def teach(api, request, times):
    for _ in range(times):
        api.call("DELETE", f"/claims/{claim(api, request)['consumer_uuid']}", expect=204)


@pytest.mark.parametrize("weighed", [128, 2])
@pytest.mark.parametrize("gpu_work", [0, 2])
def test_work_without_gpus_goes_to_gpu_hosts_last(api, monkeypatch, gpu_work, weighed):
    monkeypatch.setattr(least_stranded, "_WEIGHED", weighed)
    fleet(api, hosts("gpu[1:3]", children=GPUS, VCPU=16, MEMORY_MB=64), hosts("cpu[1:2]", VCPU=16, MEMORY_MB=64))
    teach(api, "resources=VCPU:2,MEMORY_MB:4,PGPU:1", gpu_work)
    taken = [host_of(api, "resources=VCPU:4,MEMORY_MB:4")[:3] for _ in range(9)]
    assert taken == ["cpu"] * 8 + ["gpu"]


@pytest.mark.parametrize("large_work", [0, 1])
def test_small_requests_leave_room_for_large_memory(api, large_work):
    fleet(api, hosts("big", VCPU=16, MEMORY_MB=1024), hosts("small[1:3]", VCPU=16, MEMORY_MB=128))
    teach(api, "resources=VCPU:14,MEMORY_MB:900", large_work)
    assert "big" not in {host_of(api, "resources=VCPU:4,MEMORY_MB:16") for _ in range(12)}


def test_shares_of_devices_leave_others_whole(api):
    fleet(api, hosts("h[1:2]", children=[hosts("{parent}g[1:2]", VGPU=10)]))
    teach(api, "resources=VGPU:10", 1)
    assert len({uuid for amount in (3, 2, 3, 2) for uuid in claim(api, f"resources=VGPU:{amount}")["allocations"]}) == 1


@pytest.fixture
def gaps(api):
    """A request for 2 leaves 3 on one host or 4 on the other, so the best depends on what follows."""
    fleet(api, hosts("five", VCPU=5), hosts("six", VCPU=6))


def test_it_follows_a_changing_mix_in_bounded_space(api, gaps, monkeypatch):
    monkeypatch.setattr(recent_requests, "SLOTS", 8)
    teach(api, "resources=VCPU:6", 12)
    assert preview(api)["root_provider_name"] == "five"
    teach(api, "resources=VCPU:4", 12)
    assert preview(api)["root_provider_name"] == "six"
    assert len(harness.stored_rows(api.database)[tables.recent_requests.name]) == 8


def test_what_one_worker_learns_serves_the_others_and_node_groups(make_api, api, gaps):
    running = make_api()
    assert preview(running)["root_provider_name"] == "five"
    teach(api, "resources=VCPU:4", 3)
    assert [preview(other)["root_provider_name"] for other in (running, make_api())] == ["six", "six"]
    assert tally(create(running, 1, strategy="fit"), "root_provider_name") == {"six": 1}


def test_requests_whose_names_are_gone_do_no_harm(api, make_api):
    fleet(api, hosts("host", {"zone": "a"}, VCPU=8))
    teach(api, "resources=VCPU:1&member_of=zone=a", 1)
    api.call("PUT", f"/aggregates/{api.get('/aggregates')['aggregates'][0]['uuid']}", {"label": None}, expect=200)
    assert host_of(make_api()) == "host"


@pytest.mark.parametrize("gpu_work", [0, 2])
def test_gpus_are_spared_rather_than_the_disks_of_the_other_hosts(api, gpu_work):
    fleet(api, hosts("gpu[1:2]", VCPU=64, PGPU=8), hosts("cpu", VCPU=64, DISK_GB=1000))
    teach(api, "resources=VCPU:8,PGPU:1", gpu_work)
    assert host_of(api, "resources=VCPU:64") == "cpu"


def test_a_device_in_use_goes_before_a_whole_one_on_a_fuller_host(api):
    uuids = fleet(api, hosts("h[1:2]", children=[hosts("{parent}g[1:2]", VGPU=8)]))
    api.claim({uuids["h1g1"]: {"VGPU": 8}})
    api.claim({uuids["h2g1"]: {"VGPU": 4}})
    assert list(claim(api, "resources=VGPU:4")["allocations"]) == [uuids["h2g1"]]


@pytest.mark.parametrize("strategy", ["fit", "pack"])
def test_a_cell_that_is_used_in_another_class_goes_before_a_whole_one(api, strategy):
    uuids = fleet(api, hosts("h", children=[hosts("c[1:2]", children=GPUS, VCPU=16)]))
    api.claim({uuids["c2"]: {"VCPU": 8}})
    assert list(claim(api, "resources=PGPU:1", strategy=strategy)["allocations"]) == [uuids["c2g1"]]


def test_requests_that_each_come_once_keep_their_share_of_the_mix():
    counts = {f"resources=MEMORY_MB:{32000 + at}": 3 for at in range(200)}
    large = {f"resources=MEMORY_MB:{300000 + at}": 1 for at in range(300)}
    sample = sample_of(counts | large, 64)
    assert len(sample) == 64 and 0.2 < sum(sample.get(text, 0) for text in large) / sum(sample.values()) < 0.5


def whole_hosts_after(api, requests, strategy):
    """Returns how many hosts these claims leave untouched, and releases the claims."""
    claims = [claim(api, request, strategy=strategy) for request in requests]
    for one in claims:
        api.call("DELETE", f"/claims/{one['consumer_uuid']}", expect=204)
    return len(api.get("/provider_trees")["provider_trees"]) - len({one["root_provider_uuid"] for one in claims})


def in_one_cell(gpus, vcpus, memory):
    return f"resources_C=VCPU:{vcpus},MEMORY_MB:{memory}&resources_G=PGPU:{gpus}&same_subtree=_C,_G&group_policy=none"


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize("nics", [0, 1])
def test_without_history_it_leaves_as_many_hosts_whole_as_pack(api, nics):
    devices = [hosts("{parent}g[1:4]", PGPU=1), *[hosts("{parent}nic", SRIOV_NET_VF=8)] * nics]
    fleet(api, hosts("h[1:16]", children=[hosts("{parent}c[1:2]", children=devices, VCPU=64, MEMORY_MB=512)]))
    assert whole_hosts_after(api, [in_one_cell(1, 8, 64)] * 32, "fit") == 12


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize("seed", range(6))
def test_it_leaves_about_as_many_hosts_whole_as_pack_on_any_fleet(api, seed):
    draw, kinds = random.Random(seed), []
    for name in "abc"[: draw.randint(1, 3)]:
        devices = [hosts("{parent}g", PGPU=draw.choice([4, 8])), hosts("{parent}nic", SRIOV_NET_VF=8)]
        sizes = {"VCPU": draw.choice([32, 48, 64]), "MEMORY_MB": draw.choice([256, 384, 512])}
        cells = hosts("{parent}c[1:2]", children=devices[: draw.randint(1, 2)], **sizes)
        kinds.append(hosts(f"{name}[1:16]", children=[cells], DISK_GB=draw.choice([500, 2000])))
    fleet(api, *kinds)
    flavors = [in_one_cell(draw.choice([1, 2]), draw.choice([4, 6, 12]), draw.choice([24, 64])) for _ in range(3)]
    requests = draw.choices(flavors[: draw.randint(1, 3)], k=40)
    assert whole_hosts_after(api, requests, "fit") >= whole_hosts_after(api, requests, "pack") - 2
