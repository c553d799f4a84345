"""With default settings a plan is safe to carry out, and "impossible" and "survives" are true."""

from collections import Counter

import pytest

from tests import harness
from tests.claims import OWNER, claim, cluster, fleet, hosts, part
from tests.groups import POOL, SMALL, create, move, release, show, tally
from tests.harness import claim_body, new_uuid
from tests.moves import plan
from tests.services.plans.test_plans import hold, steps

MEMBERS = {"consumer_types": ["NODE_GROUP_MEMBER"]}


def apply(api, found, expect=200):
    return api.call("POST", "/moves", {name: found.get(name, []) for name in ("evictions", "moves")}, expect=expect)


def survivals(api, **body):
    return {one["name"]: one["survives"] for one in plan(api, "survive", **body)["domains"]}


@pytest.mark.parametrize(
    ("meanwhile", "code"),
    [
        ("a claim with its key", "placement.constraint_broken"),
        ("a cordon", "placement.constraint_broken"),
        ("a disabled host", "placement.constraint_broken"),
        ("a full host", "placement.no_room"),
        ("a resize", "placement.concurrent_update"),
    ],
)
def test_a_step_that_no_longer_holds_is_refused_and_nothing_is_written(api, meanwhile, code):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    mover = claim(api, apart={"key": "web"})
    hold(api, uuids, h1=[3])
    found = plan(api, "drain", hosts=[uuids["h1"]])
    {
        "a claim with its key": lambda: claim(api, apart={"key": "web"}),
        "a cordon": lambda: api.call("PUT", f"/cordons/{uuids['h2']}", {"reason": "fan"}, expect=200),
        "a disabled host": lambda: fleet(api, {"name": "h2", "traits": ["COMPUTE_STATUS_DISABLED"]}),
        "a full host": lambda: hold(api, uuids, h2=[4]),
        "a resize": lambda: move(api, mover, {uuids["h1"]: {"VCPU": 1}}),
    }[meanwhile]()
    before = harness.stored_rows(api.database)
    assert apply(api, found, 409).error["code"] == code
    assert harness.stored_rows(api.database) == before


@pytest.mark.parametrize("end", ["lease", "release"])
def test_the_step_of_a_consumer_that_has_ended_is_skipped(api, end):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    gone, stays = (claim(api, strategy="pack", ttl=600) for _ in range(2))
    found = plan(api, "drain", hosts=[uuids["h1"]])
    if end == "lease":
        api.call("POST", f"/claims/{gone['consumer_uuid']}/renew", {"ttl": 1}, expect=200)
        harness.eventually(lambda: api.call("GET", f"/claims/{gone['consumer_uuid']}").status == 404)
    else:
        release(api, gone)
    assert apply(api, found).json == {"done": [stays["consumer_uuid"]], "skipped": [gone["consumer_uuid"]]}


@pytest.mark.parametrize(("strategy", "counts"), [("spread", [4, 4, 4]), ("pack", [12])])
def test_the_members_of_a_group_move_by_its_strategy(api, strategy, counts):
    uuids = fleet(api, hosts("h[1:4]", VCPU=64))
    group = create(api, 12, strategy=strategy)
    apply(api, plan(api, "drain", hosts=[uuids["h1"]], strategy="pack" if strategy == "spread" else "spread"))
    assert list(tally(show(api, group), "root_provider_name").values()) == counts


@pytest.mark.parametrize(("terms", "targets"), [({}, {"new1": 3, "new2": 3}), ({"strategy": "pack"}, {"busy": 6})])
def test_a_drain_spreads_unless_it_is_told_otherwise(api, terms, targets):
    uuids = fleet(api, hosts("old[1:2]", {"rack": "old"}, VCPU=16), hosts("busy", VCPU=16), hosts("new[1:2]", VCPU=16))
    hold(api, uuids, old1=[1] * 3, old2=[1] * 3, busy=[9])
    assert Counter(to for _, to in steps(plan(api, "drain", label="rack=old", **terms))) == targets


