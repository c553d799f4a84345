"""candidates, explain, capacity and tree against a real server."""

import json
import sys

import pytest

from placement.cli.commands.questions import parameters_in
from placement.cli.main import main
from tests import oracle
from tests.harness import new_uuid

NASTY = "[red]gpu\x1b[2J\u202e\n"


@pytest.fixture
def placement(server, capsys):
    def run(*arguments, status=0):
        assert main([*arguments, "--url", server.url]) == status
        return "".join(capsys.readouterr())

    zone = new_uuid()
    run.host = server.provider("host", aggregates=[zone])
    cell = server.provider("cell", run.host, ["HW_NUMA_ROOT"], VCPU=8)
    server.provider(NASTY, cell, PGPU=1)
    server.provider("nic", run.host)
    server.provider("disks", traits=[oracle.SHARING], aggregates=[zone], DISK_GB=2000)
    server.call("PUT", f"/aggregates/{zone}", {"label": "zone=a"}, expect=200)
    server.claim({cell: {"VCPU": 2}})
    return run


@pytest.mark.parametrize(
    "text",
    [
        "resources=VCPU:1&required=!A",
        " ?resources=VCPU:1 &required=!A\n",
        "https://elsewhere/placement/allocation_candidates?resources=VCPU%3A1&required=%21A#top",
        '10.0.0.1 "GET /allocation_candidates?resources=VCPU%3A1&required=%21A" status: 200 len: 53',
        "GET /allocation_candidates?resources=VCPU:1&required=!A HTTP/1.1",
    ],
)
def test_a_query_is_found_in_what_is_pasted(text):
    assert parameters_in(text) == [("resources", "VCPU:1"), ("required", "!A")]


def test_questions(placement):
    assert placement("candidates", "resources=DISK_GB:5&resources_C=VCPU:1").splitlines() == [
        "CANDIDATE\tPROVIDER\tRESOURCES\tGROUPS",
        "1\tdisks\tDISK_GB:5\t-",
        "1\tcell\tVCPU:1\t_C",
    ]
    explanation = placement("explain", "resources=VCPU:7")
    assert placement("candidates", "resources=VCPU:7") == f"No candidates.\n{explanation}"
    assert explanation.startswith("full: ")
    assert "  host\n    largest free VCPU is 6; 7 asked\n" in explanation
    assert json.loads(placement("candidates", "resources=VCPU:7", "--format", "json"))["explanation"] == json.loads(
        placement("explain", "resources=VCPU:7", "--format", "json")
    )
    assert placement("capacity", "resources=VCPU:2&by=rack", "--by", "zone") == (
        "fits: 3\nat most: 3\nruns out first: VCPU\n\nZONE\tFITS\tAT MOST\na\t3\t3\n"
    )
    assert "VCPUS" in placement("explain", "resources=VCPUS:1", status=1)
    unclear = placement("capacity", "GET /allocation_candidates?resources=VCPU:2\n1 of 3 hosts", status=1)
    assert "'resources=VCPU:2' or 'resources=VCPU:21'" in unclear
    assert "surrogate" in placement("explain", "resources=\udcff", status=1)


def test_trees(placement):
    drawn = placement("tree", "cell")
    assert drawn.splitlines()[:8] == [
        "host  (zone=a)",
        "|-- cell",
        "|   | traits: HW_NUMA_ROOT",
        "|   | VCPU  #####...............  2 / 8",
        r"|   `-- [red]gpu\x1b[2J\u202e\n",
        "|         PGPU  ....................  0 / 1",
        "`-- nic",
        "shared pools: disks",
    ]
    assert placement("tree", placement.host) == drawn
    listing = json.loads(placement("tree", "--label", "zone=a", "--format", "json"))["provider_trees"]
    assert [tree["name"] for tree in listing] == ["host", "disks"]
    assert "  DISK_GB  ....................  0 / 2,000\n" in placement("tree", "--summary")
    assert placement("tree", "nobody", status=1) == (
        "placement: No provider is named 'nobody'. To list the hosts: placement tree --summary\n"
    )
    assert "Did you mean 'host'?" in placement("tree", "hosst", status=1)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_name_stays_text(placement, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("COLUMNS", "200")
    two_gpus = "resources_A=PGPU:1&resources=PGPU:1"
    for arguments in ["tree"], ["candidates", "resources=PGPU:1"], ["explain", two_gpus], ["tree", "--format", "json"]:
        output = placement(*arguments)
        assert "[red]gpu\\" in output
        assert "\x1b[2J" not in output and "\u202e" not in output
        assert terminal or "\x1b" not in output


def test_capacity_says_when_no_host_has_the_key(placement):
    assert "with the key zon. Did you mean zone?" in placement("capacity", "resources=VCPU:2", "--by", "zon")
    assert "with the key" not in placement("capacity", "resources=VCPU:2", "--by", "zone")


def test_labels_print_as_the_filter_takes_them(server, placement):
    server.call("POST", "/fleet", {"providers": [{"name": "host", "labels": {"zone": "a", "rack": "1"}}]}, expect=200)
    assert placement("tree", "--label", "rack=1,zone=a").startswith("host  (rack=1,zone=a)")
    assert "(rack=1,zone=a)" in placement("tree", "host", "--summary")


def test_the_consumers_of_a_tree_are_found_on_its_children(server, placement):
    [cell] = server.get("/resource_providers?name=cell")["resource_providers"]
    [consumer] = server.get(f"/resource_providers/{cell['uuid']}/allocations")["allocations"]
    assert placement("tree", "host", "--consumers").endswith(f"RESOURCES\n{consumer}\tcell\tVCPU:2\n")
    listing = json.loads(placement("tree", "--root-label", "zone=a", "--consumers", "--format", "json"))
    assert [tree["consumers"] for tree in listing["provider_trees"]] == [{consumer: {cell["uuid"]: {"VCPU": 2}}}, {}]
