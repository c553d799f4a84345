"""`placement plan --execute`, with a stand-in Nova and with a user's program."""

import json
import shlex
import sys

import pytest

from placement.cli.main import main
from tests.cli.commands.test_plan_commands import constrain, hosts_of, plan, put, zones
from tests.standin_nova import STATE, TASK, command, nova

__all__ = ["command", "nova", "plan"]
DRAIN = ("plan", "drain", "old.org", "--execute")
LIVE = "os-migrateLive"
PROGRAM = """
import json, os, pathlib, sys, urllib.request
step, log = json.load(sys.stdin), pathlib.Path(sys.argv[1])
url = f"{sys.argv[2]}/allocations/{step['consumer_uuid']}"
request = urllib.request.Request(url, headers={"X-Auth-Token": "admin"})
with log.open("a") as lines:
    print(json.dumps(step | {"held": list(json.load(urllib.request.urlopen(request))["allocations"])}), file=lines)
if log.with_name("kill").exists():
    os.kill(os.getpid(), 9)
sys.exit(7 if log.with_name(step["consumer_uuid"]).exists() else 0)
"""


@pytest.fixture
def program(wire, tmp_path):
    """Its `words` run a program that notes each step, and fails for a consumer that has a file in `tmp_path`."""

    class Program:
        words = ("--execute", "--run", shlex.join([sys.executable, "-c", PROGRAM, str(tmp_path / "log"), wire.url]))

        @staticmethod
        def steps():
            return [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]

    return Program


def ends_when_asked(nova, times=3, at_once=1):
    """Ends a migration after some looks at it, once so many have run `at_once`. Returns the most that ran at once."""
    looks, most = {}, []

    def before(request):
        running = [one for one in nova.migrations if one["status"] == "running"]
        most.append(sorted(one["source_compute"] for one in running))
        for one in running:
            looks[one["uuid"]] = looks.get(one["uuid"], 0) + (one["instance_uuid"] in request.path_qs)
            if looks[one["uuid"]] > times and max(map(len, most)) >= at_once:
                nova.arrive(one)

    nova.before = before
    return lambda: max(most, key=len)


@pytest.mark.parametrize("fate", ["error", "failed", "cancelled", 409])
def test_after_a_failure_the_server_goes_elsewhere(nova, command, fate):
    nova.host("old"), nova.host("roomy", 64), nova.host("small", 4)
    nova.server("web", "old")
    nova.fates["web"] = [fate]
    found = command(*DRAIN, "--format", "json")
    assert nova.actions == [("web", LIVE, "roomy"), ("web", LIVE, "small")]
    assert [one["result"] for one in found["executed"]] == ["failed", "moved"]
    assert ("It says no." if fate == 409 else "No valid host") in found["executed"][0]["detail"]


def test_a_server_has_three_tries_and_is_rebooted_only_if_allowed(nova, command):
    for name in "old", *"abcd":
        nova.host(name)
    nova.server("stubborn", "old", 2), nova.server("willing", "old")
    nova.fates["stubborn"] = ["failed"] * 6
    assert "after 3 tries" in command(*DRAIN, status=1)
    assert [name for name, _, _ in nova.actions] == ["stubborn", "willing", "stubborn", "stubborn"]
    command(*DRAIN, "--allow-reboot")
    assert [action for _, action, _ in nova.actions[4:]] == [LIVE] * 3 + ["migrate", "confirmResize"]


@pytest.mark.parametrize("targets", ["a", "abc"])
@pytest.mark.parametrize(("state", "action"), [("active", "stop"), ("paused", "unpause")])
def test_failed_migrations_lead_to_the_log_and_to_a_cold_move(nova, command, targets, state, action):
    for name in "old", *targets:
        nova.host(name)
    uuid = nova.server("web", "old", state=state)
    nova.fates["web"] = ["failed"] * 3
    left = command(*DRAIN, status=1).partition("This is left")[2]
    assert "search for req-1 in the log of nova-compute on old.org" in left
    assert "--allow-reboot" in left and f"openstack server {action} {uuid}\n" in left


