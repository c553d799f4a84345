"""The /fleet routes check the rules of the routes whose work they do."""

import pytest

from placement.services.fleet import applying
from tests.services.fleet.test_fleet import ONE, contents

HOST = {"name": "a", "labels": {"zone": "a"}, "traits": ["CUSTOM_A"], "inventories": {"VCPU": 4, "CUSTOM_X": 1}}
FLEET = {"providers": [HOST, {"name": "b", "uuid": ONE}]}
SERVICE = {"X-Roles": "service"}
RP = "resource_providers"
WORK = [
    ("providers", {"name": "c"}, {f"{RP}:create"}),
    ("providers", {"name": "a", "state": "absent"}, {f"{RP}:delete"}),
    ("providers", {"name": "a", "children": [{"name": "b"}]}, {f"{RP}:update"}),
    ("edits", {"name": "c", "uuid": ONE}, {f"{RP}:update"}),
    ("edits", {"name": "b", "traits": ["CUSTOM_A"]}, {f"{RP}:traits:update"}),
    ("providers", {"name": "a", "traits": []}, {f"{RP}:traits:update", f"{RP}:traits:delete"}),
    ("providers", {"name": "c", "traits": ["CUSTOM_B"]}, {f"{RP}:create", f"{RP}:traits:update", "traits:update"}),
    ("edits", {"name": "b", "aggregates": [ONE]}, {f"{RP}:aggregates:update"}),
    ("edits", {"name": "b", "labels": {"zone": "a"}}, {f"{RP}:aggregates:update"}),
    ("edits", {"name": "b", "labels": {"zone": "b"}}, {f"{RP}:aggregates:update", "aggregates:update"}),
    ("edits", {"name": "a", "inventories": {"VCPU": 8}}, {f"{RP}:inventories:update"}),
    ("providers", {"name": "a", "inventories": {}}, {f"{RP}:inventories:update", f"{RP}:inventories:delete"}),
    (
        "edits",
        {"name": "a", "inventories": {"CUSTOM_Y": 1}},
        {f"{RP}:inventories:update", f"{RP}:inventories:create", "resource_classes:create"},
    ),
    ("providers", HOST, set()),
    ("providers", {"name": "c", "state": "absent"}, set()),
]


@pytest.fixture
def denying(make_api, tmp_path):
    def make(rule):
        (path := tmp_path / "policy.yaml").write_text(f'"placement:{rule}": "role:admin"')
        api = make_api(oslo_policy={"policy_file": str(path)})
        api.call("POST", "/fleet", FLEET, expect=200)
        return api

    return make


@pytest.mark.parametrize("rule", sorted(set().union(*(rules for _, _, rules in WORK))))
def test_a_denied_rule_stops_exactly_the_documents_that_do_its_work(denying, rule):
    api = denying(rule)
    before = contents(api)
    for key, entry, rules in WORK:
        api.call("POST", "/fleet?dry_run=true", {key: [entry]}, headers=SERVICE, expect=403 if rule in rules else 200)
        if rule in rules:
            error = api.call("POST", "/fleet", {key: [entry]}, headers=SERVICE, expect=403).error
            assert f"placement:{rule} " in error["detail"]
    assert contents(api) == before


def test_work_that_appears_after_the_preview_is_checked_too(denying, monkeypatch):
    api, apply_in = denying(f"{RP}:delete"), applying.apply_in
    write = type(api.database).write

    def after_another_writer(database, work, *arguments):
        if work is apply_in:
            api.provider("late")
        return write(database, work, *arguments)

    monkeypatch.setattr(type(api.database), "write", after_another_writer)
    document = {"providers": [{"name": "c"}, {"name": "late", "state": "absent"}]}
    api.call("POST", "/fleet", document, headers=SERVICE, expect=403)
    assert [one["name"] for one in api.get("/fleet")["providers"]] == ["a", "b", "late"]


@pytest.mark.parametrize(
    "rule", [f"{RP}:list", f"{RP}:inventories:list", f"{RP}:traits:list", f"{RP}:aggregates:list", "aggregates:list"]
)
def test_an_export_shows_nothing_that_the_policy_hides(denying, rule):
    api = denying(rule)
    api.call("GET", "/fleet", headers=SERVICE, expect=403)
    assert api.get("/fleet")["providers"]
