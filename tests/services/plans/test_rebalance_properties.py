"""Rebalancing and rolling on random fleets under constraints, held to exhaustive search.

A wrong plan fails at once. A plan that is only not the best is counted, and few are allowed.
"""

import itertools
import random
from collections import Counter, defaultdict

import pytest

from placement.engine.planners.rebalancing import improving
from placement.engine.planners.rebalancing.defragment import Defragment
from placement.engine.planners.rebalancing.goal import Goal
from tests import moves
from tests.claims import OWNER
from tests.groups import move
from tests.layouts import Fleet, place_of
from tests.moves import plan

pytestmark = pytest.mark.sqlite_suffices

FLEETS = 12
MAX_MOVES = 2


def by_host(fleet, amounts):
    found = Counter()
    for at, amount in amounts.items():
        found[fleet.host[at].name] += amount
    return found


def loads(fleet, layout):
    size, free = by_host(fleet, fleet.size), by_host(fleet, fleet.free(layout))
    return sorted([(size[name] - free[name]) / size[name] for name in size], reverse=True)


def empty_hosts(fleet, layout):
    return {host.name for host in fleet.host.values()} - {fleet.host[at].name for at in layout.values()}


def a_goal(fleet, goal):
    """Returns a body, and a function that gives a layout's merit. The first number of that is what a plan shows."""
    if goal == "consolidate":
        return {"survive": None}, lambda layout: [len(empty_hosts(fleet, layout))]
    if goal == "balance":
        return {}, lambda layout: [-load for load in loads(fleet, layout)]
    cpus = fleet.draw.randint(3, 5)

    def fitting(layout):
        return [sum(left // cpus for at, left in fleet.free(layout).items() if at not in fleet.cordoned)]

    return {"request": f"resources=VCPU:{cpus}"}, fitting


def keeps_wishes(fleet, layout, uuid, at):
    """Returns whether a move keeps the consumer's preference, and brings it to no host with its soft key."""
    stated, source, target = fleet.consumers[uuid].stated, fleet.host[layout[uuid]], fleet.host[at]
    soft = {one for one in layout if fleet.consumers[one].stated.get("apart", {}).get("soft")}
    is_crowding = uuid in soft and any(fleet.host[layout[one]] == target for one in soft)
    return not is_crowding and not ("prefer" in stated and (source.labels["zone"], target.labels["zone"]) == ("b", "a"))


def reachable(fleet, most):
    """Yields each layout that so many moves reach, with the fewest moves that do."""
    level = seen = {tuple(fleet.layout.values())}
    for count in range(most + 1):
        layouts = [dict(zip(fleet.layout, one, strict=True)) for one in sorted(level)]
        yield from ((one, count) for one in layouts if fleet.holds(one))
        level = {
            tuple((one | {uuid: at}).values())
            for one in (layouts if count < most else ())
            for uuid, at in itertools.product(one, fleet.size)
            if keeps_wishes(fleet, one, uuid, at) and fleet.may_move(one, uuid, at)
        } - seen
        seen = seen | level


def has_an_order(fleet, layout, targets):
    if not targets:
        return fleet.holds(layout)
    return any(
        has_an_order(fleet, layout | {uuid: at}, {one: to for one, to in targets.items() if one != uuid})
        for uuid, at in targets.items()
        if keeps_wishes(fleet, layout, uuid, at) and fleet.may_move(layout, uuid, at)
    )


def carry_out(fleet, found, merit):
    """Checks that each move is needed and keeps what it should, and writes the moves."""
    start, targets = dict(fleet.layout), {one["consumer_uuid"]: place_of(one) for one in found["moves"]}
    assert len(targets) == len(found["moves"])
    layout = dict(start)
    for uuid, at in targets.items():
        assert keeps_wishes(fleet, layout, uuid, at)
        layout[uuid] = at
        rest = {one: to for one, to in targets.items() if one != uuid}
        assert merit(start | rest) < merit(start | targets) or not has_an_order(fleet, start, rest)
    fleet.carry_out(found)
    assert (found["before"], found["after"]) == pytest.approx((abs(merit(start)[0]), abs(merit(fleet.layout)[0])))


def rebalanced(api, seed, goal):
    """Asks again and again until a plan has no moves. Returns whether the first plan was the best."""
    fleet = Fleet(api, random.Random(seed)).fill()
    body, merit = a_goal(fleet, goal)
    best, fewest = max((merit(layout)[0], -count) for layout, count in reachable(fleet, MAX_MOVES))
    first = found = plan(api, "rebalance", goal=goal, max_moves=MAX_MOVES, **body)
    assert (-first["at_best"] if goal == "balance" else first["at_best"]) >= best - 1e-9
    for _ in range(12):
        assert len(found["moves"]) <= MAX_MOVES
        before = merit(fleet.layout)
        carry_out(fleet, found, merit)
        if not found["moves"]:
            is_short = goal == "balance" or len(first["moves"]) <= -fewest
            return is_short and first["after"] == pytest.approx(abs(best))
        assert merit(fleet.layout) > before
        found = plan(api, "rebalance", goal=goal, max_moves=MAX_MOVES, **body)
    raise AssertionError("The plans do not settle.")


@pytest.fixture(params=["whole", "in_parts"])
def is_small(request, monkeypatch):
    """With `in_parts`, a small fleet is planned as a large one would be."""
    if request.param == "in_parts":
        monkeypatch.setattr(improving, "_THOROUGH_HOSTS", 0)
        monkeypatch.setattr(Goal, "most_for_solver", 0)
        monkeypatch.setattr(Defragment, "most_for_solver", 0)
    return request.param == "whole"


@pytest.mark.parametrize("seed", [0])
@pytest.mark.parametrize("goal", ["defragment", "consolidate", "balance"])
def test_plans_are_right_and_settle_and_nearly_all_are_best(api, seed, goal, is_small):
    first = (2 * seed + is_small) * FLEETS
    missed = [number for number in range(first, first + FLEETS) if not rebalanced(api, number, goal)]
    assert len(missed) <= FLEETS / (12 if is_small else 4), missed


def survived(fleet, layout, switched_off):
    """Returns the hosts whose consumers could all go elsewhere."""
    found = set()
    for name in {host.name for host in fleet.host.values()}:
        closed = {at for at, host in fleet.host.items() if host.name in {name, *switched_off}}
        movers = [uuid for uuid, at in layout.items() if at in closed]
        others = {uuid: at for uuid, at in layout.items() if at not in closed}
        are_movable = all(fleet.consumers[uuid].stated.get("movable", True) for uuid in movers)
        if are_movable and next(fleet.completions(others, movers, closed), None) is not None:
            found.add(name)
    return found


@pytest.mark.parametrize("seed", [0])
def test_consolidate_keeps_the_fleet_able_to_lose_a_host(api, seed):
    for number in range(seed * FLEETS, (seed + 1) * FLEETS):
        fleet = Fleet(api, random.Random(number))
        for _ in range(5):
            fleet.add_consumer()
        start = dict(fleet.layout)
        fleet.carry_out(plan(api, "rebalance", goal="consolidate", strategy="pack"))
        before, after = empty_hosts(fleet, start), empty_hosts(fleet, fleet.layout)
        assert survived(fleet, start, before) <= survived(fleet, fleet.layout, after)
        assert survived(fleet, start, ()) <= survived(fleet, fleet.layout, after - before)


@pytest.mark.parametrize("seed", [0])
def test_repair_mends_what_a_few_moves_can_and_breaks_nothing(api, seed):
    missed = []
    for number in range(seed * FLEETS, (seed + 1) * FLEETS):
        fleet = Fleet(api, draw := random.Random(number)).fill()
        for uuid in draw.sample(list(fleet.layout), 2):
            cpus, room = fleet.consumers[uuid].cpus, fleet.free(fleet.layout)
            if places := [at for at, left in room.items() if left >= cpus and at not in fleet.cordoned]:
                fleet.layout[uuid] = draw.choice(places)
                move(api, {"consumer_uuid": uuid}, {fleet.layout[uuid]: {"VCPU": cpus}})
        shrunk = draw.choice(list(fleet.layout.values()))
        fleet.size[shrunk] -= 2
        path = f"/resource_providers/{shrunk}/inventories/VCPU"
        api.call("PUT", path, api.get(path) | {"reserved": 2}, expect=200)

        def is_sound(layout, fleet=fleet):
            return fleet.holds(layout) and fleet.cordoned.isdisjoint(layout.values())

        found, start = plan(api, "rebalance", goal="repair"), dict(fleet.layout)
        for _, batch in itertools.groupby(found["moves"], lambda one: one["batch"]):
            api.call("POST", "/moves", {"moves": list(batch)}, expect=200)
        fleet.layout |= {one["consumer_uuid"]: place_of(one) for one in found["moves"]}
        again = plan(api, "rebalance", goal="repair")
        assert found["at_best"] <= found["after"] == again["before"] <= found["before"]
        assert is_sound(fleet.layout) or found["after"] > 0
        assert is_sound(fleet.layout) or not is_sound(start)
        single = [start | {uuid: at} for uuid in start for at in fleet.size if fleet.may_move(start, uuid, at)]
        missed += [number] if any(map(is_sound, single)) and not is_sound(fleet.layout) else []
    assert len(missed) <= FLEETS / 12, missed


def rolled(api, seed):
    fleet = Fleet(api, draw := random.Random(seed))
    fleet.add_cluster(1, most=2)
    for _ in range(draw.randint(2, 5)):
        fleet.add_consumer()
    found = plan(api, "rolling", max_hosts=2)
    names = [name for wave in found["waves"] for name in wave["host_names"]]
    assert sorted(names) == sorted({host.name for host in fleet.host.values()})
    left = set()
    for wave in found["waves"]:
        closed, down = {at for at, host in fleet.host.items() if host.name in wave["host_names"]}, defaultdict(set)
        for uuid, at in fleet.layout.items():
            if at in closed and (group := fleet.consumers[uuid].group) and (spread := group.spread):
                host, keys = fleet.host[at], spread.get("label")
                down[group.name].add(host.labels["zone"] if keys else host.name)
        assert len(wave["hosts"]) <= 2 and all(len(domains) == 1 for domains in down.values())
        fleet.carry_out(wave, closed)
        left |= {uuid for uuid, at in fleet.layout.items() if at in closed}
    assert left == {one["consumer_uuid"] for one in found["stuck"]}
    assert found["complete"] == (not left)
    return found["complete"]


@pytest.mark.parametrize("seed", [0])
def test_a_roll_empties_each_host_once(api, seed):
    assert sum(rolled(api, seed * FLEETS + number) for number in range(FLEETS)) >= 1


BODIES = [
    {"goal": "defragment", "request": "resources=VCPU:4"},
    {"goal": "defragment", "request": "resources=VCPU:3,PGPU:1,DISK_GB:1"},
    {
        "goal": "defragment",
        "cluster": OWNER
        | {"name": "c", "node_groups": [{"name": "g", "node_count": 2, "request": "resources=VCPU:4"}]},
    },
    {"goal": "consolidate", "survive": None},
    {"goal": "balance", "classes": ["VCPU"], "survive": "rack"},
]


@pytest.mark.parametrize("seed", [0])
@pytest.mark.parametrize("body", BODIES, ids=["cpus", "devices", "cluster", "consolidate", "balance"])
def test_moves_keep_cells_devices_and_pools(api, seed, body):
    for number in range(3 * seed, 3 * seed + 3):
        moves.fill(api, random.Random(number), 6)
        found = plan(api, "rebalance", max_moves=4, **body)
        moves.Fleet(api).replay(api, found)
        assert plan(api, "rebalance", max_moves=0, **body)["before"] == found["after"]
        assert min(found["before"], found["at_best"]) <= found["after"] <= max(found["before"], found["at_best"])


@pytest.mark.parametrize("seed", [0])
def test_a_roll_keeps_cells_devices_and_pools(api, seed):
    moves.fill(api, random.Random(seed), 7)
    for wave in plan(api, "rolling", max_hosts=2)["waves"]:
        moves.Fleet(api).replay(api, wave, wave["hosts"])
