"""Attributes go from a fleet file to trees, events, exports and claims."""

import pytest

from placement.importers.machine import Device
from tests import harness, history, races
from tests.claims import claim, cluster, fleet, part, preview
from tests.services.fleet.test_fleet import apply, refusal
from tests.services.fleet.test_fleet_imports import A100, CELL, GPU, imported, stored
from tests.services.test_catching_up import MENDERS, A, B, C, sql, swap_uuids
from tests.tenants import MEMBER, MEMBERS_PLACE, OWN, under_policy

ONE_GPU = "resources=PGPU:1"


def host(**attributes):
    cells = [
        {
            "name": f"cell{at}",
            "attributes": {"cpuset": cpus},
            "children": [{"name": f"gpu{at}", "inventories": {"PGPU": 1}, "attributes": {"index": at}}],
        }
        for at, cpus in enumerate(["0-7", "8-15"])
    ]
    return {"name": "h", "attributes": attributes, "children": cells}


def shown(api):
    providers = (one for tree in api.get("/provider_trees")["provider_trees"] for one in tree["providers"])
    return {one["uuid"]: one["attributes"] for one in providers if one["attributes"]}


def test_a_claim_has_those_of_its_providers_and_their_ancestors(api):
    uuids = fleet(api, host(address="é.example"))
    made = claim(api, ONE_GPU)
    at = int(uuids["gpu1"] in made["allocations"])
    assert made["provider_attributes"] == {
        uuids["h"]: {"address": "é.example"},
        uuids[f"cell{at}"]: {"cpuset": ["0-7", "8-15"][at]},
        uuids[f"gpu{at}"]: {"index": str(at)},
    }
    path = f"/claims/{made['consumer_uuid']}"
    assert api.get(path) == made
    apply(api, edits=[{"name": "h", "attributes": {"address": "other"}}])
    assert api.get(path)["provider_attributes"][uuids["h"]] == {"address": "other"}
    [member] = cluster(api, part("workers", 1, ONE_GPU))["node_groups"][0]["members"]
    assert member["provider_attributes"].keys() == {uuids[name] for name in ("h", f"cell{1 - at}", f"gpu{1 - at}")}
    races.assert_sound(api.database)


@pytest.mark.sqlite_suffices
def test_they_cost_a_claim_no_statement(api):
    def count():
        claim(api), claim(api)
        with harness.statements() as seen:
            claim(api)
        return len(seen)

    fleet(api, {"name": "h", "inventories": {"VCPU": 64}})
    without = count()
    fleet(api, {"name": "h", "attributes": {"cpuset": "0-63"}})
    assert count() == without


@pytest.mark.sqlite_suffices
def test_they_are_hidden_with_the_providers(api, make_api, tmp_path):
    fleet(api, host(address="secret"))
    member = under_policy(make_api, tmp_path, MEMBERS_PLACE)
    assert preview(api, ONE_GPU)["provider_attributes"]
    assert preview(member, ONE_GPU, headers=MEMBER, **OWN)["provider_attributes"] == {}
    planned = cluster(member, part("workers", 1, ONE_GPU), expect=200, query="?dry_run=true", headers=MEMBER, **OWN)
    assert planned["node_groups"][0]["members"][0]["provider_attributes"] == {}
    assert len(claim(member, ONE_GPU, headers=MEMBER, **OWN)["provider_attributes"]) == 3


def test_edits_are_diffed_recorded_and_leave_the_generation(api):
    uuid = fleet(api, {"name": "h", "attributes": {"a": "1", "b": "2"}})["h"]
    generation = api.get(f"/resource_providers/{uuid}")["generation"]
    edits = [{"name": "h", "attributes": {"c": "3"}, "remove": {"attributes": ["a"]}}]
    [change] = apply(api, edits=edits)
    assert change["fields"] == {"attributes": {"before": {"a": "1", "b": "2"}, "after": {"b": "2", "c": "3"}}}
    assert apply(api, edits=edits) == apply(api, {"name": "h"}) == []
    assert history.events(api)[-1]["text"] == "h gained the attribute c=3; lost the attribute a=1."
    assert api.get(f"/resource_providers/{uuid}")["generation"] == generation
    too_many = [{"name": "h", "attributes": {f"k{at}": "" for at in range(31)}}]
    assert "more than 32" in api.call("POST", "/fleet", {"edits": too_many}, expect=409).error["detail"]
    apply(api, {"name": "h", "state": "absent"})
    assert harness.stored_rows(api.database)["engine_attributes"] == set()


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{cpuset: 0-7,16-23}", "has a comma in quotes"),
        ("{Index: 0}", "small letters"),
        ("{index: }", "found nothing"),
        ("{cpuset: [0, 1]}", "Expected text"),
        ('{note: "a\\nb"}', "control character"),
        (f"{{note: {'x' * 4096}}}", "more than 4,096 characters"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("key", ["providers", "edits"])
def test_bad_attributes_are_refused(api, key, text, cause):
    body = f"{key}: [{{name: h, attributes: {text}}}]".encode()
    detail = api.call("POST", "/fleet", body, headers={"Content-Type": "application/yaml"}, expect=400).error["detail"]
    assert cause in detail or (key == "edits" and text == "{index: }" and "value is missing" in detail)


@pytest.mark.sqlite_suffices
def test_an_export_keeps_them_and_undoes_no_later_change(api):
    fleet(api, host())
    exported = api.get("/fleet")["providers"][0]
    assert "attributes" not in exported
    assert apply(api, exported) == []
    before = shown(api)
    apply(api, edits=[{"name": name, "attributes": {"new": "yes"}} for name in ("h", "gpu0")])
    assert refusal(api, exported)[1] == "fleet.stale_export"
    api.call("POST", "/fleet", {"overwrite": True, "providers": [exported]}, expect=200)
    assert shown(api) == before
    assert len(apply(api, exported | {"attributes": {"added": "in the file"}})) == 1


@pytest.mark.sqlite_suffices
def test_an_import_changes_only_its_own(api):
    apply(api, imported(devices=[A100._replace(number=0)]))
    apply(api, edits=[{"name": GPU, "attributes": {"serial": "007"}}])
    apply(api, imported(devices=[A100._replace(number=1)], reserved_cpus=0b0010))
    assert stored(api)[GPU]["attributes"] == {"index": "1", "pci_address": "0000:3b:00.0", "serial": "007"}
    assert stored(api)[CELL]["attributes"] == {"cpuset": "0,2-3"}
    apply(api, imported(devices=[]))
    assert stored(api)[GPU]["attributes"] == {"serial": "007"}
    apply(api, imported(devices=[Device(A100.address, 0, "15b3", "101b")]))
    assert stored(api)[GPU]["attributes"] == {"pci_address": "0000:3b:00.0"}


@MENDERS
def test_they_follow_their_uuid_and_attach_to_no_other_provider(api, make_api, mend):
    fleet(api, {"name": "a", "uuid": A, "attributes": {"of": "a"}}, {"name": "b", "uuid": B})
    swap_uuids(api, "resource_providers", A, B)
    assert shown(make_api()) == {}
    mend(api.database)
    assert shown(api) == {A: {"of": "a"}}
    sql(api, f"UPDATE resource_providers SET uuid = '{C}' WHERE uuid = '{A}'")
    mend(api.database)
    assert shown(api) == {}
    assert harness.stored_rows(api.database)["engine_attributes"] == set()
    races.assert_sound(api.database)
