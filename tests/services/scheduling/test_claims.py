import pytest

from tests import harness
from tests.claims import claim, fleet, host_of, hosts, preview
from tests.groups import POOL, create, tally, used
from tests.harness import new_uuid

SSD, DISABLED = "STORAGE_DISK_SSD", "COMPUTE_STATUS_DISABLED"


def test_a_claim_is_an_ordinary_consumer_that_remembers_its_request(api):
    uuids = fleet(
        api,
        hosts("host", {"zone": "a"}, children=[hosts("gpu", PGPU=1)], VCPU=8),
        hosts("disks", {"zone": "a"}, POOL, DISK_GB=100),
    )
    request = "resources=VCPU:2,DISK_GB:10&resources_GPU=PGPU:1"
    reply = api.call("POST", "/claims", {"request": request}, version="1.0", expect=201)
    made, path = reply.json, f"/claims/{reply.json['consumer_uuid']}"
    assert reply.headers["Location"].endswith(path) and api.get(path) == made
    assert (made["root_provider_uuid"], made["expires_at"], made["preferred"]) == (uuids["host"], None, [])
    assert made["mappings"] == {"": [uuids["host"], uuids["disks"]], "_GPU": [uuids["gpu"]]}
    held = api.get(f"/allocations/{made['consumer_uuid']}")
    assert (held["consumer_type"], held["project_id"], held["user_id"]) == ("CLAIM", "admin", "admin")
    assert {uuid: {"resources": one["resources"]} for uuid, one in held["allocations"].items()} == made["allocations"]
    api.call("DELETE", path, expect=204)
    assert api.get(f"/allocations/{made['consumer_uuid']}")["allocations"] == {}
    assert [api.call(method, path).status for method in ("GET", "DELETE")] == [404, 404]


def test_a_claim_that_was_moved_shows_where_it_is(api):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    consumer = claim(api, "resources_C=VCPU:2")["consumer_uuid"]
    api.claim({uuids["h2"]: {"VCPU": 2}}, consumer, consumer_generation=1)
    now = api.get(f"/claims/{consumer}")
    assert (now["root_provider_name"], now["mappings"]) == ("h2", {"_C": [uuids["h2"]]})


def test_pack_and_spread_hold_between_hosts_and_inside_one(api):
    uuids = fleet(api, hosts("h[1:3]", children=[hosts("{parent}c[1:2]", VCPU=8)]))
    api.claim({uuids["h1c1"]: {"VCPU": 1}})
    api.claim({uuids["h2c2"]: {"VCPU": 4}})
    assert list(claim(api, strategy="pack")["allocations"]) == [uuids["h2c2"]]
    assert host_of(api, strategy="spread") == "h3"
    assert list(claim(api, strategy="spread")["allocations"]) == [uuids["h1c2"]]


def test_an_earlier_preference_outranks_all_later_ones_and_the_strategy(api):
    uuids = fleet(
        api,
        hosts("ssd", {"zone": "b"}, [SSD], VCPU=2),
        hosts("near", {"zone": "a"}, ["CUSTOM_NEW"], VCPU=2),
        hosts("new", {"zone": "b"}, ["CUSTOM_NEW"], VCPU=2),
        hosts("full", {"zone": "b"}, VCPU=8),
    )
    api.claim({uuids["full"]: {"VCPU": 6}})
    prefer = [f"root_required={SSD}", "root_member_of=zone=a", "required=CUSTOM_NEW"]
    planned = preview(api, prefer=prefer, strategy="pack")
    assert prefer[0] in planned["why"]
    made = [claim(api, prefer=prefer, strategy="pack") for _ in range(4)]
    expected = [("ssd", prefer[:1]), ("near", prefer[1:]), ("new", prefer[2:]), ("full", [])]
    for answers in made, [planned, *planned["runners_up"]]:
        assert [(one["root_provider_name"], one["preferred"]) for one in answers] == expected


