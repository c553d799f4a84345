"""What applying a document allows, but warns of."""

import subprocess

import pytest

from tests import harness
from tests.services.fleet.test_fleet import attempt


def warnings(api, *providers):
    return attempt(api, *providers).json.get("warnings", [])


@pytest.mark.parametrize(
    ("inventory", "capacity"),
    [
        (32, 32),
        ({"total": 100, "reserved": 23}, 77),
        ({"total": 100, "allocation_ratio": 0.5}, 50),
        (78, None),
        ({"total": 39, "allocation_ratio": 2}, None),
    ],
)
def test_a_capacity_below_usage(api, inventory, capacity):
    host = api.provider("a", VCPU=100, DISK_GB=10)
    for _ in range(2):
        api.claim({host: {"VCPU": 39}})
    found = warnings(api, {"name": "a", "inventories": {"VCPU": inventory, "DISK_GB": 1}})
    facts = [(one["code"], one["provider"], one["resource_class"], one["capacity"], one["used"]) for one in found]
    assert facts == ([("placement.inventory.below_usage", "a", "VCPU", capacity, 78)] if capacity else [])


def test_only_a_capacity_that_changes_is_warned_of(api):
    api.claim({api.provider("a", VCPU=8): {"VCPU": 8}})
    assert len(warnings(api, {"name": "a", "inventories": {"VCPU": 2}})) == 1
    assert warnings(api, {"name": "a", "inventories": {"VCPU": 2, "DISK_GB": 1}}) == []
    assert len(warnings(api, {"name": "a", "inventories": {"VCPU": 4}})) == 1


@pytest.mark.parametrize("value", ["r[1:4]", "r[01-04]", "r{1..4}", "{parent}", "of-{name}"])
def test_a_label_that_looks_like_a_pattern_is_kept_as_written(api, value):
    [warning] = warnings(api, {"name": "h[1:4]", "labels": {"rack": value, "row": "a[b]"}})
    assert (warning["code"], warning["provider"], warning["label"]) == (
        "placement.label.literal",
        "h1",
        f"rack={value}",
    )
    exported = api.get("/fleet")["providers"]
    assert [host["labels"]["rack"] for host in exported] == [value] * 4
    assert warnings(api, *exported) == warnings(api, {"name": "h1", "labels": {"rack": value}}) == []


def test_the_command_warns_with_and_without_check(server):
    server.claim({server.provider("a", VCPU=100): {"VCPU": 78}})
    document = "providers: [{name: a, inventories: {VCPU: 32}, labels: {rack: 'r[1:4]'}}]"
    for options, status in (["--check"], 2), ([], 0):
        command = [harness.BIN / "placement", "--url", server.url, "apply", "-", *options]
        done = subprocess.run(command, input=document, capture_output=True, text=True)
        label, capacity = done.stderr.splitlines()
        assert label.startswith("placement: warning: The label rack=r[1:4] of 'a' is taken as written")
        assert capacity.startswith("placement: warning: 'a' is left with a capacity of 32 VCPU, but 78 are in use.")
        assert (done.returncode, "warning" in done.stdout) == (status, False)
