"""Where claims and clusters go when names repeat, and whether a refusal says truly that releases would help."""

import pytest

from tests.claims import OWNER, claim, cluster, fleet, hosts, part, preview
from tests.groups import POOL, SMALL, create, move
from tests.moves import plan


def test_racks_of_one_name_in_two_zones_are_two_racks(api):
    places = {"a1": ("a", "r1"), "b1": ("b", "r1"), "b2": ("b", "r2")}
    fleet(api, *(hosts(name, {"zone": zone, "rack": rack}, VCPU=2) for name, (zone, rack) in places.items()))
    body = {"name": "train", "node_groups": [part("g", 2, SMALL)], "within": ["rack", "zone"]}
    planned = plan(api, "make_room", cluster=OWNER | body)["cluster"]
    for made in planned, cluster(api, *body["node_groups"], within=body["within"]):
        assert made["within"] == {"label": "zone", "value": "b"}
        assert {one["root_provider_name"] for one in made["node_groups"][0]["members"]} == {"b1", "b2"}


@pytest.mark.parametrize(
    ("field", "label"), [("apart", None), ("apart", "zone"), ("together", None), ("together", "zone")]
)
def test_a_claim_that_only_its_key_keeps_out_is_told_so(api, field, label):
    fleet(api, hosts("h", {"zone": "a"}, VCPU=64 if field == "apart" else 2))
    key = {field: {"key": "web", "label": label}}
    claim(api, **key)
    if field == "together":
        fleet(api, hosts("other", {"zone": "b"}, VCPU=64))
    error = claim(api, expect=409, **key)
    assert error["verdict"] == "full" and f"{field} key 'web'" in error["detail"] and "released" not in error["detail"]
    assert claim(api, "resources=VCPU:65", 409, **key)["verdict"] == "impossible"


@pytest.mark.parametrize(
    ("counts", "verdict"), [([17], "impossible"), ([9, 8], "impossible"), ([16], "full"), ([8, 8], "full")]
)
def test_a_cluster_that_is_too_large_is_told_from_one_that_is_blocked(api, counts, verdict):
    uuids = fleet(api, *(hosts(f"{rack}[1:16]", {"rack": rack}, VCPU=2) for rack in "ab"))
    for name in "a1", "b1":
        api.claim({uuids[name]: {"VCPU": 1}})
    groups = [part(f"g{at}", count, SMALL) for at, count in enumerate(counts)]
    assert cluster(api, *groups, within=["rack"], expect=409)["verdict"] == verdict
    found = plan(api, "make_room", cluster=OWNER | {"name": "train", "node_groups": groups, "within": ["rack"]})
    assert (found["verdict"], len(found["moves"])) == (("complete", 1) if verdict == "full" else ("impossible", 0))
    assert create(api, 32 + (verdict == "impossible"), 409)["verdict"] == verdict


@pytest.mark.parametrize(("request_", "suffix"), [("resources=PGPU:1", ""), ("resources_G=PGPU:1", "_G")])
def test_mappings_show_a_device_that_a_claim_was_given_later(api, request_, suffix):
    uuids = fleet(api, hosts("h", children=[hosts("gpu[1:2]", PGPU=1)]))
    made = claim(api, request_)
    move(api, made, {uuids["gpu1"]: {"PGPU": 1}, uuids["gpu2"]: {"PGPU": 1}})
    now = api.get(f"/claims/{made['consumer_uuid']}")
    assert sorted(now["mappings"][suffix]) == sorted(now["allocations"]) and len(now["allocations"]) == 2


def test_runners_up_are_only_what_could_serve_the_request(api):
    near = {"zone": "a"}
    pools = hosts("disks[1:2]", near, POOL, DISK_GB=20_000), hosts("addresses", near, POOL, IPV4_ADDRESS=9)
    fleet(api, hosts("h[1:2]", near, VCPU=8, DISK_GB=100), *pools)
    found = preview(api, "resources=DISK_GB:10000")
    assert sorted(one["root_provider_name"] for one in [found, *found["runners_up"]]) == ["disks1", "disks2"]
