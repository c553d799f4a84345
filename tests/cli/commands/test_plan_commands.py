"""`placement plan` against the real application."""

import json
import shlex

import pytest
import webob

from placement.cli.main import main
from tests.groups import POOL, SMALL, create
from tests.harness import new_uuid, stored_rows

MIGRATE = "openstack server migrate --os-compute-api-version 2.30 --live-migration --wait --host"


@pytest.fixture
def plan(wire, capsys):
    """Runs the command, and returns its `out` and `err`."""

    def run(*arguments, status=0):
        actual = main(["plan", *arguments, "--url", wire.url])
        printed = capsys.readouterr()
        assert actual == status, printed
        return printed

    return run


def zones(api, **sizes):
    """Hosts named a0, a1 and so on. A fleet file makes their zones, so consumers are not assumed to need them."""
    hosts = [
        {"name": f"{zone}{number}", "uuid": new_uuid(), "labels": {"zone": zone}, "inventories": {"VCPU": total}}
        for zone, totals in sizes.items()
        for number, total in enumerate(totals)
    ]
    api.call("POST", "/fleet", {"providers": hosts}, expect=200)
    return {host["name"]: host["uuid"] for host in hosts}


def constrain(api, consumer, **constraints):
    api.call("PUT", f"/consumers/{consumer}/constraints", constraints, expect=200)


def written(wire):
    """The consumers of each request to /moves."""
    bodies = [request.json for request in wire.requests if request.path == "/moves"]
    return [{step["consumer_uuid"] for step in body["evictions"] + body["moves"]} for body in bodies]


def put(api, host, vcpus, consumer_type="TASK"):
    consumer = new_uuid()
    api.claim({host: {"VCPU": vcpus}}, consumer, consumer_type=consumer_type)
    return consumer


def hosts_of(api, consumer):
    return list(api.get(f"/allocations/{consumer}")["allocations"])


def after_planning(api, wire, act):
    """Once, `act` gets the plan before the command does, and may change it or the fleet."""

    def intercept(request):
        if request.path.startswith("/plans/"):
            wire.intercept = lambda request: None
            answer = request.get_response(api.application).json
            act(answer)
            return webob.Response(json=answer)
        return None

    wire.intercept = intercept


def test_a_drain_lists_its_moves_and_changes_nothing(api, plan):
    fleet = zones(api, a=[4], b=[4])
    task = put(api, fleet["a0"], 2)
    before = stored_rows(api.database)
    by_name = plan("drain", "a0")
    assert by_name.out.splitlines()[:4] == [
        "STEP\tCONSUMER\tTYPE\tFROM\tTO",
        f"1\t{task}\tTASK\ta0\tb0",
        "",
        "complete: 1 move",
    ]
    assert by_name.out == plan("drain", fleet["a0"]).out == plan("drain", "--label", "zone=a").out
    assert json.loads(plan("drain", "a0", "--format", "json").out)["moves"][0]["to"] == fleet["b0"]
    stuck = plan("drain", "a0", "--keep-label", "zone", status=2).out
    assert f"\n  {task} (TASK) on a0\n" in stuck and "impossible: 1 consumer stuck" in stuck
    assert "No provider is named 'typo'" in plan("drain", "a0", "typo", status=1).err
    assert stored_rows(api.database) == before


def test_a_trait_can_be_kept(api, plan):
    put(api, api.provider("fast", traits=["HW_CPU_X86_AVX2"], VCPU=4), 2)
    api.provider("slow", VCPU=4)
    assert "\tfast\tslow\n" in plan("drain", "fast").out
    assert "stuck" in plan("drain", "fast", "--keep-trait", "HW_CPU_X86_AVX2", status=2).out


@pytest.mark.parametrize("hosts", [["a0", "a1"], ["--label", "zone=a"]])
def test_a_drain_suggests_the_cordons_that_are_missing(api, plan, hosts):
    fleet = zones(api, a=[4, 4])
    api.call("PUT", f"/cordons/{fleet['a0']}", {"reason": "disks"}, expect=200)
    assert "placement cordon add a1 --reason" in plan("drain", *hosts).err
    api.call("PUT", f"/cordons/{fleet['a1']}", {"reason": "disks"}, expect=200)
    assert "cordon" not in plan("drain", *hosts).err


