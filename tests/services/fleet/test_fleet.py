"""POST /fleet and GET /fleet."""

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.index import derived
from tests.harness import new_uuid

ONE, TWO = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"
YAML = {"Content-Type": "application/yaml"}


def contents(api):
    return api.database.read(
        lambda tx: {name: set(tx.rows(table.select())) for name, table in tables.metadata.tables.items()}
    )


def assert_no_drift(api):
    def check(tx):
        assert not any(derived.drift(tx, derived.all_roots(tx)))
        assert derived.versioned_roots(tx) == derived.true_roots(tx)

    api.database.read(check)


def attempt(api, *providers, **top):
    """Holds every document to the contract: a dry run answers alike, and only the first real run writes."""
    document, before = {"providers": list(providers), **top}, contents(api)
    preview = api.call("POST", "/fleet?dry_run=true", document)
    assert contents(api) == before
    reply = api.call("POST", "/fleet", document)
    assert reply.status == preview.status
    if reply.status == 200:
        assert reply.json == preview.json
        assert reply.json["changed"] == (contents(api) != before)
        before = contents(api)
        assert api.call("POST", "/fleet", document).json == {"changed": False, "changes": []}
    else:
        assert reply.error["detail"] == preview.error["detail"]
    assert contents(api) == before
    assert_no_drift(api)
    return reply


def apply(api, *providers, **top):
    reply = attempt(api, *providers, **top)
    assert reply.status == 200, reply.body
    return reply.json["changes"]


def refusal(api, *providers, **top):
    error = attempt(api, *providers, **top).error
    return error["status"], error["code"].removeprefix("placement."), error["detail"]


def listed(api, query=""):
    return {one["name"]: one for one in api.get(f"/resource_providers{query}")["resource_providers"]}


def lineage(api):
    """Each provider's parent and root."""
    names = {one["uuid"]: name for name, one in listed(api).items()}
    return {
        name: (names.get(one["parent_provider_uuid"]), names[one["root_provider_uuid"]])
        for name, one in listed(api).items()
    }


def under(name, *children, **fields):
    return {"name": name, "children": [{"name": one} if isinstance(one, str) else one for one in children], **fields}


def test_a_yaml_document_serves_standard_clients(api):
    text = b"""
    providers:
      - name: gpu[01:20]
        labels: {zone: no, rack: 01}
        children:
          - name: "{parent}_NUMA[0:1]"
            traits: [CUSTOM_FAST]
            inventories: {VCPU: {total: 4, allocation_ratio: 1.5}, CUSTOM_THING: 1}
      - {name: pool, labels: {zone: no}, traits: [MISC_SHARES_VIA_AGGREGATE], inventories: {DISK_GB: 9}}
    """
    assert len(api.call("POST", "/fleet", text, "1.0", YAML, expect=200).json["changes"]) == 61
    rack, zone = api.get("/aggregates")["aggregates"]
    assert (rack["label"], rack["members"], zone["label"], zone["members"]) == ("rack=01", 20, "zone=no", 21)
    query = f"resources=VCPU:6,DISK_GB:9&required=CUSTOM_FAST&member_of={zone['uuid']}"
    assert len(api.candidates(query)) == 40
    assert api.candidates("resources=VCPU:7") == []
    assert_no_drift(api)


def test_changes_name_their_fields_and_other_fields_are_left_alone(api):
    apply(api, {"name": "a", "labels": {"zone": "a"}, "aggregates": [ONE], "inventories": {"VCPU": 4, "PGPU": 1}})
    assert apply(api, {"name": "a", "labels": {"zone": "a"}, "inventories": {"VCPU": {"total": 8, "reserved": 1}}}) == [
        {
            "action": "update",
            "provider": "a",
            "fields": {
                "inventories": {"before": {"PGPU": 1, "VCPU": 4}, "after": {"VCPU": {"total": 8, "reserved": 1}}}
            },
        }
    ]
    apply(api, {"name": "a", "labels": {"zone": "b"}})
    assert api.get("/fleet")["providers"][0]["aggregates"] == [ONE]
    apply(api, {"name": "a", "aggregates": []})
    [change] = apply(api, {"name": "a", "state": "absent"}, {"name": "never", "state": "absent"})
    assert (change["action"], list(change["fields"])) == ("delete", ["uuid", "labels", "inventories"])
    assert change["fields"]["labels"] == {"before": {"zone": "b"}, "after": None}


