import pytest

from tests import harness
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import POOL, create
from tests.moves import CELL, plan

SSD = "STORAGE_DISK_SSD"


def hold(api, uuids, consumer_type="INSTANCE", **cpus):
    for name, amounts in cpus.items():
        for amount in amounts:
            api.claim({uuids[name]: {"VCPU": amount}}, consumer_type=consumer_type)


def steps(found):
    return [(move["from_name"], move["to_name"]) for move in found["moves"]]


def test_others_make_way_first(api):
    uuids = fleet(api, hosts("old", {"rack": "r1"}, VCPU=6), hosts("a", VCPU=8), hosts("b", VCPU=4))
    hold(api, uuids, old=[6], a=[3])
    found = plan(api, "drain", label="rack=r1")
    assert (steps(found), found["at_least"], found["verdict"]) == ([("a", "b"), ("old", "a")], 2, "complete")
    assert [(one["name"], one["survives"]) for one in plan(api, "survive")["domains"]] == [
        ("a", True),
        ("b", True),
        ("old", False),
    ]


def test_a_swap_is_no_plan_since_the_source_is_held_during_a_move(api):
    uuids = fleet(api, hosts("old", VCPU=2), hosts("a", VCPU=5), hosts("b", VCPU=4))
    hold(api, uuids, old=[2], a=[2, 2], b=[3])
    found = plan(api, "drain", hosts=[uuids["old"]])
    assert (found["complete"], found["moves"]) == (False, [])


@pytest.mark.parametrize(
    ("held", "reason"),
    [
        ({"VCPU": 9}, "no other host in service could hold VCPU:9, even if it were empty"),
        ({"VCPU": 5}, "no other host has room for VCPU:5 once the others have moved; a comes nearest"),
    ],
)
def test_an_impossible_drain_says_why_and_moves_the_rest(api, held, reason):
    uuids = fleet(
        api,
        hosts("old", VCPU=16),
        hosts("a", VCPU=8),
        hosts("off", traits=["COMPUTE_STATUS_DISABLED"], VCPU=16),
        hosts("shut", VCPU=16),
    )
    api.call("PUT", f"/cordons/{uuids['shut']}", {"reason": "fan"}, expect=200)
    hold(api, uuids, old=[1], a=[4])
    api.claim({uuids["old"]: held})
    found = plan(api, "drain", hosts=[uuids["old"]])
    assert (found["verdict"], steps(found), found["stuck"][0]["reason"]) == ("impossible", [("old", "a")], reason)


def test_giving_up_is_not_called_impossible(make_api):
    api = make_api(placement={"search_budget": 1})
    uuids = fleet(api, hosts("old", VCPU=7), hosts("a", VCPU=8), hosts("b", VCPU=4))
    hold(api, uuids, old=[6, 1], a=[3])
    found = plan(api, "drain", hosts=[uuids["old"]])
    assert (found["verdict"], len(found["moves"]), len(found["stuck"])) == ("gave_up", 1, 1) and found["notes"]


def test_a_shape_keeps_cells_custom_traits_and_its_pool(api):
    def host(name, gpu_traits, gpu_cell):
        cells = [
            hosts(
                f"{name}c{at}",
                traits=[CELL],
                children=[hosts(f"{name}g", traits=gpu_traits, PGPU=1)] * (at == gpu_cell),
                VCPU=4,
            )
            for at in (0, 1)
        ]
        return hosts(name, {"zone": "a"}, children=cells)

    pools = hosts("p[1:2]", {"zone": "a"}, POOL, DISK_GB=5)
    uuids = fleet(api, host("old", ["CUSTOM_FAST"], 0), host("slow", [], 0), host("good", ["CUSTOM_FAST"], 1), pools)
    api.claim({uuids["oldc0"]: {"VCPU": 2}, uuids["oldg"]: {"PGPU": 1}, uuids["p2"]: {"DISK_GB": 5}})
    (move,) = plan(api, "drain", hosts=[uuids["old"]])["moves"]
    assert set(move["allocations"]) == {uuids[name] for name in ("goodc1", "goodg", "p2")}


def test_labels_and_traits_are_kept_on_request(api):
    uuids = fleet(
        api,
        hosts("old", {"zone": "a"}, [SSD], VCPU=4),
        hosts("any", {"zone": "b"}, VCPU=2),
        hosts("near", {"zone": "a"}, VCPU=3),
        hosts("fast", {"zone": "b"}, [SSD], VCPU=4),
    )
    hold(api, uuids, old=[2])
    terms = [{}, {"keep_labels": ["zone"]}, {"keep_traits": [SSD]}]
    assert [steps(plan(api, "drain", hosts=[uuids["old"]], **one))[0][1] for one in terms] == ["any", "near", "fast"]
    (stuck,) = plan(api, "drain", hosts=[uuids["old"]], **terms[1], **terms[2])["stuck"]
    assert f"VCPU:2 with {SSD}, zone=a" in stuck["reason"]