@pytest.mark.parametrize("trait", ["HW_ARCH_X86_64", "CUSTOM_DECOMMISSIONING", "CUSTOM_RACK_1"])
def test_a_server_is_assumed_to_need_a_trait_of_its_host_until_that_is_waived(api, trait):
    uuids, server = fleet(api, hosts("old", traits=[trait], VCPU=8), hosts("new", VCPU=8)), new_uuid()
    api.claim({uuids["old"]: {"VCPU": 2}}, server)
    found = plan(api, "drain", hosts=[uuids["old"]])
    assert found["verdict"] == "impossible" and not survivals(api)["old"]
    assert trait in found["stuck"][0]["reason"] and "drop_traits" in found["stuck"][0]["reason"]
    for terms in {"drop_traits": [trait]}, {"constraints": {server: {"requires": ""}}}:
        assert steps(plan(api, "drain", hosts=[uuids["old"]], **terms)) == [("old", "new")]
        assert survivals(api, **terms)["old"]


def test_a_server_is_assumed_to_need_its_aggregates_but_not_its_labels(api):
    zone = new_uuid()
    uuids = fleet(api, hosts("old", {"rack": "a"}, VCPU=8) | {"aggregates": [zone]}, hosts("new", VCPU=8))
    hold(api, uuids, old=[2])
    [stuck] = plan(api, "drain", hosts=[uuids["old"]])["stuck"]
    assert zone in stuck["reason"] and "drop_aggregates" in stuck["reason"]
    assert plan(api, "drain", hosts=[uuids["old"]], drop_aggregates=[zone])["complete"]


def test_a_bare_metal_instance_and_an_immovable_type_stay(api):
    uuids = fleet(api, hosts("node[1:2]", CUSTOM_GOLD=1), hosts("h[1:2]", VCPU=8))
    api.claim({uuids["node1"]: {"CUSTOM_GOLD": 1}})
    untyped(api, {new_uuid(): {uuids["h1"]: {"VCPU": 1}}})
    found = plan(api, "drain", hosts=[uuids["node1"]])
    assert found["verdict"] == "impossible" and "bare-metal" in found["stuck"][0]["reason"]
    assert survivals(api) == {"node1": False, "node2": True, "h1": True, "h2": True}
    immovable = {"consumer_types": ["unknown"]}
    assert not survivals(api, immovable=immovable)["h1"]
    assert "immovable" in plan(api, "drain", hosts=[uuids["h1"]], immovable=immovable)["stuck"][0]["reason"]


def untyped(api, by_consumer):
    """Writes allocations as Nova does, without a consumer type."""
    body = {}
    for uuid, allocations in by_consumer.items():
        generation = api.get(f"/allocations/{uuid}").get("consumer_generation")
        body[uuid] = claim_body(allocations, consumer_generation=generation)
        del body[uuid]["consumer_type"]
    api.call("POST", "/allocations", body, version="1.28", expect=204)


def test_a_migration_is_waited_for(api):
    uuids, server, record, other = (
        fleet(api, hosts("src", VCPU=16), hosts("dst", VCPU=12)),
        new_uuid(),
        new_uuid(),
        new_uuid(),
    )
    untyped(api, {server: {uuids["src"]: {"VCPU": 6}}, other: {uuids["src"]: {"VCPU": 4}}})
    untyped(api, {record: {uuids["src"]: {"VCPU": 6}}, server: {uuids["dst"]: {"VCPU": 6}}})
    found = plan(api, "drain", hosts=[uuids["src"]])
    assert [one["consumer_uuid"] for one in found["moves"]] == [other] and found["verdict"] != "impossible"
    assert [(one["consumer_uuid"], one["waiting"]) for one in found["stuck"]] == [(record, True)]
    [stuck] = plan(api, "drain", hosts=[uuids["dst"]])["stuck"]
    assert (stuck["consumer_uuid"], stuck["waiting"]) == (server, True)
    found = plan(api, "make_room", request="resources=VCPU:16", evictable={"consumer_types": ["unknown"]})
    assert (found["verdict"], found["evictions"]) == ("gave_up", [])
    api.call("DELETE", f"/allocations/{record}", expect=204)
    assert plan(api, "drain", hosts=[uuids["dst"]])["complete"]


