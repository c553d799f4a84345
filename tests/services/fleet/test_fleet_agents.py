"""A fleet file undoes nothing that an agent did, and adds nothing that would break the agent's next report."""

import copy

import pytest

from placement.fleet import compact_yaml, read_fleet, write_document
from placement.model.errors import Invalid
from tests.harness import new_uuid
from tests.services.fleet.test_fleet import ONE, TWO, YAML, apply, listed, refusal

NOVA = ["COMPUTE_NODE", "HW_CPU_X86_AVX2"]
DISABLED = "COMPUTE_STATUS_DISABLED"
REPORT = {"VCPU": {"total": 8, "reserved": 2}, "DISK_GB": {"total": 100}}


def report(api, uuid, **parts):
    """Writes as an agent does: each part whole, under the provider's generation."""
    for part, value in parts.items():
        generation = api.get(f"/resource_providers/{uuid}")["generation"]
        body = {part: value, "resource_provider_generation": generation}
        api.call("PUT", f"/resource_providers/{uuid}/{part}", body, expect=200)


def post(api, document, expect=200):
    """Sends the document as the command does."""
    fleet = read_fleet([("fleet.yaml", write_document(document, "yaml").encode())])
    return api.call("POST", "/fleet", compact_yaml(fleet.document()).encode(), headers=YAML, expect=expect)


def unstamped(entry):
    if isinstance(entry, dict):
        return {key: unstamped(value) for key, value in entry.items() if key != "exported"}
    return list(map(unstamped, entry)) if isinstance(entry, list) else entry


@pytest.fixture
def host(api):
    return api.provider("cmp", traits=NOVA, aggregates=[ONE], **REPORT)


@pytest.mark.parametrize("form", [copy.deepcopy, unstamped])
def test_an_export_drops_nothing_that_nova_set_later(api, host, form):
    exported, zone = form(api.get("/fleet")), new_uuid()
    report(
        api, host, traits=[*NOVA, DISABLED], aggregates=[ONE, TWO, zone], inventories=REPORT | {"PCPU": {"total": 4}}
    )
    api.call("PUT", f"/aggregates/{zone}", {"label": "zone=a"}, expect=200)
    api.provider("cmp:agent", parent=host)
    now, answer = api.get("/fleet"), post(api, exported).json
    assert api.get("/fleet") == now and not answer["changed"]
    [warning] = answer["warnings"]
    assert warning["code"] == "placement.fleet.kept" and "labels, aggregates, traits, inventories" in warning["detail"]


UNDOINGS = {
    "enabled": lambda api, host, child: report(api, host, traits=NOVA),
    "left an aggregate": lambda api, host, child: report(api, host, aggregates=[TWO]),
    "left a zone": lambda api, host, child: report(api, host, aggregates=[ONE]),
    "shrank": lambda api, host, child: report(api, host, inventories=REPORT | {"DISK_GB": {"total": 50}}),
    "lost a class": lambda api, host, child: report(api, host, inventories={"VCPU": REPORT["VCPU"]}),
    "lost a child": lambda api, host, child: api.call("DELETE", f"/resource_providers/{child}", expect=204),
}


@pytest.mark.parametrize("undo", UNDOINGS)
def test_an_export_brings_back_nothing_that_an_agent_removed(api, host, undo):
    report(api, host, traits=[*NOVA, DISABLED], aggregates=[ONE, TWO])
    api.call("PUT", f"/aggregates/{TWO}", {"label": "zone=a"}, expect=200)
    child = api.provider("cmp:eth0", parent=host, traits=["CUSTOM_VNIC_TYPE_NORMAL"], NET_BW_EGR_KILOBIT_PER_SEC=10)
    exported = api.get("/fleet")
    UNDOINGS[undo](api, host, child)
    now = api.get("/fleet")
    assert [one["code"] for one in post(api, exported).json["warnings"]] == ["placement.fleet.kept"]
    post(api, unstamped(exported), expect=409)
    assert api.get("/fleet") == now != exported
    post(api, exported | {"overwrite": True})
    assert api.get("/fleet") == exported


def test_an_edited_export_makes_its_own_changes_beside_novas(api, host):
    exported = api.get("/fleet")
    [entry] = exported["providers"]
    entry |= {"labels": {"rack": "r1"}, "aggregates": []}
    entry["inventories"]["VCPU"]["allocation_ratio"] = 4.0
    api.claim({host: {"VCPU": 1}})
    report(api, host, traits=[*NOVA, DISABLED])
    assert post(api, exported).json["changed"] and not post(api, exported).json["changed"]
    assert unstamped(api.get("/fleet")["providers"]) == [unstamped(entry) | {"traits": sorted([*NOVA, DISABLED])}]
    entry["traits"].append("CUSTOM_MINE")
    assert "The traits of 'cmp' changed on the server" in post(api, exported, expect=409).error["detail"]