def test_stored_requests_and_a_clusters_domain_are_kept(api):
    uuids = fleet(
        api,
        hosts("a[1:2]", {"rack": "a"}, [SSD], VCPU=5),
        hosts("b", {"rack": "b"}, VCPU=2),
        hosts("c", {"rack": "c"}, VCPU=99),
    )
    claim(api, f"resources_C=VCPU:1&root_required={SSD}")
    cluster(api, part("pair", 1, "resources=VCPU:3"), within=["rack"])
    moves = [move for name in ("a1", "a2") for move in plan(api, "drain", hosts=[uuids[name]])["moves"]]
    assert [move["to_name"][0] for move in moves] == ["a", "a"] and {"_C", ""} == {
        key for one in moves for key in one["mappings"]
    }


def test_the_rule_that_stops_a_move_is_named(api):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    create(api, 2, name="data", spread={"max_per_host": 1})
    found = plan(api, "drain", hosts=[uuids["h1"]])
    assert found["verdict"] == "impossible"
    assert found["stuck"][0]["reason"] == "every other host with room would break max_per_host of the group 'data'"


@pytest.mark.parametrize("rule", ["the spread of the group 'data' over rack", "the apart key 'web' over rack"])
def test_a_rule_that_needs_every_rack_is_proven_to_break_on_a_fleet_too_large_to_search(api, rule):
    racks = "abc"
    fleet(api, *(hosts(f"{rack}[1:100]", {"rack": rack}, VCPU=8) for rack in racks))
    if "group" in rule:
        create(api, 6, name="data", spread={"label": "rack"})
    else:
        for _ in racks:
            claim(api, apart={"key": "web", "label": "rack"})
    for domain in plan(api, "survive", label="rack")["domains"]:
        assert domain["survives"] is False
        assert {one["reason"] for one in domain["stuck"]} == {
            f"every way to move all the consumers of this domain would break {rule}"
        }
    assert all(domain["survives"] for domain in plan(api, "survive")["domains"])


def test_one_on_a_cordoned_host_can_make_way_and_a_broken_rule_may_stay_broken(api):
    sizes = [("old", "a", 8), ("b0", "b", 1), ("b1", "b", 8), ("c1", "c", 1)]
    uuids = fleet(api, *(hosts(name, {"zone": zone}, VCPU=cpus) for name, zone, cpus in sizes))
    for cpus in 8, 1:
        claim(api, f"resources=VCPU:{cpus}", apart={"key": "web", "label": "zone"}, strategy="pack")
    api.call("PUT", f"/cordons/{uuids['b0']}", {"reason": "fan"}, expect=200)
    assert steps(plan(api, "drain", hosts=[uuids["old"]])) == [("b0", "c1"), ("old", "b1")]
    assuming = {"providers": [{"name": "old", "labels": {"zone": "b"}}]}
    assert steps(plan(api, "drain", hosts=[uuids["old"]], assuming=assuming)) == [("old", "b1")]


def test_a_move_that_frees_a_pool_can_let_another_survive(api):
    near = {"zone": "a"}
    uuids = fleet(api, hosts("old", near, VCPU=8, DISK_GB=5), hosts("pool", near, POOL, DISK_GB=5))
    api.claim({uuids["old"]: {"VCPU": 1}, uuids["pool"]: {"DISK_GB": 5}})
    claim(api, "resources=VCPU:4,DISK_GB:5")
    fleet(api, hosts("far", VCPU=1, DISK_GB=5), hosts("near", near, VCPU=4))
    assert plan(api, "survive")["domains"][-1]["survives"]


def test_an_amount_that_its_pool_no_longer_allows_is_named(api):
    uuids = fleet(api, hosts("h[1:2]", {"zone": "a"}, VCPU=1), hosts("pool", {"zone": "a"}, POOL, DISK_GB=9))
    api.claim({uuids["h1"]: {"VCPU": 1}, uuids["pool"]: {"DISK_GB": 5}})
    fleet(api, {"name": "pool", "inventories": {"DISK_GB": {"total": 9, "max_unit": 4}}})
    assert "breaks the max_unit of pool" in plan(api, "drain", hosts=[uuids["h1"]])["stuck"][0]["reason"]


def test_a_full_pool_is_freed_from_other_hosts_in_a_large_fleet(api):
    uuids = fleet(api, hosts("h[1:30]", {"zone": "a"}, VCPU=4), hosts("pool", {"zone": "a"}, POOL, DISK_GB=4))
    for name in "h29", "h30":
        api.claim({uuids[name]: {"VCPU": 1}, uuids["pool"]: {"DISK_GB": 2}}, consumer_type="SPOT")
    found = plan(api, "make_room", request="resources=VCPU:1,DISK_GB:4", evictable={"consumer_types": ["SPOT"]})
    assert found["complete"] and len(found["evictions"]) == 2


