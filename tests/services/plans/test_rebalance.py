"""Each goal of a rebalance, and a roll, on fleets that are small enough to work out by hand."""

import pytest

from tests.claims import OWNER, claim, fleet, hosts, part
from tests.groups import POOL, create
from tests.moves import plan

pytestmark = pytest.mark.sqlite_suffices


def filled(api, size, labels=None, **held):
    """Makes a host of this size for each name, with consumers of so many CPUs. Returns the UUIDs by name."""
    uuids = fleet(api, *(hosts(name, (labels or {}).get(name), VCPU=size) for name in held))
    for name, amounts in held.items():
        for cpus in amounts:
            api.claim({uuids[name]: {"VCPU": cpus}})
    return uuids


def rebalance(api, goal, **body):
    """Returns a plan that has been written."""
    found = plan(api, "rebalance", goal=goal, **body)
    api.call("POST", "/moves", {"moves": found["moves"]}, expect=200)
    return found


def figures(found):
    return found["before"], found["after"], found["at_best"], len(found["moves"])


def test_defragment_frees_room_for_a_request_and_then_does_nothing(api):
    filled(api, 8, a=[2], b=[2], c=[2], d=[6])
    assert figures(rebalance(api, "defragment", request="resources=VCPU:8", max_moves=1)) == (0, 1, 1, 1)
    assert figures(rebalance(api, "defragment", request="resources=VCPU:8"))[:3] == (1, 2, 2)
    assert figures(rebalance(api, "defragment", request="resources=VCPU:8")) == (2, 2, 2, 0)


@pytest.mark.parametrize("others", [0, 30])
@pytest.mark.parametrize(
    "body", [{"goal": "defragment", "request": "resources=VCPU:8"}, {"goal": "consolidate", "survive": None}]
)
def test_of_equal_plans_the_one_that_moves_less_memory_wins(api, body, others):
    names = ["a", "b", "c", *(f"full{at}" for at in range(others))]
    uuids = fleet(api, *(hosts(name, VCPU=8, MEMORY_MB=9000) for name in names))
    for name in names:
        cpus, memory = {"a": (4, 3000), "b": (4, 1000), "c": (4, 2000)}.get(name, (8, 100))
        api.claim({uuids[name]: {"VCPU": cpus, "MEMORY_MB": memory}})
    assert [one["from_name"] for one in rebalance(api, **body)["moves"]] == ["b"]


def test_defragment_for_a_request_that_can_split(api):
    gpus = [hosts(f"{{parent}}g{at}", PGPU=1) for at in range(4)]
    uuids = fleet(api, *(hosts(name, children=gpus) for name in "abc"))
    for name in "abc":
        api.claim({uuids[f"{name}g1"]: {"PGPU": 1}})
    request = "resources_GPU=PGPU:4&can_split_GPU=4"
    assert figures(rebalance(api, "defragment", request=request)) == (0, 2, 2, 2)
    claim(api, request)
    claim(api, request)


def test_defragment_for_a_cluster_frees_hosts_in_one_rack(api):
    racks = {name: {"rack": rack} for name, rack in zip("abcd", ["r1", "r1", "r2", "r2"], strict=True)}
    filled(api, 8, racks, a=[], b=[2], c=[2, 2], d=[3])
    cluster = OWNER | {"name": "train", "node_groups": [part("g", 2, "resources=VCPU:8")], "within": ["rack"]}
    found = rebalance(api, "defragment", cluster=cluster)
    assert figures(found) == (0, 1, 1, 1)
    api.call("POST", "/clusters", cluster, expect=201)


def test_only_the_hosts_with_the_label_take_part(api):
    zones = {"a": {"zone": "x"}, "b": {"zone": "x"}, "c": {"zone": "y"}, "d": {"zone": "y"}}
    filled(api, 8, zones, a=[4, 2], b=[2], c=[1], d=[])
    for goal, body, expected in [
        ("defragment", {"request": "resources=VCPU:8"}, (0, 1)),
        ("consolidate", {"survive": None}, (0, 1)),
        ("balance", {}, (0.75, 0.5)),
    ]:
        found = plan(api, "rebalance", goal=goal, label="zone=x", **body)
        assert figures(found)[:2] == expected
        assert {name for one in found["moves"] for name in (one["from_name"], one["to_name"])} == {"a", "b"}


def test_balance_uses_a_host_that_is_only_assumed(api):
    filled(api, 8, a=[2, 2, 2, 2])
    found = plan(api, "rebalance", goal="balance", assuming={"providers": [hosts("new", VCPU=8)]})
    assert figures(found) == (1, 0.5, 0.5, 2)
    assert {one["to_name"] for one in found["moves"]} == {"new"}


