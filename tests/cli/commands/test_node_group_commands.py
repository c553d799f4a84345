import json

import pytest

from placement.cli.main import main
from tests.groups import SMALL, create, move, release, tally, used, zones


@pytest.fixture
def group(server, capsys):
    def run(*arguments, status=0):
        actual = main(["group", *arguments, "--url", server.url, "--token", "admin"])
        printed = capsys.readouterr()
        assert actual == status, printed.err
        return printed.err if status else printed.out

    return run


def test_a_group_from_creation_to_deletion(server, group):
    zones(server, a=[8, 8], b=[8, 8], c=[8])
    options = ["data", SMALL, "--count", "2", "--spread", "zone=a,b", "--replication-factor", "2", "--project", "p"]
    assert "a0\ta\tVCPU:2\t(new)\n" in group("create", *options, "--dry-run")
    assert used(server) == {}
    made = json.loads(group("create", *options, "--max-per-host", "1", "--format", "json"))
    assert made["spread"] == {"label": "zone", "values": ["a", "b"], "max_per_host": 1}
    release(server, made["members"][0])
    assert group("list").splitlines()[1] == f"data\t\tp\t1 of 2\tzone a: 0, b: 1\t{made['uuid']}"
    assert tally(json.loads(group("scale", "data", "4", "--format", "json")), "domain") == {"a": 2, "b": 2}
    assert group("show", made["uuid"]) == group("show", "data")
    assert "max_per_host is 1" in group("scale", "data", "6", status=1)
    assert "allow_shrink" in group("scale", "data", "2", status=1)
    assert "generation conflict" in group("scale", "data", "4", "--generation", "1", status=1)
    assert group("delete", "data") == "deleted data; members released: 4\n"
    assert "No node group is named 'data'" in group("show", "data", status=1)


def test_names_stay_text_and_must_be_unambiguous(server, group):
    server.provider("\x1b[2Jhost", VCPU=999)
    name = "[red]a&b/\x1b[0m"
    for cluster in range(101):
        create(server, 1, name=name, cluster=str(cluster))
    assert "101 node groups are named" in group("delete", name, status=1)
    shown = group("show", name, "--cluster", "7") + group("list") + group("list", "--format", "json")
    assert "\x1b" not in shown
    assert "[red]a&b/\\x1b[0m" in shown


@pytest.mark.parametrize("pasted", [f"http://elsewhere/allocation_candidates?{SMALL}", f"?{SMALL}", f" {SMALL}\n"])
def test_create_takes_what_is_pasted(server, group, pasted):
    zones(server, a=[8], b=[8])
    made = json.loads(group("create", "data", pasted, "--count", "2", "--spread", "zone=a, b", "--format", "json"))
    assert (made["request"], made["domains"]) == (SMALL, ["a", "b"])


def test_violations_are_shown_until_the_skew_is_allowed(server, group):
    fleet = zones(server, a=[8], b=[8])
    for member in create(server, 2, name="data", spread={"label": "zone"})["members"]:
        move(server, member, {fleet["a0"]: {"VCPU": 2}})
    assert "\t2 (violates max_skew)\t" in group("list")
    assert "max_skew: zone=a has 2 members and zone=b has 0" in group("show", "data")
    assert "Nothing to change" in group("update", "data", status=1)
    assert "violation" not in group("update", "data", "--max-skew", "2", "--name", "other")
    assert "\t2\t" in group("list") and "max_skew:           2" in group("show", "other")