def test_reboots_are_shown_before_during_and_after_a_run(nova, command):
    nova.host("old"), nova.host("new")
    web, safe = nova.server("web", "old"), nova.server("safe", "old", specs={"pci_passthrough:alias": "x"})
    nova.server("off", "old", state="stopped"), nova.server("paused", "old", state="paused")
    nova.server("willing", "old")
    preview = command(*DRAIN[:-1], "--allow-reboot")
    for row in "web\tlive, or else cold with a reboot", "safe\tcold with a reboot", "off\tcold", "paused\tlive":
        assert f"\t{row}\n" in preview
    assert "\tweb\tlive\n" in command(*DRAIN[:-1], status=2)
    nova.fates["web"] = ["failed"]
    printed = command(*DRAIN, "--allow-reboot")
    assert f"moving web ({web}) from old.org to new.org, cold with a reboot\n" in printed
    assert f"\nrebooted: safe ({safe}), web ({web})\n" in printed


def test_a_failed_cold_migration_is_not_called_a_reboot(nova, command):
    nova.host("old"), nova.host("new")
    uuid = nova.server("web", "old")
    nova.fates["web"] = ["failed", "error"]
    printed = command(*DRAIN, "--allow-reboot", status=1)
    assert f"may have been rebooted or stopped: web ({uuid})" in printed and "add --allow-reboot" not in printed


def test_progress_counts_servers_and_names_tries_and_zones(nova, command):
    nova.host("old"), nova.host("near"), nova.host("far")
    nova.aggregate("old", "near", availability_zone="east"), nova.aggregate("far", availability_zone="west")
    for name, vcpus in ("web", 2), ("db", 1):
        nova.server(name, "old", vcpus, **{"OS-EXT-AZ:availability_zone": "east"})
    nova.fates["web"] = ["failed"]
    failed, other, moved = (line for line in command(*DRAIN).splitlines() if line.startswith("["))
    assert failed.startswith("[0/2 done] failed web") and "near.org, live, try 1 of 3: " in failed
    assert other.startswith("[1/2 done] moved db") and other.endswith("near.org, live")
    assert moved.startswith("[2/2 done] moved web")
    assert moved.endswith("far.org, live, leaving the zone east for the zone west, try 2 of 3")


def test_a_run_tells_its_plan_from_its_result(nova, command):
    nova.host("old"), nova.host("new")
    nova.server("web", "old")
    asleep = nova.server("asleep", "old", state="suspended")
    printed = command(*DRAIN, status=2)
    phrases = "This is the plan.", "impossible: 1 move", "steps that can be taken are now carried out", "moving web"
    assert sorted(phrases, key=printed.index) == list(phrases) and "is empty" not in printed
    nova.servers[asleep][STATE] = "active"
    printed = command(*DRAIN)
    assert "complete: 1 move\nThe plan is now carried out.\n" in printed
    assert printed.endswith(
        "old.org is empty and still cordoned. When the work is done: placement cordon remove old.org\n"
    )


def test_a_drained_cell_leads_to_the_cordon_of_its_host(nova, command):
    nova.api.provider("cell", nova.host("old"), VCPU=4)
    command("cordon", "add", "old.org", "--reason", "work")
    printed = command("plan", "drain", "cell", "--execute")
    assert "cell is empty, and a cordon is still on old.org" in printed and printed.endswith("remove old.org\n")


def test_a_server_that_was_started_meanwhile_is_not_moved_cold(nova, command):
    nova.host("old"), nova.host("new")
    uuid = nova.server("web", "old", state="stopped")

    def start(request):
        if nova.api.get("/cordons")["cordons"]:
            nova.servers[uuid][STATE] = "active"

    nova.before = start
    assert "skipped web" in command(*DRAIN)
    assert nova.actions == [("web", LIVE, "new")]


def test_a_lost_answer_is_judged_by_the_record(nova, command):
    nova.host("old"), nova.host("new")
    nova.server("web", "old")
    nova.fates["web"] = [504]
    assert "moved: 1; failed tries: 0" in command(*DRAIN) and len(nova.actions) == 1


def test_a_migration_that_does_not_end_is_left_running(nova, command):
    nova.host("old"), nova.host("new")
    nova.server("slow", "old")
    nova.fates["slow"] = ["running"]
    printed = command(*DRAIN, "--timeout", "1", status=1)
    assert "has not ended" in printed and "1 consumer waiting" in printed and len(nova.actions) == 1


def test_the_room_of_a_migration_that_has_just_ended_is_waited_for(nova, command):
    old, _ = nova.host("old"), nova.host("new")
    record = nova.record(nova.server("web", "new"), "running", "old", "new")
    nova.api.claim({old: {"VCPU": 1}}, record["uuid"], consumer_type="unknown")

    def end_slowly(request):
        looks = sum("source_compute" in call for call in nova.calls)
        record["status"] = "completed" if looks > 1 else "running"
        if looks > 3:
            nova.api.call("DELETE", f"/allocations/{record['uuid']}")

    nova.before = end_slowly
    assert "the goal is reached" in command(*DRAIN)


