"""Edits: what they change, what they leave alone, and what they refuse."""

import pytest

from tests.moves import plan
from tests.services.fleet.test_fleet import ONE, TWO, apply, attempt, lineage, listed, refusal
from tests.services.fleet.test_fleet_agents import unstamped

REPORTED = {"total": 64, "reserved": 2, "max_unit": 64, "allocation_ratio": 16.0}
RATIO = {"VCPU": {"allocation_ratio": 4.0}}


def edit(api, *edits):
    return apply(api, edits=list(edits))


def exported(api):
    return {one["name"]: one for one in unstamped(api.get("/fleet")["providers"])}


@pytest.fixture
def host(api):
    held = {"VCPU": REPORTED, "MEMORY_MB": 1024, "DISK_GB": 10}
    fields = {
        "labels": {"zone": "a", "rack": "r1"},
        "traits": ["COMPUTE_ACCELERATORS", "CUSTOM_OLD"],
        "inventories": held,
    }
    apply(api, {"name": "cmp8", "uuid": ONE, "aggregates": [ONE], **fields})
    api.claim({ONE: {"VCPU": 8}})
    return exported(api)["cmp8"]


@pytest.fixture
def trees(api):
    cells = [{"name": "{parent}_N[0:1]", "inventories": {"VCPU": 4}, "children": [{"name": "{parent}_GPU"}]}]
    apply(api, {"name": "a", "uuid": ONE, "children": cells}, {"name": "b", "uuid": TWO, "children": cells})
    return {name: one["uuid"] for name, one in listed(api).items()}


def test_one_field_changes_and_an_agent_with_the_old_generation_must_read_again(api, host):
    report = api.get(f"/resource_providers/{ONE}/inventories")
    (change,) = edit(api, {"name": "cmp8", "inventories": RATIO})
    assert list(change["fields"]) == ["inventories"]
    host["inventories"]["VCPU"]["allocation_ratio"] = 4.0
    assert exported(api) == {"cmp8": host}
    api.call("PUT", f"/resource_providers/{ONE}/inventories", report, expect=409)


def test_single_things_are_added_changed_and_removed(api, host):
    gone = {"labels": ["rack", "never"], "traits": ["CUSTOM_OLD", "CUSTOM_NEVER"], "inventories": ["DISK_GB", "PGPU"]}
    added = {"labels": {"row": "3"}, "traits": ["CUSTOM_NEW"], "inventories": {"VCPU": 32, "CUSTOM_SEAT": 12}}
    edit(api, {"uuid": ONE, "aggregates": [TWO], **added, "remove": {"aggregates": [ONE], **gone}})
    assert exported(api)["cmp8"] == host | {
        "labels": {"zone": "a", "row": "3"},
        "aggregates": [TWO],
        "traits": ["COMPUTE_ACCELERATORS", "CUSTOM_NEW"],
        "inventories": {"VCPU": REPORTED | {"total": 32}, "MEMORY_MB": 1024, "CUSTOM_SEAT": 12},
    }
    assert edit(api, {"name": "cmp8", "traits": [], "labels": {}, "inventories": {}, "remove": {}}) == []


@pytest.mark.parametrize(
    ("wrong", "code", "words"),
    [
        ({"name": "cpm8", "inventories": {"VCPU": 4}}, "fleet.no_such_provider", "no provider named 'cpm8'"),
        ({"name": "CMP8"}, "fleet.no_such_provider", "no provider named 'CMP8'"),
        ({"name": "cmp8", "uuid": TWO}, "fleet.no_such_provider", f"with the uuid {TWO}"),
        ({"uuid": ONE, "children": [{"name": "other"}]}, "fleet.no_such_provider", "'cmp8' has no child named"),
        ({"uuid": ONE, "inventories": {"PCPU": {"reserved": 1}}}, "fleet.no_such_inventory", "has DISK_GB, MEMORY_MB"),
        ({"uuid": ONE, "inventories": {"VCPU": 1}}, "fleet.reserved_above_total", "reserved (2) than its total (1)"),
        ({"uuid": ONE, "remove": {"inventories": ["VCPU"]}}, "inventory.inuse", "has allocations"),
        ({"uuid": ONE, "name": "other"}, "duplicate_name", "belongs to the provider"),
    ],
)
def test_a_refused_edit_takes_the_whole_document_with_it(api, host, wrong, code, words):
    apply(api, {"name": "other"})
    status, given, detail = refusal(api, {"name": "new"}, edits=[wrong])
    assert (status, given) == (409, code) and words in detail


def test_a_provider_is_given_once_however_it_is_found(api, host):
    assert "given twice" in refusal(api, edits=[{"name": "cmp8"}, {"uuid": ONE}])[2]
    assert "given twice" in refusal(api, {"name": "cmp8", "state": "absent"}, edits=[{"uuid": ONE, "name": "x"}])[2]