@pytest.mark.parametrize(
    "arguments",
    [
        "drain",
        "drain a0 --label zone=a",
        "drain --label zone=a --label zone=b",
        "drain a0 --apply --assuming more.yaml",
        f"make-room {SMALL} --apply --assuming more.yaml",
        "survive --apply",
        "survive --label zone --label rack",
        "make-room",
        f"make-room {SMALL} --cluster train.yaml",
    ],
)
def test_wrong_command_lines(arguments, canned):
    with pytest.raises(SystemExit) as raised:
        main(["plan", *arguments.split(), "--url", canned.url])
    assert (raised.value.code, canned.requests) == (64, [])


def test_every_plan_can_assume_files(api, plan, tmp_path):
    put(api, zones(api, a=[4])["a0"], 4)
    assuming = []
    for name in "new1", "new2":
        (tmp_path / name).write_text(f"providers: [{{name: {name}, labels: {{zone: n}}, inventories: {{VCPU: 4}}}}]")
        assuming += ["--assuming", str(tmp_path / name)]
    for question in ["drain", "a0"], ["make-room", SMALL], ["survive"]:
        assert plan(*question, status=2).out != plan(*question, *assuming).out
    counted = plan("capacity", f"/allocation_candidates?{SMALL}", "--by", "zone", *assuming).out
    assert counted.startswith("fits: 4\n") and "\nn\t4\t4\n" in counted
    assert "No such file" in plan("survive", "--assuming", str(tmp_path / "typo"), status=1).err


def test_survive_lists_only_what_fails(api, plan):
    fleet = zones(api, a=[8], b=[1])
    for _ in range(7):
        put(api, fleet["a0"], 1)
    put(api, fleet["b0"], 1)
    lines = plan("survive", "--label", "zone", status=2).out.splitlines()
    assert lines[0] == "zone=a: does not survive (7 consumers)" and lines[1].startswith("  7 stuck: no other host")
    assert "and 4 more" in lines[5] and lines[6:] == ["", "values of zone: 2; survive: 1; fail: 1; unknown: 0"]


def test_a_label_that_no_host_has_does_not_pass_for_survival(api, plan):
    pool = {"name": "disks", "labels": {"row": "1"}, "traits": POOL, "inventories": {"DISK_GB": 5}}
    api.call("POST", "/fleet", {"providers": [pool]}, expect=200)
    for key in "row", "typo":
        assert key in plan("survive", "--label", key, status=1).err


def test_what_is_not_known_has_its_own_status(api, wire, plan):
    fleet = zones(api, a=[4, 2])
    put(api, fleet["a1"], 1)
    after_planning(api, wire, lambda answer: answer.update(complete=False, verdict="gave_up"))
    assert "gave up: 1 move" in plan("drain", "a1", status=3).out

    def doubt_the_survivors(answer):
        for domain in answer["domains"]:
            domain["survives"] = None if domain["survives"] else False

    after_planning(api, wire, doubt_the_survivors)
    assert "a1: unknown (1 consumer)\n" in plan("survive", status=3).out
    put(api, fleet["a0"], 3)
    after_planning(api, wire, doubt_the_survivors)
    assert "fail: 1; unknown: 1" in plan("survive", status=2).out


def test_applying_keeps_owner_and_type_and_can_be_repeated(api, plan):
    fleet = zones(api, a=[4], b=[4])
    task = put(api, fleet["a0"], 2)
    out = plan("drain", "--apply", "a0").out
    assert f"booked {task} on b0\n" in out and "no workload was moved" in out
    held = api.get(f"/allocations/{task}")
    assert list(held["allocations"]) == [fleet["b0"]]
    assert (held["project_id"], held["user_id"], held["consumer_type"]) == ("project", "user", "TASK")
    assert "complete: 0 moves" in plan("drain", "a0", "--apply").out