def test_a_tree_is_deleted_whole(api):
    apply(api, under("a", "b"))
    _, child = apply(api, under("a", "b", state="absent"))
    assert child["fields"]["parent"] == {"before": "a", "after": None}
    assert listed(api) == {}


def test_a_generation_advances_once_and_only_for_what_a_provider_holds(api):
    apply(api, {"name": "a", "traits": ["CUSTOM_A"]}, {"name": "b"}, {"name": "c"})
    apply(api, under("a", "b", traits=["CUSTOM_B"], labels={"k": "v"}, inventories={"VCPU": 1}), {"name": "c"})
    assert {name: one["generation"] for name, one in listed(api).items()} == {"a": 2, "b": 0, "c": 0}


def test_cached_trees_follow(api):
    apply(api, {"name": "a", "inventories": {"VCPU": 1}})
    assert len(api.candidates("resources=VCPU:1")) == 1
    apply(api, under("a", {"name": "b", "inventories": {"VCPU": 1}}))
    assert len(api.candidates("resources=VCPU:1")) == 2


def test_only_the_outcome_of_moves_is_judged(make_api):
    api = make_api(api={"max_tree_depth": 4})
    apply(api, under("x", under("m", under("t", "leaf"))))
    apply(api, under("t", "x"), under("r", "m"))
    assert lineage(api) == {"r": (None, "r"), "m": ("r", "r"), "t": ("m", "r"), "x": ("t", "r"), "leaf": ("t", "r")}
    assert refusal(api, under("leaf", "m"))[:2] == (400, "undefined_code")
    assert refusal(api, under("top", "r"))[:2] == (400, "limit_exceeded")
    assert refusal(api, under("leaf", "new"))[:2] == (400, "limit_exceeded")


def test_a_root_is_replaced_and_its_children_keep_their_allocations(api):
    apply(api, under("old", {"name": "cell", "uuid": TWO, "inventories": {"VCPU": 2}}, uuid=ONE))
    api.claim({TWO: {"VCPU": 1}})
    apply(api, {"name": "old", "state": "absent"}, under("new", "cell", uuid=ONE))
    assert lineage(api) == {"new": (None, "new"), "cell": ("new", "new")}
    assert (len(api.candidates("resources=VCPU:1")), api.candidates("resources=VCPU:2")) == (1, [])


@pytest.mark.parametrize(
    ("entry", "code", "named"),
    [
        ({"name": "host", "state": "absent"}, "resource_provider.cannot_delete_parent", "'cell'"),
        (under("host", "cell", state="absent"), "resource_provider.inuse", "'cell'"),
        ({"name": "cell", "inventories": {"PGPU": 1}}, "inventory.inuse", "VCPU"),
        ({"name": "host", "uuid": TWO}, "fleet.uuid_changed", TWO),
        ({"name": "other", "uuid": ONE}, "duplicate_name", "'cell'"),
    ],
)
def test_a_refusal_gives_its_reason_and_writes_nothing(api, entry, code, named):
    apply(api, under("host", {"name": "cell", "uuid": ONE, "inventories": {"VCPU": 4}}))
    api.claim({ONE: {"VCPU": 4}})
    status, given, detail = refusal(api, {"name": "fine", "traits": ["CUSTOM_NEW"], "labels": {"a": "b"}}, entry)
    assert (status, given, named in detail) == (409, code, True)


def test_an_inventory_may_shrink_below_its_usage(api):
    api.claim({api.provider("a", VCPU=4): {"VCPU": 4}})
    assert len(apply(api, {"name": "a", "inventories": {"VCPU": 2}})) == 1