@pytest.mark.parametrize("change", ["traits", "parent", "deleted"])
def test_an_export_is_refused_if_an_unknown_writer_changed_the_provider(api, change):
    child, other = api.provider("b", parent=api.provider("a")), api.provider("c")
    exported, path = api.get("/fleet"), f"/resource_providers/{child}"
    if change == "traits":
        report(api, child, traits=[DISABLED])
    elif change == "parent":
        api.call("PUT", path, {"name": "b", "parent_provider_uuid": other}, expect=200)
    else:
        api.call("DELETE", path, expect=204)
    assert refusal(api, *exported["providers"])[:2] == (409, "fleet.stale_export")
    apply(api, *unstamped(exported["providers"]))
    assert api.get("/fleet") == exported


def test_an_entry_that_is_copied_in_an_export_is_a_new_provider(api):
    api.provider("a", VCPU=4)
    [entry] = api.get("/fleet")["providers"]
    apply(api, entry, entry | {"name": "b", "uuid": new_uuid()})
    assert set(listed(api)) == {"a", "b"}


def test_nothing_new_is_put_under_a_provider_that_was_deleted(api, host):
    child = api.provider("cmp:agent", parent=host)
    exported = api.get("/fleet")
    exported["providers"][0]["children"][0]["children"] = [{"name": "mine"}]
    api.call("DELETE", f"/resource_providers/{child}", expect=204)
    assert "the parent of 'mine', was deleted" in post(api, exported, expect=409).error["detail"]


def test_a_written_entry_adds_to_a_nova_host_and_an_edit_removes(api, host):
    apply(api, {"name": "cmp", "labels": {"row": "1"}})
    given = {"labels": {"rack": "r1"}, "aggregates": [TWO], "traits": ["CUSTOM_A"]}
    post(api, {"providers": [{"name": "cmp", **given, "inventories": {"VCPU": {"total": 8, "allocation_ratio": 2}}}]})
    assert unstamped(api.get("/fleet")["providers"][0]) == {
        "name": "cmp",
        "uuid": host,
        "labels": {"rack": "r1"},
        "aggregates": [ONE, TWO],
        "traits": sorted([*NOVA, "CUSTOM_A"]),
        "inventories": {"VCPU": {"total": 8, "reserved": 2, "allocation_ratio": 2.0}, "DISK_GB": 100},
    }
    apply(api, edits=[{"name": "cmp", "remove": {"traits": ["CUSTOM_A"]}}])
    assert api.get("/fleet")["providers"][0]["traits"] == NOVA


@pytest.mark.parametrize("key", ["providers", "edits"])
def test_no_inventory_is_added_to_an_agents_provider(api, host, key):
    api.provider("pci", parent=host, traits=["COMPUTE_MANAGED_PCI_DEVICE"])
    api.provider("mdev", parent=host, VGPU=4)
    api.provider("eth0", parent=host, traits=["CUSTOM_VNIC_TYPE_DIRECT"])
    api.provider("fpga", parent=host, traits=["OWNER_CYBORG"])
    api.provider("Neutron segment id 1", IPV4_ADDRESS=5)
    for name in listed(api):
        error = post(api, {key: [{"name": name, "inventories": {"CUSTOM_SEAT": 2}}]}, expect=409).error
        assert error["code"] == "placement.fleet.reported_by_agent" and "on a child provider" in error["detail"]
    api.provider("mine", parent=api.provider("plain"), traits=["CUSTOM_VNIC_TYPE_DIRECT"], VGPU=4)
    assert post(api, {key: [{"name": "mine", "inventories": {"CUSTOM_SEAT": 2}}]}).json["changed"]


def test_a_claimed_inventory_on_a_child_lets_nova_report(api, host):
    apply(api, {"name": "cmp", "children": [{"name": "seats", "inventories": {"CUSTOM_DESK": 1}}]})
    apply(api, edits=[{"name": "seats", "inventories": {"CUSTOM_SEAT": 2}}])
    [candidate] = api.candidates("resources=VCPU:1,CUSTOM_SEAT:1")
    api.claim(candidate)
    report(api, host, inventories=REPORT)
    assert api.candidates("resources=VCPU:1,CUSTOM_SEAT:1") == [candidate]


def test_an_inventory_of_provider_yaml_is_edited_once_nova_reports_it(api, host):
    edits = [{"name": "cmp", "inventories": {"CUSTOM_SEAT": 2}}]
    assert "provider.yaml and restart nova-compute" in refusal(api, edits=edits)[2]
    api.call("PUT", "/resource_classes/CUSTOM_SEAT", expect=201)
    report(api, host, inventories=REPORT | {"CUSTOM_SEAT": {"total": 2}})
    assert apply(api, edits=edits) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{overwrite: maybe, providers: []}", "overwrite: Expected true or false"),
        ("{overwrite: true, providers: []}\n---\nproviders: []", "must all have overwrite"),
        ("providers: [{name: a, exported: abc}]", "not the stamp that an export wrote"),
        ("providers: [{name: a, imported: nova}]", "Expected hwloc or hwloc3 or decort"),
    ],
)
def test_a_damaged_mark_is_refused(text, words):
    with pytest.raises(Invalid, match=words):
        read_fleet([("f.yaml", text.encode())])


def test_overwrite_is_read_in_any_case():
    texts = [f"overwrite: {word}\nproviders: []" for word in ("true", "True", "FALSE")]
    assert [read_fleet([("f.yaml", text.encode())]).overwrite for text in texts] == [True, True, False]