def test_balance_counts_only_the_classes_that_it_is_given(api):
    uuids = fleet(api, hosts("a", VCPU=8, DISK_GB=10), hosts("b", VCPU=8, DISK_GB=10))
    for name, disk in ("a", 4), ("a", 4), ("b", 1), ("b", 1):
        api.claim({uuids[name]: {"VCPU": 1, "DISK_GB": disk}})
    assert not rebalance(api, "balance")["moves"]
    assert figures(rebalance(api, "balance", classes=["DISK_GB"])) == (0.8, 0.5, 0.5, 2)


def test_consolidate_leaves_room_to_lose_a_host_unless_told_not_to(api):
    filled(api, 8, a=[2], b=[2], c=[2], d=[2])
    safe = rebalance(api, "consolidate")
    assert figures(safe)[:3] == (0, 2, 3)
    assert "might then not survive" in safe["notes"][0]
    assert not rebalance(api, "consolidate")["moves"]
    reckless = rebalance(api, "consolidate", survive=None)
    assert (reckless["after"], reckless["notes"]) == (3, [])


def test_consolidate_can_keep_the_fleet_able_to_lose_a_zone(api):
    zones = {name: {"zone": "x" if name in "abc" else "y"} for name in "abcd"}
    uuids = filled(api, 8, zones, a=[3], b=[3], c=[1], d=[1])
    assert rebalance(api, "consolidate", survive="zone")["after"] >= 1
    assert api.get(f"/resource_providers/{uuids['d']}/usages")["usages"]["VCPU"]


def test_consolidate_keeps_the_preferences_that_are_met(api):
    uuids = filled(api, 8, {"a": {"zone": "x"}}, a=[], b=[])
    claim(api, prefer=["root_member_of=zone=x"])
    claim(api, f"resources=VCPU:2&in_tree={uuids['b']}")
    assert not rebalance(api, "consolidate", survive=None)["moves"]


def test_a_plan_says_when_it_ends_the_ability_to_lose_a_host(api):
    uuids = filled(api, 8, a=[5], b=[5], c=[])
    [note] = plan(api, "drain", hosts=[uuids["c"]])["notes"]
    assert "the fleet would not survive" in note
    assert not plan(api, "drain", hosts=[uuids["c"]], survive=None)["notes"]


def test_balance_says_when_it_ends_that_ability_and_can_be_told_to_keep_it(api):
    filled(api, 10, a=[7], b=[4, 4], c=[])
    assert "the fleet would not survive" in plan(api, "rebalance", goal="balance")["notes"][0]
    kept = plan(api, "rebalance", goal="balance", survive="host")
    assert not kept["moves"] and "might then not survive" in kept["notes"][0]


def reserve(api, provider, name, amount):
    path = f"/resource_providers/{provider}/inventories/{name}"
    api.call("PUT", path, api.get(path) | {"reserved": amount}, expect=200)


def test_repair_mends_faults_before_preferences(api):
    uuids = filled(api, 8, a=[3, 2, 2], b=[1], c=[], d=[])
    reserve(api, uuids["a"], "VCPU", 4)
    api.call("PUT", f"/cordons/{uuids['b']}", {"reason": "fan"}, expect=200)
    api.claim({uuids["c"]: {"VCPU": 1}}, "00000000-0000-4000-8000-000000000001")
    path = "/consumers/00000000-0000-4000-8000-000000000001/constraints"
    api.call("PUT", path, {"prefer": [f"in_tree={uuids['d']}"]}, expect=200)
    first = rebalance(api, "repair", max_moves=2)
    assert figures(first)[:2] == (3, 1)
    assert first["notes"] == ["These faults remain: unmet preferences: 1."] and first["complete"]
    assert figures(rebalance(api, "repair")) == (1, 0, 0, 1)


@pytest.mark.parametrize("reserved, expected", [(4, (1, 0, 0, 1)), (9, (1, 1, 0, 0))])
def test_repair_mends_an_over_full_pool_or_moves_nothing(api, reserved, expected):
    racks = [{"rack": "r1"}, {"rack": "r2"}]
    pools = [hosts(f"pool{at}", rack, POOL, DISK_GB=size) for at, rack, size in [(0, racks[0], 10), (1, racks[1], 5)]]
    uuids = fleet(api, hosts("a", racks[0], VCPU=8), hosts("b", racks[1], VCPU=8), *pools)
    for disk in 2, 3, 4:
        api.claim({uuids["a"]: {"VCPU": 1}, uuids["pool0"]: {"DISK_GB": disk}})
    reserve(api, uuids["pool0"], "DISK_GB", reserved)
    found = rebalance(api, "repair")
    assert (figures(found), found["complete"]) == (expected, not expected[1])


