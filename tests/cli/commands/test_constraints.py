"""Constraints on the command line, and in a file for a plan."""

import json

import pytest

from placement.api.extensions.constraints_json import FIELDS
from placement.cli.commands.constraints_file import SHAPE, read_constraints
from placement.cli.main import main
from placement.model.errors import Invalid
from tests.groups import SMALL
from tests.harness import new_uuid

CONSUMER = "7d1e6a52-0c1f-4b7e-9a55-3f1f0c2b8e01"


@pytest.fixture
def placement(api, wire, capsys):
    """Runs a command line on two racks of one name, and returns what it printed."""
    hosts = [{"name": zone, "labels": {"zone": zone, "rack": "r"}, "inventories": {"VCPU": 8}} for zone in "ab"]
    api.call("POST", "/fleet", {"providers": hosts}, expect=200)

    def run(line, status=0):
        actual = main([*line.split(), "--url", wire.url])
        printed = capsys.readouterr()
        assert actual == status, printed
        return printed

    return run


def test_a_claim_takes_every_constraint(api, placement):
    out = placement(
        f"claim create {SMALL} --consumer {CONSUMER} --requires root_member_of=zone=b --no-movable "
        "--apart web --apart-by zone,rack --apart-most 2 --apart-soft --together job --together-by zone"
    ).out
    claim = api.get(f"/claims/{CONSUMER}")
    assert (claim["root_provider_name"], claim["movable"]) == ("b", False)
    assert claim["apart"] == {"key": "web", "label": ["zone", "rack"], "most": 2, "soft": True}
    assert claim["together"] == {"key": "job", "label": "zone"}
    assert "web, by zone,rack, at most 2, soft\n" in out and "job, by zone\n" in out
    refused = placement(f"claim create {SMALL} --together job --requires root_member_of=zone=a --format json", 1)
    assert json.loads(refused.out)["verdict"] == "full"


def test_setting_keeps_the_other_constraints_and_shows_violations(api, placement):
    placement(f"claim create {SMALL} --consumer {CONSUMER} --apart web --requires root_member_of=zone=a")
    out = placement(f"constraints set {CONSUMER} --requires root_member_of=zone=b").out
    assert "web, by host\n" in out and "requires: The consumer's place on a does not meet root_member_of=zone=b" in out
    assert placement(f"constraints show {CONSUMER}").out == out
    placement(f"constraints clear {CONSUMER} --only requires")
    left = json.loads(placement(f"constraints show {CONSUMER} --format json").out)
    assert (left["requires"], left["apart"]["key"], left["violations"]) == (None, "web", [])
    placement(f"constraints clear {CONSUMER}")
    assert placement(f"constraints show {CONSUMER}").out.split()[-2:] == ["constraints:", "none"]


def test_mistakes_are_named(placement):
    assert "Nothing to set" in placement(f"constraints set {CONSUMER}", 1).err
    assert "--apart-most needs --apart" in placement(f"constraints set {CONSUMER} --apart-most 2", 1).err
    assert "--together-by needs --together" in placement(f"claim create {SMALL} --together-by rack", 1).err
    assert "No consumer" in placement(f"constraints show {new_uuid()}", 1).err


def test_a_group_spreads_over_several_labels(placement):
    assert "zone,rack a/r: 1, b/r: 1\n" in placement(f"group create all {SMALL} --count 2 --spread zone,rack").out
    assert "zone,rack b/r: 2\n" in placement(f"group create some {SMALL} --count 2 --spread zone,rack=b/r").out


def test_a_file_keeps_text_and_nulls():
    text = f"x-a: &a {{key: 007, label: [zone], most: 2, soft: yes}}\n{CONSUMER.upper()}: {{apart: *a, movable: null}}"
    apart = {"key": "007", "label": ["zone"], "most": 2, "soft": True}
    assert read_constraints("c.yaml", text.encode()) == {CONSUMER: {"apart": apart, "movable": None}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("movable: false", "line 1, movable: Expected a consumer's UUID"),
        (f"{CONSUMER}:\n  moveable: false", "Did you mean movable?"),
        (f"{CONSUMER}: {{}}\n{CONSUMER.upper()}: {{}}", "This consumer appears twice."),
    ],
)
def test_a_mistake_in_a_file_is_named(text, message):
    with pytest.raises(Invalid) as raised:
        read_constraints("c.yaml", text.encode())
    assert message in raised.value.detail


def test_a_file_can_say_all_that_the_server_takes():
    def names(fields):
        return {name: set(one.get("properties", ())) for name, one in fields.items()}

    assert names(SHAPE["properties"]) == names(FIELDS)
