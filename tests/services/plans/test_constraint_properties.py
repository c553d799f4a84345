"""Every way of placing and moving, on random fleets under constraints, held to exhaustive search.

A wrong answer fails at once. An answer that is only undecided, or not the shortest, is counted, and few are allowed.
"""

import itertools
import random
from collections import Counter

import pytest

from placement.engine.planners import neighbourhoods
from tests.claims import OWNER, cluster
from tests.groups import move
from tests.layouts import Fleet
from tests.moves import plan, step

pytestmark = pytest.mark.sqlite_suffices

FLEETS = 16


def a_drain(fleet):
    draw = fleet.draw
    name = fleet.host[draw.choice(list(fleet.layout.values()))].name
    closed, named = {at for at, host in fleet.host.items() if host.name == name}, fleet.uuids[name]
    if len(closed) > 1 and draw.random() < 0.5:
        named = draw.choice([at for at in fleet.host if at in closed])
        closed = {named}

    def left(layout):
        return {uuid for uuid, at in layout.items() if at in closed}

    fewest = fleet.fewest_moves(lambda layout: not left(layout), len(left(fleet.layout)) + 2, closed)
    found = plan(fleet.api, "drain", hosts=[named])
    fleet.carry_out(found, closed)
    assert left(fleet.layout) == {one["consumer_uuid"] for one in found["stuck"]}
    assert found["complete"] == (not found["stuck"])
    yield judged(found, fewest)


def room_for_a_request(fleet):
    cpus = next(amount for amount in range(1, 99) if not fleet.has_room(fleet.layout, amount)) + fleet.draw.randint(
        0, 1
    )
    yield makes_room(fleet, lambda layout: fleet.has_room(layout, cpus), request=f"resources=VCPU:{cpus}")[0]


def room_for_a_cluster(fleet):
    drafts = (fleet.draft(fleet.draw.choice([1, 2]), most=2) for _ in range(9))
    parts, within = next((one for one in drafts if not fleet.fits(fleet.layout, *one)), None) or fleet.draft(2, 2)
    more = {"within": within} if within else {}
    body = OWNER | {"name": "new", "node_groups": parts} | more
    quality, found = makes_room(fleet, lambda layout: fleet.fits(layout, parts, within), cluster=body)
    if found["complete"]:
        fleet.note_cluster(cluster(fleet.api, *parts, name="new", **more), parts, within)
    yield quality


def makes_room(fleet, is_done, **body):
    types = fleet.draw.choice([[], ["SPOT"], ["SPOT", "NODE_GROUP_MEMBER"]])
    kept = {uuid: at for uuid, at in fleet.layout.items() if fleet.consumers[uuid].type not in types}
    fewest, after_evictions = fleet.fewest_moves(is_done, 2), fleet.fewest_moves(is_done, 1, start=kept)
    found = plan(fleet.api, "make_room", evictable={"consumer_types": types}, **body)
    assert kept.keys().isdisjoint(one["consumer_uuid"] for one in found["evictions"])
    members = {uuid for uuid, one in fleet.consumers.items() if one.group}
    fleet.carry_out(found)
    assert members & fleet.layout.keys() in (members, set())
    assert is_done(fleet.layout) == found["complete"]
    assert after_evictions is None or found["verdict"] != "impossible"
    is_missed = after_evictions is not None and not found["complete"]
    return "missed" if is_missed else judged(found, fewest), found


def judged(found, fewest):
    """`fewest` is how many moves the exhaustive search needed, or None if it found no plan."""
    if fewest is None:
        return "undecided" if found["verdict"] == "gave_up" else "best"
    assert found["verdict"] != "impossible" and found["at_least"] <= fewest
    is_best = (found["complete"], len(found["moves"]), found.get("evictions", [])) == (True, fewest, [])
    return "best" if is_best else "costlier" if found["complete"] else "missed"


