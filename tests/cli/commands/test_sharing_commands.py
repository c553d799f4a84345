"""quota, queue and run, and the options of jobs, against a real server."""

import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from placement.cli.commands import run_host
from placement.cli.commands.run import variables_of
from placement.cli.main import main
from tests import harness, jobs
from tests.claims import claim, cluster, fleet, hosts, part
from tests.groups import POOL, SMALL, used

pytestmark = pytest.mark.sqlite_suffices
MEMBER = ["--token", "u:p"]
STUBBORN = "trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done 2>/dev/null"


@pytest.fixture
def placement(wire, capfd, monkeypatch):
    monkeypatch.setenv("PLACEMENT_URL", wire.url)
    monkeypatch.delenv(run_host.VARIABLE, raising=False)

    def run(*arguments, status=0):
        actual = main(arguments)
        printed = "".join(capfd.readouterr())
        assert actual == status, printed
        return printed

    return run


@pytest.fixture
def start(wire):
    """Starts `placement run` as a process, for the tests that signal it."""
    started = []

    def start(script, *options):
        words = [harness.BIN / "placement", "run", SMALL, "--any-host", "--project", "p", "--url", wire.url, *options]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        started.append(subprocess.Popen([*words, "--", "sh", "-c", script], text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_quotas_and_the_line(api, placement, tmp_path):
    api.provider(VCPU=8)
    shown = placement("quota", "set", "p", "--limit", "VCPU:4", "--limit", "PGPU=1", "--guaranteed", "VCPU:2")
    assert "p\tVCPU\t0\t2\t4\t0\t0\t0\t-" in shown and shown == placement("quota", "list")
    assert "two amounts" in placement("quota", "set", "p", "--limit", "VCPU:4,VCPU:5", status=1)
    create = ["claim", "create", SMALL, "--project", "p", "--wait", "--duration", "8h"]
    assert "waiting" not in placement(*create)
    assert "The job waits for quota" in placement(*create, "--priority", "-1")
    file = tmp_path / "c.yaml"
    file.write_text(f"name: c\nwait: yes\nduration: 90m\nnode_groups: [{{name: g, node_count: 1, request: {SMALL}}}]")
    made = json.JSONDecoder().raw_decode(placement("cluster", "create", str(file), "--project", "p", "--format=json"))
    assert (made[0]["state"], made[0]["duration"]) == ("waiting", 5400)
    assert "lease_id" in placement("cluster", "renew", "c", "--project", "p", "--ttl", "1h")
    _, first, second = placement("queue").splitlines()
    assert "cluster c\t0\tVCPU:2 for 90m" in first and "\t-1\tVCPU:2 for 8h" in second
    assert "withdrew" in placement("cluster", "delete", "c", "--project", "p")
    assert "waiting" not in placement("cluster", "create", str(file), "--project", "p", "--preemptible")
    file.write_text(file.read_text().replace("90m", "soon"))
    assert "3" in placement("cluster", "create", str(file), status=1).partition("'soon' is not a length")[0][-30:]
    placement("quota", "delete", "p")
    assert "has no quota" in placement("quota", "show", "p", status=1)


@pytest.mark.parametrize("query", [f"{SMALL},DISK_GB:1", "resources1=VCPU:2&resources2=DISK_GB:1&group_policy=isolate"])
def test_run_takes_room_on_this_machine_and_its_pools(api, placement, query):
    roots = {socket.gethostname(): {"VCPU": 64}, "tight": {"VCPU": 2}, "pool": {"DISK_GB": 9}}
    listed = [
        {"name": name, "labels": {"z": "a"}, "inventories": stock, "traits": POOL if name == "pool" else []}
        for name, stock in roots.items()
    ]
    api.call("POST", "/fleet", {"providers": listed}, expect=200)
    script = ["sh", "-c", 'echo "$PLACEMENT_HOST $*"; exit 7', "-", "--", "--ttl"]
    printed = placement("run", query, "--strategy", "pack", "--project", "p", "--", *script, status=7)
    assert printed == f"{socket.gethostname()} -- --ttl\n" and used(api) == {}


def test_run_takes_any_host_from_outside_the_fleet_unless_one_is_named(api, placement, wire):
    api.call("POST", "/fleet", {"providers": [{"name": "far", "inventories": {"VCPU": 2}}]}, expect=200)
    jobs.quota(api, limit={"VCPU": 2})
    echo = ["--", "echo", "it ran"]
    assert "no host named" in placement("run", SMALL, "--host=near", *echo, status=1)
    assert "The room is on far" in (printed := placement("run", SMALL, *echo)) and "it ran" in printed
    wire.intercept = lambda request: request.headers.update({"X-Roles": "member"})
    assert placement("run", SMALL, *MEMBER, *echo) == printed
    assert "no host named" in placement("run", SMALL, *MEMBER, "--host=near", *echo, status=1)
    uuid = api.get("/resource_providers")["resource_providers"][0]["uuid"]
    for option in "--any-host", "--host=far", f"--host={uuid}":
        assert placement("run", SMALL, *MEMBER, option, *echo) == "it ran\n"
    assert "no executable program" in placement("run", SMALL, "--", "no such program", status=127)


def test_a_member_runs_on_this_machine_and_lists_the_projects_work(api, placement, wire):
    sizes = {socket.gethostname(): 64, "tight": 2}
    fleet(api, *(hosts(name, VCPU=size) for name, size in sizes.items()))
    jobs.quota(api, limit={"VCPU": 8})
    theirs, own = (claim(api, SMALL, project_id=project, strategy="spread")["consumer_uuid"] for project in "qp")
    cluster(api, part("g", 1, SMALL), name="train", project_id="p")
    wire.intercept = lambda request: request.headers.update({"X-Roles": "member"})
    echo = ["--", "sh", "-c", "echo $PLACEMENT_HOST"]
    assert placement("run", SMALL, "--strategy", "pack", *MEMBER, *echo) == f"{socket.gethostname()}\n"
    assert own in (listed := placement("claim", "list", *MEMBER)) and theirs not in listed
    assert placement("cluster", "list", *MEMBER).endswith("train\tp\t1\t1 of 1\t0\n")
    assert "not a whole UUID" in placement("claim", "release", own[:8], *MEMBER, status=1)


def test_a_member_is_told_what_to_do_about_a_refusal(api, placement, wire):
    fleet(api, hosts("h", VCPU=2) | {"children": [hosts("gpu[1:2]", PGPU=1)]})
    wire.intercept = lambda request: request.headers.update({"X-Roles": roles})

    def refusal(request):
        return placement("run", request, "--no-wait", *MEMBER, "--", "true", status=1)

    roles = "memeber"
    assert "has the role 'memeber' in the project 'p'" in refusal(SMALL)
    roles = "member"
    assert "the project 'p' has no quota" in refusal(SMALL)
    jobs.quota(api, limit={"VCPU": 8, "PGPU": 4})
    assert "more than the project's limit of 4" in refusal("resources=PGPU:5")
    assert "Did you mean PGPU or VGPU?" in refusal("resources=GPU:1")
    said = refusal("resources=PGPU:2")
    assert "even if all other work ended" in said and "gpu1" not in said
    placement("claim", "create", said.partition("instead: ")[2].split()[0], *MEMBER)
    assert "would fit if other work ended" in refusal("resources=PGPU:1")
    roles = "admin"
    said = placement("run", "resources=PGPU:2", "--host", "h", "--", "true", status=1)
    assert "would fit if other work ended: 'resources_PGPU=PGPU:2&can_split_PGPU=2" in said and "THIS_HOST" not in said


def test_a_request_that_is_pinned_already_is_pinned_once():
    once = run_host.pinned("resources1=VCPU:1&resources2=PGPU:1&group_policy=isolate", uuid := harness.new_uuid())
    assert run_host.pinned(once, uuid) == once


def test_setting_a_quota_warns_of_what_it_drops_and_of_guarantees_beyond_the_fleet(api, placement):
    api.provider(VCPU=8)
    first = ["--limit", "VCPU:8,PGPU:1", "--guaranteed", "VCPU:4", "--max-priority", "5"]
    assert "warning" not in placement("quota", "set", "p", *first) + placement("quota", "set", "q", *first)
    printed = placement("quota", "set", "p", "--limit", "VCPU:8", "--guaranteed", "VCPU:5")
    assert "a guarantee of VCPU below its limit" in placement("quota", "set", "q", "--limit", "VCPU:8")
    assert "no longer has PGPU, a highest priority" in printed and "VCPU:9 in all, and the fleet has 8" in printed


def test_a_command_that_is_elsewhere_is_pointed_to(capfd):
    with pytest.raises(SystemExit):
        main(["drain", "h1"])
    assert "Did you mean `placement plan drain`?" in capfd.readouterr().err


def test_run_ends_a_command_that_outlasts_its_duration(api, placement):
    api.provider(VCPU=2)
    printed = placement("run", SMALL, "--any-host", "--duration", "2", "--", "sh", "-c", STUBBORN, status=137)
    assert "sent SIGTERM" in printed and "sent SIGKILL" in printed


def test_run_waits_and_is_preempted(api, start):
    api.provider(VCPU=2)
    first = claim(api, SMALL)
    process = start(STUBBORN.replace("'echo term'", "'exit 3'"), "--preemptible")
    assert "number 1 in the line" in process.stdout.readline()
    jobs.release(api, first)
    assert process.stdout.readline() == "ready\n"
    urgent = jobs.wait(api, SMALL, priority=1)
    assert "was preempted" in process.stdout.read() and process.wait() == 3
    harness.eventually(lambda: jobs.states(api, urgent) == ["running"])


def test_signals_withdraw_a_waiting_run_and_reach_a_running_command(api, start):
    api.provider(VCPU=2)
    running = start(STUBBORN)
    assert running.stdout.readline() == "ready\n"
    waiting = start("true")
    assert "in the line" in waiting.stdout.readline()
    waiting.terminate()
    assert "has left the line" in waiting.stdout.read()
    assert waiting.wait() == 128 + signal.SIGTERM and jobs.line(api) == []
    running.terminate()
    assert running.stdout.readline() == "term\n" and used(api) == {"VCPU": 2}
    running.send_signal(signal.SIGUSR1)
    assert running.wait() == 128 + signal.SIGUSR1 and used(api) == {}


def test_the_command_does_not_outlive_a_killed_run(api, start):
    api.provider(VCPU=2)
    process = start("sleep 600 & sleep 0.2; echo ready; wait")
    assert process.stdout.readline() == "ready\n"
    process.kill()
    assert process.stdout.read() == ""  # The pipe closes only when the command's child is gone too.


def test_the_command_can_read_the_terminal(api, wire):
    api.provider(VCPU=2)
    words = [str(harness.BIN / "placement"), "run", SMALL, "--any-host", "--url", wire.url]
    words += ["--", "sh", "-c", 'read word; echo "got $word"']
    keyboard, terminal = os.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    os.write(keyboard, b"hello\n")
    assert subprocess.run([sys.executable, "-c", login, *words], stdin=terminal).returncode == 0
    assert b"got hello" in os.read(keyboard, 1000)
    os.close(keyboard)
    os.close(terminal)


def test_attributes_become_variables_by_class():
    made = {
        "consumer_uuid": "c",
        "root_provider_name": "h",
        "allocations": {uuid: {"resources": {"PGPU": 1}} for uuid in "ab"},
        "provider_names": {"a": "gpu1", "b": "gpu0"},
        "provider_attributes": {"a": {"index": "1", "pci-address": "$(x)"}, "b": {"index": "0"}},
    }
    found = variables_of(made)
    assert (found["PLACEMENT_PGPU_INDEX"], found["PLACEMENT_PGPU_PCI_ADDRESS"]) == ("0,1", "$(x)")