def test_a_roll_moves_to_hosts_that_are_done_and_leaves_those_out(api):
    uuids = filled(api, 8, a=[4], b=[4], c=[4], d=[])
    waves = plan(api, "rolling")["waves"]
    assert [len(wave["moves"]) for wave in waves] == [0, 1, 1, 1]
    rest = plan(api, "rolling", done=[uuids["a"], uuids["d"]], max_hosts=5)
    [wave] = rest["waves"]
    assert sorted(wave["host_names"]) == ["b", "c"]
    assert {one["to_name"] for one in wave["moves"]} <= {"a", "d"}


def test_the_next_wave_can_be_planned_alone(api):
    uuids = filled(api, 8, a=[4], b=[2], c=[3], d=[])
    whole = plan(api, "rolling", max_hosts=2)
    assert plan(api, "rolling", max_hosts=2, next_wave=[])["waves"] == whole["waves"][:1]
    [wave] = plan(api, "rolling", done=[uuids["b"]], next_wave=[uuids["a"]])["waves"]
    assert [(one["from_name"], one["to_name"]) for one in wave["moves"]] == [("a", "b")]
    assert not plan(api, "rolling", done=list(uuids.values()), next_wave=[])["waves"]
    assert "next_wave" in plan(api, "rolling", 400, done=[uuids["a"]], next_wave=[uuids["a"]])


def test_a_wave_has_one_zone_of_a_group(api):
    filled(api, 8, {name: {"zone": name[0]} for name in ["x1", "x2", "y1", "y2"]}, x1=[], x2=[], y1=[], y2=[])
    create(api, 4, request="resources=VCPU:1", spread={"label": "zone"})
    found = plan(api, "rolling", max_hosts=4)
    assert found["complete"]
    assert all(len({one["from_name"][0] for one in wave["moves"]}) <= 1 for wave in found["waves"])


def test_a_host_that_cannot_be_emptied_comes_last(api):
    uuids = filled(api, 8, a=[], b=[2], c=[2])
    pinned = claim(api, f"resources=VCPU:1&in_tree={uuids['a']}", movable=False)
    found = plan(api, "rolling", max_hosts=2)
    assert found["verdict"] == "impossible" and found["waves"][-1]["host_names"] == ["a"]
    assert [one["consumer_uuid"] for one in found["stuck"]] == [pinned["consumer_uuid"]]


@pytest.mark.parametrize(
    "route, body, phrase",
    [
        ("rebalance", {"goal": "defragment"}, "needs either"),
        ("rebalance", {"goal": "repair", "request": "resources=VCPU:1"}, "belongs to the goal defragment"),
        ("rebalance", {"goal": "balance", "classes": ["VCPUS"]}, "No host has VCPUS"),
        ("rebalance", {"goal": "balance", "label": "zone=nowhere"}, "zone"),
        ("rebalance", {"goal": "consolidate", "survive": "shelf"}, "shelf"),
        ("rolling", {"done": ["00000000-0000-4000-8000-000000000001"]}, "No host has the UUID"),
    ],
)
def test_bad_bodies_are_refused_with_the_cause(api, route, body, phrase):
    filled(api, 8, a=[1])
    assert phrase in plan(api, route, 400, **body)


def test_the_changed_trees_are_the_fleet_before_and_after_the_moves(api):
    def room():
        return {one["name"]: one["resources"] for one in api.get("/provider_trees?detail=false")["provider_trees"]}

    cells = [hosts("{parent}_cell[0:1]", VCPU=8)]
    zone = {"zone": "a"}
    uuids = fleet(api, hosts("pool", zone, POOL, DISK_GB=50), hosts("h[1:4]", zone, children=cells))
    for cell in "h1_cell0", "h1_cell1":
        api.claim({uuids[cell]: {"VCPU": 4}, uuids["pool"]: {"DISK_GB": 10}})
    before, found, after = room(), rebalance(api, "balance"), room()
    changed = [(one["name"], one["before"], one["after"]) for one in found["changed_trees"]]
    assert changed == [(name, before[name], after[name]) for name in sorted(before) if before[name] != after[name]]
    assert len(changed) == 2