def test_a_member_that_has_moved_still_counts_in_the_next_plan(nova, command):
    nova.host("old"), nova.host("roomy", 64), nova.host("fair", 8), nova.host("small", 2)
    nova.group("anti-affinity", nova.server("first", "old", 2), nova.server("second", "old"))
    nova.fates["second"] = ["failed"]
    command(*DRAIN)
    assert nova.places() == {"first": "roomy", "second": "small"}


def test_a_host_is_not_empty_while_nova_has_a_server_there(nova, command):
    nova.host("old"), nova.host("new")
    nova.api.call("DELETE", f"/allocations/{nova.server('lost', 'old')}", expect=204)
    assert "(lost) on old, without allocations" in command(*DRAIN, status=4)


def test_a_services_name_leads_to_the_hosts(nova, command):
    nova.host("old"), nova.host("older")
    assert "Did you mean 'old.org'?" in command("plan", "drain", "old", "--execute", status=1)


def test_a_misspelt_name_leads_to_the_hosts(nova, command):
    nova.host("compute-1"), nova.host("compute-10")
    for typed in "compte-1", "compte-1.org", "compute-1.com":
        assert "Did you mean 'compute-1.org'?" in command("plan", "drain", typed, status=1)
    printed = command("plan", "drain", "storage.org", status=1)
    assert "placement tree --summary" in printed and "Did you mean" not in printed


def test_a_task_is_waited_for(nova, command):
    nova.host("old"), nova.host("new")
    uuid = nova.server("web", "old", **{TASK: "image_uploading"})
    nova.before = lambda request: len(nova.calls) > 20 and nova.servers[uuid].update({TASK: None})
    assert "waiting for Nova" in command(*DRAIN) and nova.places() == {"web": "new"}


@pytest.mark.parametrize(
    ("options", "together"), [([], 2), (["--parallel", "1"], 1), (["--per-host", "2", "--parallel", "3"], 3)]
)
def test_moves_run_side_by_side_within_the_limits(nova, command, options, together):
    for name in "a", "b", "new":
        nova.host(name)
    for name in "a1", "a2", "b1", "b2":
        nova.server(name, name[0])
        nova.fates[name] = ["running"]
    most = ends_when_asked(nova, times=8, at_once=together)
    command("plan", "drain", "a.org", "b.org", "--execute", *options)
    assert len(most()) == together and (options or most() == ["a", "b"])
    assert set(nova.places().values()) == {"new"}


def test_a_move_waits_for_the_room_that_another_frees(nova, command):
    nova.host("old", 4), nova.host("middle", 4), nova.host("spare", 2)
    nova.server("large", "old", 4), nova.server("small", "middle", 2)
    nova.fates["small"] = ["running"]
    ends_when_asked(nova)
    command(*DRAIN)
    assert nova.places() == {"large": "middle", "small": "spare"} and len(nova.actions) == 2


def test_other_cells_than_planned_lead_to_a_new_plan(nova, command, wire):
    old, new = nova.host("old", 0), nova.host("new", 0)
    source, *cells = (nova.api.provider(parent=host, VCPU=8) for host in (old, new, new))
    for name in "one", "two":
        nova.server(name, "old", on=source)
    [planned] = command(*DRAIN[:-1], "--format", "json")["moves"][0]["allocations"]
    [other] = set(cells) - {planned}
    nova.pick = lambda host: other
    found = command(*DRAIN, "--format", "json")
    assert found["executed"][0]["detail"] == "Nova chose other providers than planned"
    paths = [one.path.rpartition("/")[2] for one in wire.requests if one.method == "POST"]
    assert paths[paths.index("action") :][:2] == ["action", "drain"]


def test_room_is_made_but_no_server_is_evicted(nova, command):
    nova.host("a", 4), nova.host("b", 4)
    nova.server("one", "a"), nova.server("two", "b")
    room = ("plan", "make-room", "resources=VCPU:4", "--execute", "--evictable", "unknown")
    assert "the goal is reached" in command(*room) and len(set(nova.places().values())) == 1
    nova.server("three", min({"a", "b"} - set(nova.places().values())), 3)
    assert "No server is ever deleted" in command(*room, "--run", "true", status=4)
    assert len(nova.actions) == 1 and len(nova.api.get("/consumers")["consumers"]) == 3