def test_an_incomplete_drain_moves_what_it_can(api, plan):
    fleet = zones(api, a=[8], b=[4])
    small, large = put(api, fleet["a0"], 2), put(api, fleet["a0"], 6)
    plan("drain", "a0", "--apply", status=2)
    assert (hosts_of(api, small), hosts_of(api, large)) == ([fleet["b0"]], [fleet["a0"]])


def test_novas_consumers_get_commands_instead(api, plan):
    source, name = api.provider("source", VCPU=8), "it's $(a) host"
    target = api.provider(name, VCPU=8)
    server, untyped, task = (put(api, source, 1, one) for one in ("INSTANCE", "unknown", "T"))
    applied = json.loads(plan("drain", "source", "--apply", "--format", "json", status=4).out)["applied"]
    assert (applied["done"], set(applied["left"]), applied["stopped"]) == ([task], {server, untyped}, None)
    assert [hosts_of(api, one) for one in (server, untyped, task)] == [[source]] * 2 + [[target]]
    commands = sorted(shlex.split(line, comments=True) for line in applied["nova"])
    assert commands == [[*MIGRATE.split(), name, one] for one in sorted([server, untyped])]
    assert set(applied["nova"]) <= set(plan("drain", "source", "--apply", status=4).out.splitlines())


def test_a_move_waits_for_the_room_that_nova_frees(api, plan):
    fleet = zones(api, a=[4, 4, 2])
    task, server = put(api, fleet["a0"], 4), put(api, fleet["a1"], 2, "INSTANCE")
    out, err = plan("drain", "a0", "--apply", status=1)
    assert "steps done: 0; left to Nova: 1; not done: 1\n" in out and f"\n{MIGRATE} a2 {server}\n" in out
    assert f"Stopped at step 2: Nova's consumer {server} must leave a1 first." in err
    api.claim({fleet["a2"]: {"VCPU": 2}}, server, consumer_generation=1)
    plan("drain", "a0", "--apply")
    assert hosts_of(api, task) == [fleet["a1"]]


@pytest.mark.parametrize("race", ["the consumer changes", "the room is taken", "the answer is lost"])
def test_applying_stops_at_the_first_failure_and_goes_on_when_run_again(api, wire, plan, race):
    fleet = zones(api, a=[6], b=[6])
    order = [put(api, fleet["a0"], 2) for _ in range(3)]

    def interfere(answer):
        order[:] = [move["consumer_uuid"] for move in answer["moves"]]
        if race == "the consumer changes":
            api.claim({fleet["a0"]: {"VCPU": 1}}, order[1], consumer_generation=1, consumer_type="TASK")
        elif race == "the room is taken":
            put(api, fleet["b0"], 3)
        else:
            wire.faults = [None, None, "lose the answer"]  # after the list of cordons and the first move

    after_planning(api, wire, interfere)
    out, err = plan("drain", "a0", "--apply", status=1)
    assert f"booked {order[0]} on b0\nsteps done: 1; left to Nova: 0; not done: 2\n" in out
    assert "Stopped at step 2: " in err and ("may have been written" in err) == (race == "the answer is lost")
    assert hosts_of(api, order[2]) == [fleet["a0"]]
    api.provider(VCPU=8)
    plan("drain", "a0", "--apply")
    assert api.get(f"/resource_providers/{fleet['a0']}/allocations")["allocations"] == {}


def test_room_is_made_by_evicting_and_then_moving(api, plan):
    fleet = zones(api, a=[6, 3])
    task, batch = put(api, fleet["a0"], 3), put(api, fleet["a1"], 2, "BATCH")
    question = ["make-room", "resources=VCPU:6", "--apply"]
    assert "impossible" in plan(*question, status=2).out
    out = plan(*question, "--evictable", "BATCH").out
    assert f"\n1\t{batch}\tBATCH\ta1\t(evicted)\n2\t{task}\t" in out and "then fits on a0" in out
    assert f"released {batch} on a1\nbooked {task} on a1\n" in out
    assert (hosts_of(api, batch), hosts_of(api, task)) == ([], [fleet["a1"]])
    assert "already fits on a0" in plan(*question).out