def test_preferences_may_concern_groups_and_may_contradict_the_request(api):
    cells = [hosts("{parent}c[1:2]", VCPU=4)]
    uuids = fleet(api, hosts("narrow", children=cells), hosts("wide", traits=[SSD], children=[hosts("big", VCPU=9)]))
    split = "resources_C=VCPU:6&can_split_C=2"
    assert preview(api, split, prefer=["can_split_C=1"])["root_provider_name"] == "wide"
    assert preview(api, split, prefer=[f"in_tree_C={uuids['narrowc1']}"])["root_provider_name"] == "narrow"
    assert preview(api, f"{split}&root_required=!{SSD}", prefer=[f"root_required={SSD}"])["preferred"] == []
    two = "resources_A=VCPU:1&resources_B=VCPU:1&group_policy=none"
    assert len(preview(api, two, prefer=["isolate=_A,_B"], strategy="pack")["allocations"]) == 2


def test_a_dry_run_names_the_host_that_is_then_claimed_and_writes_nothing(api):
    uuids = fleet(api, hosts("h[1:7]", VCPU=10))
    for number in range(1, 8):
        api.claim({uuids[f"h{number}"]: {"VCPU": number}})
    before = harness.stored_rows(api.database)
    planned = preview(api, strategy="pack", ttl=5)
    assert harness.stored_rows(api.database) == before and planned["consumer_uuid"] is None
    assert [(one["root_provider_name"], one["score"]) for one in [planned, *planned["runners_up"]]] == [
        (f"h{number}", number / 10) for number in range(7, 2, -1)
    ]
    assert planned["why"] == "Of the hosts with room, this host is the fullest, at 70% used."
    assert claim(api, strategy="pack")["allocations"] == planned["allocations"]


def test_a_retry_gets_the_claim_as_it_is(api):
    uuids = fleet(api, hosts("host", VCPU=3))
    consumer, ordinary = new_uuid(), new_uuid()
    made = claim(api, consumer_uuid=consumer, ttl=600)
    assert claim(api, expect=200, consumer_uuid=consumer.upper(), request="resources=VCPU%3A2") == made
    api.claim({uuids["host"]: {"VCPU": 1}}, ordinary, project_id="p")
    others = [
        {"request": "resources=VCPU:1"},
        {"apart": {"key": "web"}},
        {"project_id": "q"},
        {"consumer_uuid": ordinary},
    ]
    for other in others:
        assert claim(api, expect=409, **{"consumer_uuid": consumer} | other)["code"] == "placement.claim.conflict"
    assert used(api) == {"VCPU": 3}


def test_a_refusal_says_why_and_what_would_fit(api):
    assert "no resource providers" in claim(api, expect=409)["detail"]
    fleet(api, hosts("host", children=[hosts("gpu[1:2]", PGPU=1)]))
    error = claim(api, "resources=PGPU:2", 409)
    assert error["code"] == "placement.no_room" and "largest free PGPU is 1; 2 asked" in error["detail"]
    assert len(claim(api, error["explanation"]["suggestions"][0]["query"])["allocations"]) == 2


def test_disabled_hosts_serve_only_requests_that_require_that(api):
    fleet(api, hosts("off", traits=[DISABLED], VCPU=8), hosts("on", VCPU=2))
    assert tally(create(api, 1), "root_provider_name") == {"on": 1}
    assert DISABLED in claim(api, expect=409)["detail"] and DISABLED in create(api, 1, expect=409)["detail"]
    assert host_of(api, f"resources=VCPU:2&root_required={DISABLED}") == "off"
    assert tally(create(api, 1, request=f"resources=VCPU:2&required={DISABLED}"), "root_provider_name") == {"off": 1}


