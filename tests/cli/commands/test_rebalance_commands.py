"""`placement plan rebalance` and `placement plan rolling`, against the real application and a stand-in Nova."""

import json
import shlex
import sys

import pytest

from tests.cli.commands.test_plan_commands import constrain, hosts_of, plan, put, zones
from tests.harness import stored_rows
from tests.standin_nova import command, nova

__all__ = ["command", "nova", "plan"]
pytestmark = pytest.mark.sqlite_suffices

UPGRADE = """
import json, pathlib, sys, urllib.request
log, url, name = pathlib.Path(sys.argv[1]), *sys.argv[2:]
request = urllib.request.Request(f"{url}/provider_trees?detail=false", headers={"X-Auth-Token": "admin"})
[host] = [one for one in json.load(urllib.request.urlopen(request))["provider_trees"] if one["name"] == name]
assert host["cordon"] and not host["resources"]["VCPU"]["used"]
with log.open("a") as lines:
    print(name, file=lines)
sys.exit(7 if log.with_name(name).exists() else 0)
"""


@pytest.fixture
def upgrade(wire, tmp_path):
    """Its `words` run a program that notes each empty host, and fails for one that has a file in `tmp_path`."""

    class Upgrade:
        words = ("--execute", "--each-host", shlex.join([sys.executable, "-c", UPGRADE, f"{tmp_path}/log", wire.url]))

        @staticmethod
        def hosts():
            return (tmp_path / "log").read_text().split()

    return Upgrade


def cordons(api):
    return {one["provider_name"]: one["reason"] for one in api.get("/cordons")["cordons"]}


def labelled(api):
    return {
        one["name"] for one in api.get("/provider_trees?detail=false")["provider_trees"] if "rolled" in one["labels"]
    }


def test_a_rebalance_prints_before_and_after_and_changes_nothing(api, plan):
    fleet = zones(api, a=[8, 8, 8])
    for host in fleet.values():
        put(api, host, 2)
    rows = stored_rows(api.database)
    assert "more fit: 0 before, 2 after 2 moves" in plan("rebalance", "defragment", "--request", "resources=VCPU:8").out
    safe = plan("rebalance", "consolidate").out
    assert "empty hosts: 0 before, 1 after 1 move (at best 2)" in safe and "add --no-survive" in safe
    assert "2 after 2 moves" in plan("rebalance", "consolidate", "--no-survive").out
    assert "highest load: 25.0% before, 25.0% after 0 moves" in plan("rebalance", "balance", "--class", "VCPU").out
    assert stored_rows(api.database) == rows


@pytest.mark.parametrize("mode", [["--apply"], ["--execute", "--run", "true"]])
def test_a_run_makes_no_more_than_max_moves(api, plan, mode):
    fleet = zones(api, a=[8, 8])
    consumers = [put(api, fleet["a0"], 1) for _ in range(8)]
    plan("rebalance", "balance", "--max-moves", "3", *mode)
    assert sum(hosts_of(api, one) == [fleet["a1"]] for one in consumers) == 3


def test_a_rebalance_that_cannot_move_what_it_would_says_so(api, plan):
    fleet = zones(api, a=[8, 8])
    for _ in range(2):
        put(api, fleet["a0"], 2)
    assert "No consumer of the type TASK was moved" in plan("rebalance", "balance", "--execute", status=4).out
    plan("rebalance", "balance", "--execute", "--immovable", "TASK")
    assert "50.0% before, 50.0% now" in plan("rebalance", "balance", "--execute", "--run", "false", status=1).out


def test_repair_raises_the_alarm_for_a_fault_that_stays(api, plan):
    fleet = zones(api, a=[8, 8])
    consumer = put(api, fleet["a0"], 2)
    api.call("PUT", f"/cordons/{fleet['a0']}", {"reason": "fan"}, expect=200)
    plan("rebalance", "repair")
    constrain(api, consumer, movable=False)
    assert "consumers under cordons: 1" in plan("rebalance", "repair", status=2).out