def test_no_eviction_touches_nova_or_a_consumer_that_changed(api, wire, plan):
    host = api.provider(VCPU=4)
    server, batch = put(api, host, 2, "INSTANCE"), put(api, host, 2, "BATCH")
    question = ["make-room", SMALL, "--apply", "--evictable"]
    assert f"# shelve or delete the server {server}\n" in plan(*question, "INSTANCE", status=4).out
    after_planning(api, wire, lambda _: api.claim({host: {"VCPU": 1}}, batch, consumer_generation=1))
    assert f"{batch} has changed" in plan(*question, "BATCH", status=1).err
    assert hosts_of(api, server) == hosts_of(api, batch) == [host]


def test_a_step_is_refused_once_its_target_has_the_same_apart_key(api, wire, plan):
    fleet = zones(api, a=[8], b=[8])
    task = put(api, fleet["a0"], 2)
    constrain(api, task, apart={"key": "web"})
    after_planning(api, wire, lambda _: constrain(api, put(api, fleet["b0"], 2), apart={"key": "web"}))
    err = plan("drain", "a0", "--apply", status=1).err
    assert f"Stopped at step 1: Moving {task} would break" in err and "web" in err
    assert hosts_of(api, task) == [fleet["a0"]]


def test_a_consumer_that_has_ended_is_skipped(api, wire, plan):
    fleet = zones(api, a=[4], b=[4])
    order = [put(api, fleet["a0"], 2) for _ in range(2)]

    def end_the_first(answer):
        order[:] = [move["consumer_uuid"] for move in answer["moves"]]
        api.call("DELETE", f"/allocations/{order[0]}", expect=204)

    after_planning(api, wire, end_the_first)
    out = plan("drain", "a0", "--apply").out
    assert f"skipped {order[0]}: it no longer exists\nbooked {order[1]} on b0\nsteps done: 1; skipped: 1;" in out
    assert [hosts_of(api, one) for one in order] == [[], [fleet["b0"]]]


def test_the_status_is_not_0_while_only_novas_consumers_are_left(api, plan):
    fleet = zones(api, a=[4], b=[4])
    server = put(api, fleet["a0"], 2, "INSTANCE")
    assert "steps done: 0; left to Nova: 1; not done: 0" in plan("drain", "a0", "--apply", status=4).out
    api.claim({fleet["b0"]: {"VCPU": 2}}, server, consumer_generation=1)
    plan("drain", "a0", "--apply")


def test_the_status_is_not_0_if_new_work_landed_meanwhile(api, wire, plan):
    fleet = zones(api, a=[4], b=[4])
    put(api, fleet["a0"], 2)
    after_planning(api, wire, lambda _: put(api, fleet["a0"], 2))
    assert "more is left to do" in plan("drain", "a0", "--apply", status=4).out
    plan("drain", "a0", "--apply")


def test_a_migration_is_waited_for(api, plan):
    record = put(api, zones(api, a=[4], b=[4])["a0"], 2, "MIGRATION")
    out = plan("drain", "a0", "--apply", status=3).out
    assert out.startswith("1 waiting: the consumer is the record of a migration") and record in out
    assert "gave up: 1 consumer waiting\n" in out


def test_consumers_that_stay_together_are_written_together(api, wire, plan):
    fleet = zones(api, a=[8], b=[8])
    *pair, alone = (put(api, fleet["a0"], 2) for _ in range(3))
    for one in pair:
        constrain(api, one, together={"key": "job"})
    plan("drain", "a0", "--apply")
    assert sorted(written(wire), key=len) == [{alone}, set(pair)]


def test_a_consumer_is_not_parted_from_one_that_nova_must_move(api, plan):
    fleet = zones(api, a=[8], b=[8])
    task, server = put(api, fleet["a0"], 2), put(api, fleet["a0"], 2, "INSTANCE")
    for one in task, server:
        constrain(api, one, together={"key": "job"})
    assert f"{server} moves together with others" in plan("drain", "a0", "--apply", status=1).err
    assert hosts_of(api, task) == [fleet["a0"]]
    api.claim({fleet["b0"]: {"VCPU": 2}}, server, consumer_generation=1)
    plan("drain", "a0", "--apply")
    assert hosts_of(api, task) == [fleet["b0"]]