def test_claims_with_one_key_share_no_host(api):
    fleet(api, hosts("h[1:2]", VCPU=64))
    first, second = (claim(api, apart={"key": "web"}, strategy="pack") for _ in range(2))
    assert first["root_provider_name"] != second["root_provider_name"]
    assert "already has a claim that has the apart key 'web'" in claim(api, expect=409, apart={"key": "web"})["detail"]
    claim(api, apart={"key": "Web"})
    claim(api, apart={"key": "web"}, project_id="other")
    api.call("DELETE", f"/allocations/{first['consumer_uuid']}", expect=204)
    assert host_of(api, apart={"key": "web"}) == first["root_provider_name"]


def test_claims_that_a_pool_serves_alone_are_kept_on_different_pools(api):
    fleet(api, hosts("h[1:2]", {"rack": "a"}, VCPU=1), hosts("pool[1:2]", {"rack": "a"}, POOL, DISK_GB=9))
    made = [claim(api, "resources=DISK_GB:1", apart={"key": "copy"}, strategy="pack") for _ in range(2)]
    assert [list(one["allocations"]) for one in made] == [[one["root_provider_uuid"]] for one in made]
    claim(api, "resources=DISK_GB:1", 409, apart={"key": "copy"})


def test_claims_with_one_key_share_no_value_of_the_label_where_they_are_now(api):
    uuids = fleet(api, hosts("bare", VCPU=64), *(hosts(f"{rack}[1:2]", {"rack": rack}, VCPU=64) for rack in "abc"))
    apart = {"key": "web", "label": "rack"}
    moved = claim(api, apart=apart, strategy="pack")
    assert moved["root_provider_name"] == "a1"
    api.claim({uuids["b2"]: {"VCPU": 2}}, moved["consumer_uuid"], consumer_generation=1, project_id="p")
    assert [host_of(api, apart=apart, strategy="pack") for _ in range(2)] == ["a1", "c1"]
    claim(api, expect=409, apart=apart)
    assert host_of(api, apart={"key": "web"}) == "bare"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"request": "resources=VCPUS:1"}, "Did you mean VCPU?"),
        ({"request": "resources=VCPU:1&root_member_of=zone=x"}, "No aggregate has the label zone=x"),
        ({"prefer": ["resources=VCPU:1"]}, "prefer[0]: A fragment only adds conditions"),
        ({"prefer": ["root_member_of=zone=a", "root_required=CUSTOM_NONE"]}, "prefer[1]"),
        ({"prefer": ["required_X=HW_NUMA_ROOT"]}, "The group _X takes nothing"),
        ({"prefer": [""]}, "empty"),
        ({"apart": {"key": "web", "label": "zoen"}}, "Did you mean zone?"),
        ({"strategy": "best"}, "fit"),
        ({"ttl": 0}, "ttl"),
        ({"consumer_uuid": "x"}, "consumer_uuid"),
        ({"tll": 5}, "tll"),
    ],
)
def test_bad_input_is_named(api, fields, words):
    fleet(api, hosts("host", {"zone": "a"}, VCPU=8))
    assert words in claim(api, expect=400, **fields)["detail"]


def test_one_project_never_reads_renews_or_releases_anothers_claim(make_api, tmp_path):
    rules = (
        f'"placement:claims:{verb}": "project_id:%(project_id)s"\n' for verb in ("create", "show", "renew", "delete")
    )
    (tmp_path / "policy.yaml").write_text("".join(rules))
    api = make_api(oslo_policy={"policy_file": str(tmp_path / "policy.yaml")})
    fleet(api, hosts("host", VCPU=8))
    owner, other = ({"X-Auth-Token": f"u:{project}", "X-Roles": "member,reader"} for project in "pq")
    claim(api, expect=403, headers=other)
    path = f"/claims/{claim(api, headers=owner)['consumer_uuid']}"
    calls = [("GET", path), ("POST", f"{path}/renew", {"ttl": 60}), ("DELETE", path)]
    assert [api.call(*call, headers=other).status for call in calls] == [404, 404, 404]
    assert [api.call(*call, headers=owner).status for call in calls] == [200, 200, 204]