def test_ties_count_a_provider_where_a_document_puts_it(api):
    uuids = fleet(api, hosts("a", children=[hosts("card", VCPU=1)]), hosts("old", VCPU=1))
    for _ in range(2):
        claim(api, "resources=VCPU:1", apart={"key": "web"})
    assuming = {"providers": [hosts("b", children=[{"name": "card"}], VCPU=1)]}
    assert plan(api, "drain", hosts=[uuids["old"]], assuming=assuming)["verdict"] == "impossible"


def test_a_consumer_on_two_hosts_is_left_alone(api):
    uuids = fleet(api, hosts("h[1:3]", VCPU=8))
    api.claim({uuids["h1"]: {"VCPU": 1}, uuids["h2"]: {"VCPU": 1}})
    assert "several hosts" in plan(api, "drain", hosts=[uuids["h2"]])["stuck"][0]["reason"]
    assert [one["survives"] for one in plan(api, "survive")["domains"]] == [None, None, True]


def test_evictions_are_the_last_resort_and_few(api):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    hold(api, uuids, "SPOT", h1=[1, 1, 4], h2=[2])
    hold(api, uuids, h2=[3])
    evictable = {"consumer_types": ["SPOT"]}
    outcomes = [plan(api, "make_room", request=f"resources=VCPU:{cpus}", evictable=evictable) for cpus in (3, 5, 8, 9)]
    assert [(len(one["moves"]), len(one["evictions"]), one["verdict"]) for one in outcomes] == [
        (0, 0, "complete"),
        (1, 0, "complete"),
        (2, 1, "complete"),
        (0, 0, "impossible"),
    ]
    assert "largest free VCPU" in plan(api, "make_room", request="resources=VCPU:8")["notes"][0]


def test_a_document_is_treated_as_applied_and_nothing_is_written(api):
    uuids = fleet(
        api, hosts("old", {"zone": "a"}, children=[hosts("cell", VCPU=4)]), hosts("spare", {"zone": "a"}, VCPU=1)
    )
    hold(api, uuids, cell=[3])
    providers = [
        hosts("new[1:2]", {"zone": "b"}, children=[hosts("{parent}c", traits=["CUSTOM_NEW"], VCPU=4)]),
        {"name": "old", "children": [{"name": "cell", "inventories": {"VCPU": {"total": 4, "allocation_ratio": 2}}}]},
        {"name": "spare", "state": "absent"},
    ]
    before, assuming = harness.stored_rows(api.database), {"providers": providers}
    requests = "resources=VCPU:1", "resources=VCPU:1&required=CUSTOM_NEW&root_member_of=zone=b"
    counted = [plan(api, "capacity", request=request, by="zone", assuming=assuming) for request in requests]
    assert [one["fits"] for one in counted] == [13, 8]
    assert steps(plan(api, "drain", label="zone=a", assuming=assuming)) == [("old", "new1")]
    assert all(one["survives"] for one in plan(api, "survive", assuming=assuming)["domains"])
    assert plan(api, "make_room", request="resources=VCPU:8", assuming=assuming)["complete"]
    assert harness.stored_rows(api.database) == before
    fleet(api, *providers)
    assert counted == [api.get(f"/allocation_candidates/capacity?{request}&by=zone") for request in requests]


def test_bad_input_is_named(api):
    uuids = fleet(api, hosts("h", {"rack": "r1"}, children=[hosts("cell", VCPU=1)]), hosts("pool", traits=POOL))
    for route, body, words in [
        ("drain", {}, 'either "hosts"'),
        ("drain", {"hosts": [uuids["pool"]]}, "is a pool"),
        ("drain", {"hosts": [harness.new_uuid()]}, "No host has the UUID"),
        ("drain", {"label": "rack=r2"}, "The values of rack are r1"),
        ("survive", {"label": "rakc"}, "Did you mean rack?"),
        ("survive", {"keep_labels": ["row"]}, "keep_labels"),
        ("survive", {"keep_traits": ["CUSTOM_NONE"]}, "CUSTOM_NONE"),
        ("survive", {"assuming": {"providers": [{"nmae": "x"}]}}, "assuming: "),
        ("capacity", {"request": "resources=VCPU:1", "assuming": {"providers": [hosts("x", VCPUS=1)]}}, "VCPUS"),
        ("make_room", {"request": "resources=VCPU"}, "CLASS:AMOUNT"),
    ]:
        assert words in plan(api, route, 400, **body)