@pytest.mark.parametrize("home", ["a", "b"])
def test_a_pool_is_lost_with_its_domain(api, home):
    shared = {"aggregates": [new_uuid()]}
    entries = [hosts(zone, {"zone": zone}, VCPU=8) | shared for zone in "ab"]
    uuids = fleet(api, *entries, hosts("pool", {"zone": "a"}, POOL, DISK_GB=9) | shared)
    api.claim({uuids[home]: {"VCPU": 1}, uuids["pool"]: {"DISK_GB": 5}})
    assert survivals(api, label="zone") == {"a": False, "b": True}
    assert "loses the pool pool" in plan(api, "survive", label="zone")["domains"][0]["stuck"][0]["reason"]
    fleet(api, hosts("spare", {"zone": "b"}, POOL, DISK_GB=9) | shared)
    assert survivals(api, label="zone") == {"a": True, "b": True}


@pytest.mark.parametrize("others", [0, 30])
@pytest.mark.parametrize("asked", ["request", "cluster"])
def test_groups_are_evicted_whole_and_as_few_as_can_be(api, others, asked):
    uuids = fleet(api, hosts("h[1:2]", VCPU=4))
    for _ in "ab":
        create(api, 2, spread={"max_per_host": 1})
    fleet(api, hosts("h3", VCPU=4), *[hosts(f"tiny[1:{others}]", VCPU=1)] * bool(others))
    third = create(api, 2)
    request = "resources=VCPU:4"
    body = {"request": request, "cluster": OWNER | {"name": "new", "node_groups": [part("g", 1, request)]}}
    found = plan(api, "make_room", evictable=MEMBERS, **{asked: body[asked]})
    assert {one["consumer_uuid"] for one in found["evictions"]} == set(tally(third, "consumer_uuid"))
    found = plan(api, "make_room", evictable=MEMBERS, request=f"{request}&in_tree={uuids['h1']}")
    assert ([one["from_name"] for one in found["evictions"]], steps(found)) == (["h3"] * 2, [("h1", "h3")] * 2)


def test_a_cluster_is_evicted_with_all_of_its_groups(api):
    fleet(api, hosts("h[1:2]", VCPU=2))
    cluster(api, part("a", 1, SMALL), part("b", 1, SMALL))
    assert len(plan(api, "make_room", request=SMALL, evictable=MEMBERS)["evictions"]) == 2


@pytest.mark.parametrize("others", [0, 30])
def test_room_is_made_on_a_host_that_is_over_full(api, others):
    uuids = fleet(api, hosts("h[1:2]", VCPU=10), *[hosts(f"tiny[1:{others}]", VCPU=1)] * bool(others))
    hold(api, uuids, h1=[2] * 5)
    fleet(api, hosts("h1", VCPU=8))
    found = plan(api, "make_room", request=(request := f"resources=VCPU:1&in_tree={uuids['h1']}"))
    assert (steps(found), found["at_least"]) == ([("h1", "h2")] * 2, 2)
    apply(api, found)
    claim(api, request)


def test_in_tree_gets_the_plan_that_a_label_gets(api):
    fleet(api, hosts("h[1:320]", VCPU=4))
    uuids = fleet(api, hosts("h200", {"slot": "x"}, VCPU=4))
    api.call("POST", "/allocations", {new_uuid(): claim_body({one: {"VCPU": 1}}) for one in uuids.values()}, expect=204)
    by_tree, by_label = (
        plan(api, "make_room", request=f"resources=VCPU:4&{where}", drop_aggregates=["slot=x"])
        for where in (f"in_tree={uuids['h200']}", "member_of=slot=x")
    )
    assert by_tree == by_label and len(by_tree["moves"]) == 1


@pytest.mark.parametrize("count", [2, 40])
def test_when_every_gpu_is_taken_it_names_the_types_whose_eviction_would_do(api, count):
    uuids = fleet(api, hosts(f"h[1:{count}]", VCPU=8, PGPU=1))
    taken = {new_uuid(): claim_body({one: {"PGPU": 1}}, consumer_type="TRAINING") for one in uuids.values()}
    api.call("POST", "/allocations", taken, expect=204)
    hold(api, uuids, "WEB", h1=[1])
    whole = OWNER | {"name": "new", "node_groups": [part("g", 2, "resources=PGPU:1")]}
    for body in {"request": "resources=PGPU:1"}, {"cluster": whole}:
        found = plan(api, "make_room", **body)
        assert (found["verdict"], found["would_fit_by_evicting"]) == ("impossible", ["TRAINING"])