@pytest.mark.parametrize(
    "words, phrase",
    [
        (["rebalance", "defragment"], "needs --request"),
        (["rebalance", "repair", "--class", "VCPU"], "--class belongs"),
        (["rolling", "--execute"], "--each-host"),
        (["rolling", "--label", "zone=a", "--done", "b0"], "not one of the hosts"),
    ],
)
def test_words_that_do_not_go_together_are_refused(api, plan, words, phrase):
    zones(api, a=[8], b=[8])
    assert phrase in plan(*words, status=1).err


def test_a_roll_stops_at_a_failure_and_a_second_run_goes_on(api, plan, upgrade, tmp_path):
    fleet = zones(api, a=[9, 8, 7, 6], b=[4])
    for name in "a0", "a1", "a2", "a3":
        put(api, fleet[name], 2)
    api.call("PUT", f"/cordons/{fleet['b0']}", {"reason": "fan"}, expect=200)
    assert "complete: 5 waves" in plan("rolling").out
    (tmp_path / "a1").touch()
    words = "rolling", *upgrade.words, "--run", "true"
    assert "a1 stays cordoned: the program exited with 7" in plan(*words, status=1).out
    assert (cordons(api), labelled(api)) == ({"b0": "fan", "a1": "rolling upgrade"}, {"b0", "a0"})
    assert "hosts done: 2 before, 5 of 5 after" in plan("rolling").out
    assert "hosts done: 0 before" in plan("rolling", "--restart").out
    (tmp_path / "a1").unlink()
    assert json.loads(plan(*words, "--format", "json").out)["done"] == sorted(fleet)
    assert upgrade.hosts()[:4] == ["b0", "a0", "a1", "a1"] and sorted(upgrade.hosts()[4:]) == ["a2", "a3"]
    assert (cordons(api), labelled(api)) == ({"b0": "fan"}, set())


def test_a_host_that_is_not_empty_is_never_given_to_the_program(api, plan, upgrade):
    fleet = zones(api, a=[8, 8])
    put(api, fleet["a0"], 2)
    assert "only --run COMMAND" in plan("rolling", *upgrade.words, status=2).out
    assert (upgrade.hosts(), cordons(api)) == (["a1"], {})
    plan("rolling", *upgrade.words, "--run", "false", status=1)
    assert (upgrade.hosts(), list(cordons(api))) == (["a1"], ["a0"])
    plan("rolling", *upgrade.words, "--done", "a0")
    assert (upgrade.hosts(), cordons(api), labelled(api)) == (["a1"], {}, set())


def test_apply_writes_one_wave_at_a_time(api, plan):
    fleet = zones(api, a=[8, 8])
    consumer = put(api, fleet["a0"], 2)
    assert "--done a1" in plan("rolling", "--apply", status=4).out
    assert "--done a0" in plan("rolling", "--apply", "--done", "a1", status=4).out
    assert (hosts_of(api, consumer), list(cordons(api))) == ([fleet["a1"]], ["a0"])
    plan("rolling", "--apply", "--done", "a0")
    assert (cordons(api), labelled(api)) == ({}, set())


def test_a_host_returns_to_service_only_when_nova_sees_it_up(api, nova, command):
    nova.host("a", state="down")
    nova.host("b")
    nova.server("web", "b")
    words = "plan", "rolling", "--execute", "--each-host", "true", "--timeout", "1s"
    assert "Nova does not see the host up" in command(*words, status=1)
    assert list(cordons(api)) == ["a.org"]
    nova.hosts["a"]["state"] = "up"
    assert "hosts done: 2 of 2" in command(*words)
    assert (nova.places(), cordons(api)) == ({"web": "a"}, {})


def test_repair_finds_servers_that_break_novas_rules(nova, command):
    nova.host("a")
    nova.host("b")
    nova.group("anti-affinity", nova.server("one", "a"), nova.server("two", "a"))
    assert "1 before, 0 now" in command("plan", "rebalance", "repair", "--execute")
    assert sorted(nova.places().values()) == ["a", "b"]