def survival(fleet):
    for label in None, "zone", ["zone", "rack"]:
        for domain in plan(fleet.api, "survive", **{"label": label} if label else {})["domains"]:
            lost = {
                at
                for at, (name, labels, _) in fleet.host.items()
                if domain["name"] in (name, labels["zone"], f"{labels['zone']}/{labels['rack']}")
            }
            movers = [uuid for uuid, at in fleet.layout.items() if at in lost]
            others = {uuid: at for uuid, at in fleet.layout.items() if at not in lost}
            are_movable = all(fleet.consumers[uuid].stated.get("movable", True) for uuid in movers)
            survives = are_movable and next(fleet.completions(others, movers, lost), None) is not None
            assert domain["consumers"] == len(movers) and domain["survives"] in (survives, None), domain
            yield "undecided" if domain["survives"] is None else "best"


def single_moves(fleet):
    for _ in range(6):
        uuid = fleet.draw.choice(list(fleet.layout))
        at = fleet.draw.choice([at for at in fleet.size if fleet.host[at] != fleet.host[fleet.layout[uuid]]])
        is_allowed = fleet.may_move(fleet.layout, uuid, at) and fleet.holds(fleet.layout | {uuid: at})
        move = step(fleet.api, {"consumer_uuid": uuid}, {at: {"VCPU": fleet.consumers[uuid].cpus}})
        fleet.api.call("POST", "/moves", {"moves": [move]}, expect=200 if is_allowed else 409)
        fleet.layout |= {uuid: at} if is_allowed else {}


def answers(api, seed):
    """Yields, for each question about one fleet, its kind and how good the answer was."""
    fleet = Fleet(api, random.Random(seed)).fill()
    single_moves(fleet)
    last = fleet.draw.choice([room_for_a_cluster, room_for_a_request])
    for ask in survival, a_drain, last:
        yield from ((ask.__name__, quality) for quality in ask(fleet))
    fleet.add_cluster(2, most=3)


@pytest.mark.parametrize("seed", [0])
@pytest.mark.parametrize("is_small", [True, False])
def test_answers_are_true_and_nearly_all_are_decided(api, monkeypatch, seed, is_small):
    if not is_small:
        monkeypatch.setattr(neighbourhoods, "WHOLE_FLEET", 0)
    found = [one for number in range(FLEETS) for one in answers(api, (2 * seed + is_small) * FLEETS + number)]
    survivals = Counter(quality for kind, quality in found if kind == "survival")
    plans = Counter(quality for kind, quality in found if kind != "survival")
    assert survivals["undecided"] <= survivals.total() / 20
    assert plans["missed"] + plans["costlier"] <= plans.total() / 8
    # These fleets are nearly full, and only a fleet that the solver gets whole has a proof for every drain.
    assert plans["undecided"] <= plans.total() / (8 if is_small else 2)


def a_plan_for_a_broken_fleet(api, seed):
    fleet = Fleet(api, draw := random.Random(seed)).fill()
    for uuid in draw.choices(list(fleet.layout), k=4):
        cpus = fleet.consumers[uuid].cpus
        if places := [at for at, left in fleet.free(fleet.layout).items() if left >= cpus]:
            fleet.layout[uuid] = draw.choice(places)
            move(api, {"consumer_uuid": uuid}, {fleet.layout[uuid]: {"VCPU": cpus}})

    def broken():
        shown = (api.get(f"/consumers/{uuid}/constraints") for uuid in fleet.layout)
        return {one["field"] for each in shown for one in each["violations"]}

    before = broken()
    assert bool(before) == (not fleet.holds(fleet.layout))
    if draw.random() < 0.6:
        found = plan(api, "drain", hosts=[fleet.uuids[fleet.host[draw.choice(list(fleet.layout.values()))].name]])
    else:
        found = plan(api, "make_room", request=f"resources=VCPU:{max(fleet.free(fleet.layout).values()) + 1}")
    for _, batch in itertools.groupby(found["moves"], lambda one: one["batch"]):
        api.call("POST", "/moves", {"moves": list(batch)}, expect=200)
    assert broken() <= before


@pytest.mark.parametrize("seed", [0])
def test_violations_are_reported_and_a_plan_adds_none(api, seed):
    for number in range(FLEETS // 2):
        a_plan_for_a_broken_fleet(api, seed * FLEETS + number)
