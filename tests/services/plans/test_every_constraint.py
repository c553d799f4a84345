"""One table of constraints, run against every way of placing or moving.

In each case the subject is on the host `src`. The host `bad` is the emptiest, but only `good` meets the constraint.
The host `far` has room for one peer, and for nothing else. Then `good` is filled, and everything is asked again.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pytest

from tests import harness, races
from tests.claims import OWNER, claim, cluster, fleet, hosts, part
from tests.groups import SMALL, create, move, release, scale, show
from tests.moves import plan, step
from tests.services.node_groups.test_node_group_races import at_once, before_writes

__all__ = ["before_writes"]

SSD, ONLY_SRC = "STORAGE_DISK_SSD", "HW_CPU_X86_AVX"
ALL_OF_SRC = f"resources=VCPU:8&root_required={ONLY_SRC}"
LEVELS = ["zone", "rack"]


class Case(NamedTuple):
    fields: dict
    """Of a claim, or of a group."""
    peers: tuple = ()
    """The hosts of the other consumers that have the same fields."""
    places: Mapping = {}
    """The zone and rack of the hosts that are not in a/r1."""
    violation: str | None = None
    """The field that is reported if the subject is forced to `bad`."""
    is_soft: bool = False
    is_cordoned: bool = False
    """Whether the device of `bad` is cordoned."""


def apart(**fields):
    return {"apart": {"key": "k", **fields}}


def together(**fields):
    return {"together": {"key": "k", **fields}}


STATED = {
    "requires": Case({"requires": f"root_required={SSD}"}, violation="requires"),
    "requires a label": Case({"requires": "member_of=zone=a"}, (), {"bad": "b/r1"}, "requires"),
    "apart": Case(apart(), ("bad",), violation="apart"),
    "apart, at most two": Case(apart(most=2), ("bad", "bad", "good"), violation="apart"),
    "apart, soft": Case(apart(soft=True), ("bad",), is_soft=True),
    "apart, soft over a label": Case(
        apart(soft=True, label="zone"), ("far",), {"bad": "b/r1", "far": "b/r2"}, None, True
    ),
    "apart over a label": Case(apart(label="rack"), ("far",), {"bad": "a/r2", "far": "b/r2"}, "apart"),
    "apart over two labels": Case(apart(label=LEVELS), ("far",), {"bad": "b/r1", "far": "b/r1"}, "apart"),
    "together in a label": Case(together(label="zone"), ("far",), {"bad": "b/r1", "good": "a/r2"}, "together"),
    "together in two labels": Case(together(label=LEVELS), ("far",), {"bad": "b/r1"}, "together"),
    "prefer": Case({"prefer": [f"root_required={SSD}"]}, is_soft=True),
    "strategy": Case({"strategy": "pack"}, is_soft=True),
    "cordoned device": Case({}, is_cordoned=True),
}
OF_GROUPS = {
    "max_per_host": Case({"spread": {"max_per_host": 1}}, ("bad",), violation="spread.max_per_host"),
    "spread": Case({"spread": {"label": "zone"}}, ("bad",), {"bad": "b/r1"}, "spread.max_skew"),
    "spread on two levels": Case(
        {"spread": {"label": LEVELS}}, ("bad", "far"), {"bad": "a/r2", "far": "b/r1"}, "spread.max_skew"
    ),
    "within": Case({"within": ["rack", "zone"]}, ("far",), {"bad": "b/r1"}, "within"),
    "strategy": Case({"strategy": "pack"}, is_soft=True),
    "cordoned device": Case({}, is_cordoned=True),
}


class Scene:
    def __init__(self, api, case):
        def host(name, cpus, *traits):
            labels = dict(zip(LEVELS, case.places.get(name, "a/r1").split("/"), strict=True))
            return hosts(name, labels, traits, [hosts(f"{name}-cpu", VCPU=cpus)])

        self.api, self.case = api, case
        entries = [host("src", 8, SSD, ONLY_SRC), host("bad", 64), host("good", 8, SSD)]
        self.uuids = fleet(api, *entries, *[host("far", 2)] * ("far" in case.peers))
        self.hold("good", 2)
        if case.is_cordoned:
            api.call("PUT", f"/cordons/{self.uuids['bad-cpu']}", {"reason": "fan"}, expect=200)

    def on(self, host, cpus=2):
        return {self.uuids[f"{host}-cpu"]: {"VCPU": cpus}}

    def hold(self, host, cpus):
        """Takes room for good."""
        holder = {"consumer_uuid": harness.new_uuid()}
        move(self.api, holder, self.on(host, cpus))
        self.state(holder, {"movable": False})
        return holder

    def fill_good(self):
        return self.hold("good", 6 - 2 * self.case.peers.count("good"))

    def state(self, holder, fields):
        self.api.call("PUT", f"/consumers/{holder['consumer_uuid']}/constraints", fields, expect=200)

    def violations(self, holder):
        return [one["field"] for one in self.api.get(f"/consumers/{holder['consumer_uuid']}/constraints")["violations"]]

    def planned(self):
        """Returns where each plan sends the subject, or None if it proves that there is no such host."""
        api, whole = self.api, OWNER | {"name": "new", "node_groups": [part("g", 1, ALL_OF_SRC)]}
        plans = {
            "drain": plan(api, "drain", hosts=[self.uuids["src"]]),
            "room for a request": plan(api, "make_room", request=ALL_OF_SRC),
            "room for a cluster": plan(api, "make_room", cluster=whole),
        }
        assert "gave_up" not in [one["verdict"] for one in plans.values()]
        targets = {way: "+".join(each["to_name"] for each in one["moves"]) or None for way, one in plans.items()}
        [survives] = [one["survives"] for one in plan(api, "survive")["domains"] if one["name"] == "src"]
        return targets | {"survive": survives}

    def check_moves(self, subject):
        api, case = self.api, self.case
        assert self.planned() == every_plan("good")
        filler = self.fill_good()
        assert self.planned() == every_plan("bad" if case.is_soft else None)
        release(api, filler)
        for host, status in ("bad", 200 if case.is_soft else 409), ("good", 200):
            api.call("POST", "/moves", {"moves": [step(api, subject, self.on(host))]}, expect=status)
            assert self.violations(subject) == []
        move(api, subject, self.on("bad"))
        assert self.violations(subject) == [case.violation] * bool(case.violation)


def every_plan(target):
    return dict.fromkeys(["drain", "room for a request", "room for a cluster"], target) | {"survive": bool(target)}


def check_stated(api, case, has_request=True):
    scene, fields = Scene(api, case), {"strategy": "spread"} | case.fields
    for host in case.peers:
        scene.state(scene.hold(host, 2), fields | {"movable": False})
    if has_request:
        fillers = scene.hold("src", 8), scene.fill_good()
        otherwise = claim(api, expect=200 if case.is_soft else 409, query="?dry_run=true", **fields)
        assert otherwise.get("root_provider_name") == ("bad" if case.is_soft else None)
        release(api, fillers[1])
        subject = claim(api, **fields)
        assert subject["root_provider_name"] == "good"
        release(api, fillers[0])
        move(api, subject, scene.on("src"))
    else:
        scene.state(subject := scene.hold("src", 2), fields)
    scene.check_moves(subject)


@pytest.mark.sqlite_suffices
@pytest.mark.parametrize("name", STATED)
@pytest.mark.parametrize("has_request", [True, False])
def test_what_a_consumer_states(api, name, has_request):
    check_stated(api, STATED[name], has_request)


@pytest.mark.parametrize(
    ("name", "way"), [(name, way) for name in OF_GROUPS for way in ("group", "cluster")[name == "within" :]]
)
def test_what_a_group_states(api, name, way):
    scene = Scene(api, case := OF_GROUPS[name])
    count, fields = len(case.peers) + 1, {"strategy": "spread"} | case.fields
    of_cluster = {"within": fields.pop("within")} if "within" in fields else {}

    def place(query=""):
        if way == "group":
            return create(api, count, None, query, **fields)
        made = cluster(api, part("g", count, SMALL, **fields), expect=None, query=query, **of_cluster)
        return made.get("node_groups", [made])[0]

    def hosts_of(group):
        return group.get("status") == 409 or Counter(member["root_provider_name"] for member in group["members"])

    fillers = scene.hold("src", 8), scene.fill_good()
    assert hosts_of(place("?dry_run=true")) == ({"bad": count} if case.is_soft or of_cluster else True)
    release(api, fillers[1])
    group = place()
    assert hosts_of(group) == Counter([*case.peers, "good"])
    for member in group["members"]:
        if member["root_provider_name"] == "good":
            release(api, member)
        else:
            scene.state(member, {"movable": False})
    filler = scene.fill_good()
    scale(api, show(api, group), count, 200 if case.is_soft else 409, "?dry_run=true")
    release(api, filler)
    [subject] = [one for one in scale(api, show(api, group), count)["members"] if one["root_provider_name"] == "good"]
    release(api, fillers[0])
    move(api, subject, scene.on("src"))
    scene.check_moves(subject)


@pytest.mark.parametrize("stated", ["stored", "in the plan"])
def test_nothing_moves_a_consumer_that_is_not_movable(api, stated):
    scene = Scene(api, Case({}))
    subject = scene.hold("src", 2)
    assert scene.planned() == every_plan(None)
    terms = {}
    if stated == "in the plan":
        scene.state(subject, {})
        terms = {"constraints": {subject["consumer_uuid"]: {"movable": False}}}
    assert '"movable": false' in plan(api, "drain", hosts=[scene.uuids["src"]], **terms)["stuck"][0]["reason"]
    api.call("POST", "/moves", {"moves": [step(api, subject, scene.on("good"))]} | terms, expect=409)
    waived = {"constraints": {subject["consumer_uuid"]: {"movable": None}}}
    moves = plan(api, "drain", hosts=[scene.uuids["src"]], **waived)["moves"]
    assert api.call("POST", "/moves", {"moves": moves} | waived, expect=200).json["done"] == [subject["consumer_uuid"]]


def test_consumers_that_share_a_host_move_as_one(api):
    scene = Scene(api, Case({}))
    scene.hold("bad", 61)
    pair = [claim(api, f"{SMALL}&root_required={SSD}", strategy="spread", **together()), claim(api, **together())]
    assert [one["root_provider_name"] for one in pair] == ["src", "src"]
    assert scene.planned() == every_plan("good+good")
    filler = scene.hold("good", 3)
    assert scene.planned() == every_plan(None)
    release(api, filler)
    moves = plan(api, "drain", hosts=[scene.uuids["src"]])["moves"]
    assert [one["batch"] for one in moves] == [1, 1]
    api.call("POST", "/moves", {"moves": moves[:1]}, expect=409)
    api.call("POST", "/moves", {"moves": moves}, expect=200)
    move(api, pair[1], scene.on("src"))
    assert scene.violations(pair[0]) == ["together"]


@pytest.mark.sqlite_suffices
def test_a_new_constraint_is_one_class_that_everything_obeys(database_url):
    command = [sys.executable, "-m", "tests.toy_constraint", database_url]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_a_move_that_a_claim_overtakes_is_refused(api, before_writes):
    uuids = fleet(api, hosts("h[1:2]", VCPU=8))
    claim(api, **apart())
    moves = plan(api, "drain", hosts=[uuids["h1"]])["moves"]
    before_writes.append(lambda other: claim(other, **apart()))
    assert api.call("POST", "/moves", {"moves": moves}, expect=409).error["code"] == "placement.constraint_broken"


def test_of_a_move_and_a_claim_with_one_key_only_one_gets_the_rack(api, server):
    """They go to different hosts, so only the key's lock can order them."""
    uuids = fleet(api, hosts("old", {"rack": "a"}, VCPU=64), hosts("new[1:2]", {"rack": "b"}, VCPU=64))
    for number in range(12):
        key = {"apart": {"key": str(number), "label": "rack"}}
        mover = claim(api, f"{SMALL}&in_tree={uuids['old']}", **key)
        requests = [
            ("/moves", {"moves": [step(api, mover, {uuids["new1"]: {"VCPU": 2}})]}),
            ("/claims", OWNER | key | {"request": f"{SMALL}&in_tree={uuids['new2']}"}),
        ]
        statuses = at_once([server], 2, lambda one, at, requests=requests: one.call("POST", *requests[at]).status)
        assert statuses in ([200, 409], [409, 201])
    races.assert_sound(api.database)