def test_each_consumer_goes_to_whoever_can_move_it(nova, command, plan, program):
    old, new = nova.host("old"), nova.host("new")
    task, stranger = put(nova.api, old, 1), put(nova.api, old, 1, "unknown")
    nova.server("web", "old")
    left = plan("drain", "old.org", "--execute", status=2).out
    assert "2 stuck: the consumer may be a Nova server" in left and "1 stuck: the consumer is not Nova's" in left
    left = command(*DRAIN, status=2)
    assert (
        "Nova does not know the consumer" in left and "only --run COMMAND" in left and nova.places() == {"web": "new"}
    )
    command(*DRAIN, *program.words)
    assert hosts_of(nova.api, task) == hosts_of(nova.api, stranger) == [new]


def test_the_program_runs_while_both_rooms_are_held(api, plan, program, tmp_path):
    source, target = api.provider("old", VCPU=8), api.provider("it's $(a) host", VCPU=8)
    good, bad = put(api, source, 1), put(api, source, 2)
    (tmp_path / bad).touch()
    assert "the program exited with 7" in plan("drain", "old", *program.words, status=1).out.partition("is left")[2]
    assert (hosts_of(api, good), hosts_of(api, bad), api.get("/moves")["moves"]) == ([target], [source], [])
    steps = [(one["action"], one["to_name"], set(one["held"])) for one in program.steps()]
    assert steps == [("move", "it's $(a) host", {source, target})] * 2


def test_a_killed_program_leaves_both_rooms_for_the_next_run(api, wire, plan, program, tmp_path, capsys):
    fleet = zones(api, a=[4], b=[4])
    first, second = put(api, fleet["a0"], 2), put(api, fleet["a0"], 1)
    (tmp_path / "kill").touch()
    assert "see placement move" in plan("drain", "a0", *program.words, status=1).err
    assert main(["move", "list", "--url", wire.url]) == main(["move", "revert", second, "--url", wire.url]) == 0
    assert f"{first}\tTASK\ta0\tb0\n" in capsys.readouterr().out and hosts_of(api, second) == [fleet["a0"]]
    (tmp_path / "kill").unlink()
    plan("drain", "a0", *program.words)
    assert [(one["consumer_uuid"], one["resumed"]) for one in program.steps()[2:]] == [(first, True), (second, False)]
    assert hosts_of(api, first) == hosts_of(api, second) == [fleet["b0"]]


def test_an_eviction_is_released_only_after_the_program(api, plan, program, tmp_path):
    host = api.provider(VCPU=4)
    batch = put(api, host, 4, "BATCH")
    room = ("make-room", "resources=VCPU:4", "--evictable", "BATCH")
    assert "only --run COMMAND" in plan(*room, "--execute", status=4).out
    (tmp_path / batch).touch()
    plan(*room, *program.words, status=1)
    assert hosts_of(api, batch) == [host]
    (tmp_path / batch).unlink()
    plan(*room, *program.words)
    assert [(one["action"], one["held"]) for one in program.steps()] == [("evict", [host])] * 2
    assert hosts_of(api, batch) == []


def test_consumers_that_stay_together_are_held_together(api, plan, program):
    fleet = zones(api, a=[8], b=[8])
    pair = [put(api, fleet["a0"], 2) for _ in range(2)]
    for one in pair:
        constrain(api, one, together={"key": "job"})
    plan("drain", "a0", *program.words)
    assert [hosts_of(api, one) for one in pair] == [[fleet["b0"]]] * 2


def test_a_misspelt_immovable_type_changes_nothing(api, plan, program):
    fleet = zones(api, a=[4], b=[4])
    task = put(api, fleet["a0"], 2)
    for mode in ["--apply"], program.words:
        assert "Did you mean" in plan("drain", "a0", "--immovable", "TSAK", *mode, status=1).err
    assert hosts_of(api, task) == [fleet["a0"]] and not api.get("/cordons")["cordons"]


@pytest.mark.parametrize("words", ["--apply", "--parallel 0", "--run no-such-program", "--run '", "--assuming f"])
def test_wrong_command_lines(words, canned):
    with pytest.raises(SystemExit) as raised:
        main(["plan", "drain", "a0", "--execute", *words.split(), "--url", canned.url])
    assert (raised.value.code, canned.requests) == (64, [])