def test_consumers_without_a_type_are_evictable_and_a_type_that_nobody_has_is_named(api):
    uuids = fleet(api, hosts("h", VCPU=2))
    untyped(api, {new_uuid(): {uuids["h"]: {"VCPU": 2}}})
    assert len(plan(api, "make_room", request=SMALL, evictable={"consumer_types": ["unknown"]})["evictions"]) == 1
    found = plan(api, "make_room", request=SMALL, evictable={"consumer_types": ["SPTO"]})
    assert "No consumer has the evictable type SPTO." in found["notes"] and found["would_fit_by_evicting"] == [
        "unknown"
    ]


@pytest.mark.parametrize("holder", ["server", "claim", "claim of a named group"])
def test_a_label_that_only_children_carry_is_kept(api, holder):
    def host(name, fabric, count):
        return hosts(name, children=[hosts(f"{name}-nic", {"fabric": fabric}, SRIOV_NET_VF=count)], VCPU=count)

    uuids = fleet(api, host("old", "x", 4))
    if holder == "server":
        api.claim({uuids["old"]: {"VCPU": 1}, uuids["old-nic"]: {"SRIOV_NET_VF": 1}})
    else:
        claim(api, f"resources=VCPU:1{',' if holder == 'claim' else '&resources_N='}SRIOV_NET_VF:1", strategy="spread")
    fleet(api, host("other", "y", 64), host("same", "x", 2))
    hold(api, fleet(api), same=[1])
    assert steps(plan(api, "drain", hosts=[uuids["old"]])) == [("old", "other")]
    assert steps(plan(api, "drain", hosts=[uuids["old"]], keep_labels=["fabric"])) == [("old", "same")]


def test_a_claim_gets_another_device_of_its_host_if_no_other_host_has_one(api):
    uuids = fleet(api, hosts("h1", children=[hosts("gpu[1:2]", VGPU=2)], VCPU=8))
    held = {uuids["h1"]: {"VCPU": 1}, uuids["gpu1"]: {"VGPU": 1}}
    move(api, mover := claim(api, "resources=VCPU:1,VGPU:1"), held)
    api.claim(held, server := new_uuid())
    hold(api, uuids, h1=[1])
    found = plan(api, "drain", hosts=[uuids["gpu1"]])
    assert (found["verdict"], [one["consumer_uuid"] for one in found["stuck"]]) == ("impossible", [server])
    assert apply(api, found).json["done"] == [mover["consumer_uuid"]]
    assert set(api.get(f"/claims/{mover['consumer_uuid']}")["allocations"]) == {uuids["h1"], uuids["gpu2"]}
    fleet(api, hosts("h2", children=[hosts("gpu3", VGPU=2)], VCPU=8))
    assert steps(plan(api, "drain", hosts=[uuids["gpu1"]])) == [("h1", "h2")]


def test_the_exact_solver_is_silent_and_repeats_its_answer(api, capfd):
    uuids = fleet(api, hosts("old", VCPU=20), hosts("h[1:4]", VCPU=10))
    hold(api, uuids, old=[7, 6, 5], h1=[4, 1], h2=[3, 3], h3=[2, 4], h4=[4])
    first, second = (plan(api, "drain", hosts=[uuids["old"]]) for _ in range(2))
    assert first == second and len(first["moves"]) > 3 and capfd.readouterr().out == ""


def test_a_group_that_was_asked_to_make_way_for_one_member_can_be_evicted_for_the_next(api):
    uuids = fleet(api, hosts("h[1:2]", VCPU=4), hosts("tiny[1:30]", MEMORY_MB=1))
    create(api, 2)
    whole = OWNER | {"name": "new", "node_groups": [part("g", 2, "resources=VCPU:4")]}
    found = plan(api, "make_room", cluster=whole, evictable=MEMBERS)
    assert ({one["from"] for one in found["evictions"]}, found["moves"]) == ({uuids["h1"], uuids["h2"]}, [])