def test_a_label_is_not_removed_by_its_aggregate(api, host):
    zone = next(one["uuid"] for one in api.get("/aggregates")["aggregates"] if one["label"] == "zone=a")
    assert refusal(api, edits=[{"uuid": ONE, "remove": {"aggregates": [zone]}}])[1] == "label.conflict"


def test_a_capacity_below_usage_is_a_warning(api, host):
    reply = attempt(api, edits=[{"uuid": ONE, "inventories": {"VCPU": {"allocation_ratio": 0.1}}}])
    assert [(one["capacity"], one["used"]) for one in reply.json["warnings"]] == [(6, 8)]


def test_a_rename_keeps_all_else(api, host):
    held = api.get(f"/resource_providers/{ONE}/allocations")
    assert "under edits" in refusal(api, {"name": "new", "uuid": ONE})[2]
    assert edit(api, {"name": "new", "uuid": ONE}) == [
        {"action": "update", "provider": "new", "fields": {"name": {"before": "cmp8", "after": "new"}}}
    ]
    assert exported(api) == {"new": host | {"name": "new"}}
    assert api.get(f"/resource_providers/{ONE}/allocations") == held


def test_children_follow_a_swap_of_their_parents(api, trees):
    cells = [{"name": "{parent}_N[0:1]", "children": [{"name": "{parent}_GPU"}]}]
    swap = [{"uuid": ONE, "name": "b", "children": cells}, {"uuid": TWO, "name": "a", "children": cells}]
    assert "warnings" not in attempt(api, edits=swap).json
    swapped = {name.translate(str.maketrans("ab", "ba")): uuid for name, uuid in trees.items()}
    assert {name: one["uuid"] for name, one in listed(api).items()} == swapped


def test_children_that_keep_the_old_name_are_a_warning(api, trees):
    (warning,) = attempt(api, edits=[{"uuid": ONE, "name": "c"}]).json["warnings"]
    assert warning["code"] == "placement.rename.children_left" and "a_N0, a_N1" in warning["detail"]
    typo = {"uuid": TWO, "children": [{"name": "{parent}_NN0"}]}
    assert "Did you mean b_N0?" in refusal(api, edits=[typo])[2]


def test_new_names_are_unique_and_short(api, trees):
    cells = [{"name": "{parent}_N0"}]
    twins = [{"uuid": ONE, "name": "c", "children": cells}, {"uuid": TWO, "name": "c_N0"}]
    assert "also given to" in refusal(api, edits=twins)[2]
    assert "also listed under providers" in refusal(api, {"name": "c_N0"}, edits=twins[:1])[2]
    assert "longer than 200" in refusal(api, edits=[{"uuid": ONE, "name": "c" * 199, "children": cells}])[2]


def test_a_move_takes_a_renamed_provider_along(api, trees):
    apply(api, {"name": "b", "children": [{"name": "a"}]}, edits=[{"uuid": trees["a_N0"], "name": "cell"}])
    assert (lineage(api)["cell"], lineage(api)["a_N0_GPU"]) == (("a", "b"), ("cell", "b"))


def test_a_plan_assumes_edits_as_they_would_be_applied(api, trees):
    api.claim({trees["a_N0"]: {"VCPU": 4}})
    cells = [{"name": "{parent}_N[0:1]", "inventories": RATIO, "traits": ["CUSTOM_NEW"]}]
    edits = [{"uuid": ONE, "name": "b"}, {"uuid": TWO, "name": "a", "labels": {"zone": "z"}, "children": cells}]
    edits[0]["children"] = [{"name": "{parent}_N[0:1]"}]
    request, assuming = "resources=VCPU:1&required=CUSTOM_NEW", {"edits": edits}
    counted = plan(api, "capacity", request=request, by="zone", assuming=assuming)
    (move,) = plan(api, "drain", hosts=[ONE], assuming=assuming)["moves"]
    assert (counted["fits"], move["from_name"], move["to_name"]) == (32, "b", "a")
    assert "no provider named" in plan(api, "survive", expect=409, assuming={"edits": [{"name": "typo"}]})
    edit(api, *edits)
    assert counted == api.get(f"/allocation_candidates/capacity?{request}&by=zone")


def test_an_optional_edit_of_an_absent_provider_is_a_warning(api, trees):
    marked = {"optional": True, "traits": ["CUSTOM_NEW"]}
    gone = {"name": "gone", **marked, "children": [{"name": "a_N0", "traits": ["CUSTOM_NEW"]}]}
    present = {"name": "b", **marked, "children": [{"name": "{parent}_N9", **marked}]}
    answer = api.call("POST", "/fleet", {"edits": [gone, present]}, expect=200).json
    assert [change["provider"] for change in answer["changes"]] == ["b"]
    warned = [(one["code"], one["provider"]) for one in answer["warnings"]]
    assert warned == [("placement.fleet.skipped", "gone"), ("placement.fleet.skipped", "b_N9")]
    assert "no provider named 'gone'" in refusal(api, edits=[gone | {"optional": False}])[2]
    assert "true or false" in refusal(api, edits=[gone | {"optional": "maybe"}])[2]