def test_an_aggregate_that_was_given_a_label(api):
    api.provider("a", aggregates=[ONE])
    assert refusal(api, {"name": "b", "labels": {"zone": "a"}}, label_uuids={"zone=a": ONE})[1] == "label.conflict"
    api.call("PUT", f"/aggregates/{ONE}", {"label": "zone=a"}, expect=200)
    assert refusal(api, {"name": "b", "aggregates": [ONE]})[1] == "label.conflict"
    assert refusal(api, {"name": "b", "labels": {"zone": "a"}}, label_uuids={"zone=a": TWO})[1] == "label.conflict"
    apply(api, {"name": "b", "labels": {"zone": "a"}})
    assert set(listed(api, f"?member_of={ONE}")) == {"a", "b"}
    assert api.get("/fleet")["label_uuids"] == {"zone=a": ONE}


def test_a_new_label_does_not_take_over_a_renamed_aggregate(api):
    apply(api, {"name": "a", "labels": {"zone": "a"}})
    [first] = api.get("/aggregates")["aggregates"]
    assert "label_uuids" not in api.get("/fleet")
    api.call("PUT", f"/aggregates/{first['uuid']}", {"label": None}, expect=200)
    apply(api, {"name": "b", "labels": {"zone": "a"}})
    assert [one["labels"] for one in api.get("/fleet")["providers"]] == [{}, {"zone": "a"}]


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"providers: []", {"Content-Type": "text/plain"}, 415, "application/yaml"),
        (b"providers: []", {}, 400, "Malformed JSON"),
        (b"", YAML, 400, "empty"),
        (b"providers:\n- {name: a, trait: []}", YAML, 400, "line 2, providers[0].trait: Unknown key"),
        (b"providers: [{name: 'a[1:9999999]'}]", YAML, 400, "more than 250,000"),
        (b"providers: []\nlabel_uuids: {zone: a}", YAML, 400, "not a label"),
        (b"[" * 300 + b"]" * 300, {}, 400, "nested too deeply"),
        (b" " * 1001, YAML, 413, "max_body_bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_bodies(make_api, body, headers, status, words):
    api = make_api(api={"max_body_bytes": 1000})
    error = api.call("POST", "/fleet", body, "1.0", headers, expect=status).error
    assert words in error["detail"]
    assert error["code"].startswith("placement.")


@pytest.mark.parametrize("query", ["dry_run=yes", "dry_run", "dryrun=true"])
def test_a_misspelt_dry_run_does_not_apply(api, query):
    api.call("POST", f"/fleet?{query}", {"providers": [{"name": "a"}]}, expect=400)
    assert listed(api) == {}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_policy(api, method):
    api.call(method, "/fleet", {"providers": []}, headers={"X-Auth-Token": "bob:lab", "X-Roles": "member"}, expect=403)


def test_the_deepest_tree(api):
    entry = {"name": "n100", "inventories": {"VCPU": {"total": 2, "reserved": 1}}}
    for level in range(99, 0, -1):
        entry = under(f"n{level}", entry, uuid=new_uuid(), traits=["HW_NUMA_ROOT"], labels={"a": "b" * 100})
    assert len(api.call("POST", "/fleet", {"providers": [entry]}, expect=200).json["changes"]) == 100
    assert api.call("POST", "/fleet", api.get("/fleet")).json["changed"] is False


def test_damaged_rows_export_and_apply_as_unchanged(api):
    apply(api, under("a", under("b", "c")), {"name": "self"}, {"name": "nameless", "uuid": ONE})
    providers = tables.providers
    ids = dict(api.database.read(lambda tx: tx.rows(sa.select(providers.c.name, providers.c.id))))
    damage = {"a": {"parent_provider_id": ids["b"]}, "self": {"parent_provider_id": ids["self"]}}
    for name, values in (damage | {"nameless": {"name": None}}).items():
        api.database.write(lambda tx, change: tx.run(change), providers.update().filter_by(name=name).values(values))
    exported = api.get("/fleet")["providers"]
    assert len(exported) == 3
    assert apply(api, *exported) == []
    assert refusal(api, under("c", "d"))[0] == 400
