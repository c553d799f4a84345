"""Plans on random fleets, replayed through the ordinary API and held to exhaustive search."""

import random

import pytest

from placement.engine.planners import neighbourhoods
from tests import harness
from tests.moves import Fleet, fill, plan


def left_on(fleet, closed):
    return lambda state: [uuid for uuid, takes in state.items() if fleet.host(takes) in closed]


@pytest.fixture(params=["whole", "near"])
def is_exact(request, monkeypatch):
    """Either way that the solver is used."""
    if request.param == "near":
        monkeypatch.setattr(neighbourhoods, "WHOLE_FLEET", 0)
    return request.param == "whole"


@pytest.mark.parametrize("seed", range(8))
def test_a_drain_works_as_written_and_is_shortest(api, seed, is_exact):
    draw = random.Random(seed)
    uuids = fill(api, draw, 4)
    fleet, closed, before = Fleet(api), {uuids[f"h{draw.randrange(4)}"]}, harness.stored_rows(api.database)
    found, left = plan(api, "drain", hosts=list(closed)), left_on(fleet, closed)
    assert harness.stored_rows(api.database) == before
    assert sorted(left(fleet.replay(api, found, closed))) == sorted(one["consumer_uuid"] for one in found["stuck"])
    assert found["complete"] == (not found["stuck"]) and all(one["reason"] for one in found["stuck"])
    fewest = fleet.fewest_moves(lambda state: not left(state), closed, most=min(4, len(left(fleet.start)) + 1))
    if fewest is not None:
        assert found["verdict"] != "impossible" and found["at_least"] <= fewest
        assert not is_exact or (found["complete"] and len(found["moves"]) == fewest)


@pytest.mark.parametrize("seed", range(8))
def test_room_is_made_with_fewest_moves_and_evictions_come_last(api, seed, is_exact):
    draw = random.Random(seed)
    fill(api, draw, 3)
    fleet = Fleet(api)
    cpus = next(amount for amount in range(1, 99) if not fleet.has_room(fleet.start, amount)) + draw.randint(0, 2)
    found = plan(api, "make_room", request=f"resources=VCPU:{cpus}", evictable={"consumer_types": ["SPOT"]})
    assert all(fleet.consumers[one["consumer_uuid"]].type == "SPOT" for one in found["evictions"])
    assert fleet.has_room(fleet.replay(api, found), cpus) == found["complete"] == bool(found["candidate"])
    if found["candidate"]:
        api.claim({uuid: one["resources"] for uuid, one in found["candidate"]["allocations"].items()})
    if (fewest := fleet.fewest_moves(lambda state: fleet.has_room(state, cpus), (), most=2)) is not None:
        assert found["verdict"] != "impossible" and found["at_least"] <= fewest
        assert not is_exact or (len(found["moves"]), found["evictions"]) == (fewest, [])
    spared = ({**fleet.start, uuid: frozenset()} for uuid, one in fleet.consumers.items() if one.type == "SPOT")
    if any(fleet.has_room(state, cpus) for state in spared):
        assert found["complete"] and len(found["evictions"]) <= 1


@pytest.mark.parametrize("seed", range(6))
def test_survival_is_never_misjudged(api, seed, is_exact):
    uuids = fill(api, random.Random(seed), 4)
    fleet = Fleet(api)
    for domain in plan(api, "survive")["domains"] + plan(api, "survive", label="rack")["domains"]:
        closed = {
            host for host in fleet.reach if host == uuids.get(domain["name"]) or fleet.rack(host) == domain["name"]
        }
        left = left_on(fleet, closed)
        movers = left(fleet.start)
        assert domain["consumers"] == len(movers) and bool(domain["stuck"]) == (domain["survives"] is not True)
        if len(movers) <= 5 and domain["survives"] is not None:
            fewest = fleet.fewest_moves(lambda state, left=left: not left(state), closed, len(movers), movers)
            assert domain["survives"] == (fewest is not None), domain
