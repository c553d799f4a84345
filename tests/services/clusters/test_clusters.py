import itertools

import pytest

from tests import harness
from tests.claims import cluster, fleet, hosts, part
from tests.groups import POOL, broken, create, move, scale, tally, used

SMALL = "resources=VCPU:4"


@pytest.fixture
def racks(api):
    """Hosts of 4 VCPU. Zone a has racks of 2, 4 and 3 hosts, and zone b racks of 5 and 1."""
    sizes = {"a1": 2, "a2": 4, "a3": 3, "b1": 5, "b2": 1}
    return fleet(api, *(hosts(f"{rack}-[1:{n}]", {"zone": rack[0], "rack": rack}, VCPU=4) for rack, n in sizes.items()))


def names(made):
    return [member["root_provider_name"] for group in made["node_groups"] for member in group["members"]]


@pytest.mark.parametrize(
    ("workers", "label", "value"),
    [(1, "rack", "a1"), (2, "rack", "a3"), (4, "rack", "b1"), (5, "zone", "b"), (8, "zone", "a")],
)
def test_it_goes_into_the_tightest_value_of_the_first_label_that_holds_it(api, racks, workers, label, value):
    made = cluster(api, part("masters", 1, SMALL), part("workers", workers, SMALL), within=["rack", "zone"])
    assert made["within"] == {"label": label, "value": value}
    assert len(names(made)) == 1 + workers and all(name.startswith(value) for name in names(made))
    assert {group["cluster"] for group in made["node_groups"]} == {"train"}
    assert api.get("/clusters/train?project_id=p") == made


def test_a_refusal_names_the_group_and_the_cause_and_claims_nothing(api, racks):
    before = harness.stored_rows(api.database)
    error = cluster(api, part("masters", 1, SMALL), part("wide", 1, "resources=VCPU:5"), within=["rack"], expect=409)
    assert (error["code"], error["node_group"]) == ("placement.node_group.no_room", "wide")
    assert "No rack has room for the whole cluster" in error["detail"]
    assert "largest free VCPU is 4; 5 asked" in error["detail"]
    error = cluster(api, part("masters", 8, SMALL), part("workers", 8, SMALL), expect=409)
    assert "The group 'workers' found no room, beside 'masters'" in error["detail"] and error["shortfall"] == 1
    assert len(names(cluster(api, part("masters", 3, SMALL), expect=200, query="?dry_run=true"))) == 3
    assert harness.stored_rows(api.database) == before


@pytest.mark.parametrize(
    ("providers", "groups"),
    [
        (
            [hosts("fast", traits=["CUSTOM_FAST"], VCPU=8), hosts("plain", VCPU=4)],
            [part("any", 1, SMALL), part("picky", 2, f"{SMALL}&required=CUSTOM_FAST")],
        ),
        (  # one by one they fit in no order, under either strategy
            [hosts("h1", VCPU=12), hosts("h2", VCPU=13), hosts("h3", VCPU=11)],
            [
                part("five", 3, "resources=VCPU:5"),
                part("four", 3, SMALL),
                part("three", 3, "resources=VCPU:3", strategy="pack"),
            ],
        ),
    ],
)
def test_no_order_of_listing_changes_whether_the_groups_fit(api, providers, groups):
    fleet(api, *providers)
    for order in itertools.permutations(groups):
        made = cluster(api, *order)
        assert [(one["name"], one["missing"]) for one in made["node_groups"]] == [(one["name"], 0) for one in order]
        api.call("DELETE", "/clusters/train?project_id=p", expect=204)
    assert used(api) == {}


def test_a_refusal_says_when_the_exact_solver_gave_up(make_api):
    fleet(make_api(), hosts("h[1:3]", VCPU=5))
    groups = part("a", 2, SMALL), part("b", 2, "resources=VCPU:3")
    errors = [cluster(make_api(placement={"search_budget": budget}), *groups, expect=409) for budget in (600_000, 1)]
    assert [(error["truncated"], "gave up" in error["detail"]) for error in errors] == [(False, False), (True, True)]


def test_groups_compete_for_a_pool_too(api):
    fleet(api, hosts("h[1:2]", {"zone": "a"}, VCPU=8), hosts("addresses", {"zone": "a"}, POOL, IPV4_ADDRESS=3))
    request = "resources=VCPU:1,IPV4_ADDRESS:1"
    assert "IPV4_ADDRESS" in cluster(api, part("a", 2, request), part("b", 2, request), expect=409)["detail"]
    cluster(api, part("a", 2, request), part("b", 1, request), within=["zone"])


def test_a_group_is_spread_over_the_domains_inside_the_clusters(api, racks):
    spread = part("data", 3, SMALL, spread={"label": "rack"}, replication_factor=3)
    assert "cannot be spread in rack=" in cluster(api, spread, within=["rack"], expect=409)["detail"]
    (group,) = cluster(api, spread, within=["rack", "zone"])["node_groups"]
    assert tally(group, "domain") == dict.fromkeys(group["domains"], 1) and group["domains"] == ["a1", "a2", "a3"]


def test_later_growth_stays_in_the_domain(api, racks):
    (group,) = cluster(api, part("workers", 1, "resources=VCPU:2"), within=["rack"])["node_groups"]
    assert "rack=b2 takes 1 of 2" in scale(api, group, 3, expect=409)["detail"]
    assert tally(create(api, 1, cluster="train"), "root_provider_name") == {"b2-1": 1}
    create(api, 1, cluster="train", expect=409)
    move(api, group["members"][0], {racks["a1-1"]: {"VCPU": 2}})
    assert [one["rule"] for one in api.get(f"/node_groups/{group['uuid']}")["violations"]] == ["within"]


def test_every_broken_rule_is_reported_at_once(api, racks):
    groups = [part("a", 4, SMALL, replication_factor=3, cluster="x"), part("a", 0, "resources=VCPUS:1"), 7]
    assert broken(cluster(api, *groups, within=["row"], expect=400)) == {
        ("node_groups[0].cluster", "unknown_field"),
        ("node_groups[0].node_count", "multiple_of_replication_factor"),
        ("node_groups[0].replication_factor", "enough_domains"),
        ("node_groups[1].node_count", "minimum"),
        ("node_groups[1].request", "valid_query"),
        ("node_groups[2].body", "type"),
        ("node_groups", "unique_names"),
        ("within", "exists"),
    }
    assert broken(cluster(api, name="a/b", expect=400)) == {("name", "pattern"), ("node_groups", "minItems")}


def test_a_name_belongs_to_one_project(api, racks):
    name, path = "é 1", "/clusters/%C3%A9%201"
    cluster(api, part("a", 1, SMALL), name=name)
    assert cluster(api, part("b", 1, SMALL), name=name, expect=409)["code"] == "placement.duplicate_name"
    cluster(api, part("a", 1, SMALL), name=name, project_id="q")
    reader = {"X-Auth-Token": "u:q", "X-Roles": "reader"}
    assert api.get(path, headers=reader)["project_id"] == "q"
    api.call("GET", f"{path}?project_id=p", headers=reader, expect=404)
    api.call("DELETE", path, headers=reader, expect=403)
    api.call("DELETE", f"{path}?project_id=p", expect=204)
    api.call("GET", f"{path}?project_id=p", expect=404)
    assert (used(api), used(api, "q")) == ({}, {"VCPU": 4})