def test_room_for_a_cluster_evicts_a_group_in_one_request(api, wire, plan, tmp_path):
    zones(api, a=[2, 2])
    members = {one["consumer_uuid"] for one in create(api, 2)["members"]}
    (tmp_path / "c.yaml").write_text(f"name: c\nnode_groups: [{{name: w, node_count: 1, request: '{SMALL}'}}]")
    question = ["make-room", "--cluster", str(tmp_path / "c.yaml")]
    assert "add: --evictable NODE_GROUP_MEMBER\n" in plan(*question, status=2).out
    assert "The cluster then fits" in plan(*question, "--evictable", "NODE_GROUP_MEMBER", "--apply").out
    assert written(wire) == [members]
    assert "The cluster already fits" in plan(*question).out


def test_a_plans_constraints_hold_while_it_is_applied(api, plan, tmp_path):
    fleet = zones(api, a=[4], b=[4])
    task = put(api, fleet["a0"], 2)
    constrain(api, task, movable=False)
    assert "constraints set UUID --movable" in plan("drain", "a0", status=2).out
    (tmp_path / "free.yaml").write_text(f"{task}:\n  movable: null\n")
    plan("drain", "a0", "--constraints", str(tmp_path / "free.yaml"), "--apply")
    assert hosts_of(api, task) == [fleet["b0"]]
    assert api.get(f"/consumers/{task}/constraints")["movable"] is False


def test_a_guess_names_the_options_that_waive_it(api, plan):
    aggregate = new_uuid()
    put(api, api.provider("arm", traits=["HW_ARCH_AARCH64"], aggregates=[aggregate], VCPU=4), 2)
    api.provider("other", VCPU=4)
    for question in ["drain", "arm"], ["survive"]:
        out = plan(*question, status=2).out
        assert "--drop-trait TRAIT" in out and "--drop-aggregate UUID" in out
        assert "--drop-trait" not in plan(*question, "--drop-trait", "HW_ARCH_AARCH64", status=2).out
        plan(*question, "--drop-trait", "HW_ARCH_AARCH64", "--drop-aggregate", aggregate)


def test_the_strategy_and_immovable_types(api, plan):
    fleet = zones(api, a=[4, 8, 8])
    for host in "a0", "a1":
        put(api, fleet[host], 2)
    assert "\ta0\ta2\n" in plan("drain", "a0").out
    assert "\ta0\ta1\n" in plan("drain", "a0", "--strategy", "pack").out
    assert "TASK are immovable" in plan("drain", "a0", "--immovable", "TASK", status=2).out


def test_one_device_is_drained(api, plan):
    gpus = [{"name": f"gpu{number}", "uuid": new_uuid(), "inventories": {"PGPU": 1}} for number in range(3)]
    hosts = [{"name": "h0", "uuid": new_uuid(), "children": gpus[:2]}, {"name": "h1", "children": gpus[2:]}]
    api.call("POST", "/fleet", {"providers": hosts}, expect=200)
    leaving, staying = new_uuid(), new_uuid()
    for consumer, gpu in (leaving, gpus[0]), (staying, gpus[1]):
        api.claim({gpu["uuid"]: {"PGPU": 1}}, consumer, consumer_type="TASK")
    assert "placement cordon add gpu0 " in plan("drain", "gpu0", "--apply").err
    assert hosts_of(api, leaving) + hosts_of(api, staying) == [gpus[2]["uuid"], gpus[1]["uuid"]]
    api.call("PUT", f"/cordons/{hosts[0]['uuid']}", {"reason": "fans"}, expect=200)
    assert "cordon" not in plan("drain", "gpu0").err


def test_survive_tells_racks_of_one_name_apart(api, plan):
    hosts = [
        {"name": z, "uuid": new_uuid(), "labels": {"zone": z, "rack": "r"}, "inventories": {"VCPU": 4}} for z in "ab"
    ]
    api.call("POST", "/fleet", {"providers": hosts}, expect=200)
    put(api, hosts[0]["uuid"], 2)
    assert plan("survive", "--label", "rack", status=2).out.startswith("rack=r: does not survive")
    assert "values of zone,rack: 2; survive: 2;" in plan("survive", "--label", "zone, rack").out
