"""Each race takes a list of servers on one database, so that a cluster's tests can run it too."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import Transaction
from tests.groups import POOL, create, move, release, scale, show, tally, used, zones
from tests.harness import new_uuid

ZONE = {"label": "zone"}


def at_once(servers, count, act):
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return act(servers[number % len(servers)], number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def codes(outcomes):
    return Counter(outcome.get("code", "done") for outcome in outcomes)


def groups_that_just_fit_are_all_placed(servers):
    zones(servers[0], a=[4] * 6, b=[4] * 6, c=[4] * 6)
    outcomes = at_once(servers, 12, lambda api, _: create(api, 3, expect=None, spread=ZONE, strategy="pack"))
    assert codes(outcomes) == {"done": 12}
    assert set(sum((tally(group, "root_provider_uuid") for group in outcomes), Counter()).values()) == {2}
    assert used(servers[-1]) == {"VCPU": 72}


def a_pool_is_given_out_exactly(servers):
    shared = new_uuid()
    for _ in range(8):
        servers[0].provider(aggregates=[shared], VCPU=64)
    servers[0].provider(traits=POOL, aggregates=[shared], IPV4_ADDRESS=16)
    outcomes = at_once(
        servers, 10, lambda api, _: create(api, 3, expect=None, request="resources=VCPU:1,IPV4_ADDRESS:1")
    )
    assert codes(outcomes) == {"done": 5, "placement.node_group.no_room": 5}
    assert used(servers[-1]) == {"VCPU": 15, "IPV4_ADDRESS": 15}


def groups_and_single_claims_share_the_room(servers):
    fleet = zones(servers[0], a=[4] * 8)

    def act(api, number):
        if number < 8:
            return api.claim({fleet[f"a{number}"]: {"VCPU": 2}}, expect=None, project_id="p").status == 204
        return len(create(api, 2, strategy="pack")["members"])

    placed = sum(at_once(servers, 12, act))
    usages = [servers[-1].get(f"/resource_providers/{fleet[f'a{n}']}/usages")["usages"]["VCPU"] for n in range(8)]
    assert max(usages) <= 4
    assert sum(usages) == 2 * placed


def one_name_goes_to_one_group(servers):
    zones(servers[0], a=[64] * 4)
    outcomes = at_once(servers, 8, lambda api, _: create(api, 2, expect=None, name="data"))
    assert codes(outcomes) == {"done": 1, "placement.duplicate_name": 7}
    assert used(servers[-1]) == {"VCPU": 4}


def one_generation_admits_one_scale(servers):
    zones(servers[0], a=[64], b=[64])
    group = create(servers[0], 4, spread=ZONE)
    outcomes = at_once(servers, 8, lambda api, number: scale(api, group, number + 1, expect=None))
    assert codes(outcomes) == {"done": 1, "placement.concurrent_update": 7}
    now = show(servers[-1], group)
    assert now in outcomes
    assert used(servers[-1]) == {"VCPU": 2 * now["node_count"]}


def deleting_while_scaling_leaves_nothing(servers):
    zones(servers[0], a=[64], b=[64])
    groups = [create(servers[0], 2, spread=ZONE) for _ in range(5)]

    def act(api, number):
        group = groups[number // 2]
        if number % 2:
            assert scale(api, group, 6, expect=None).get("status") in (None, 404)
        else:
            api.call("DELETE", f"/node_groups/{group['uuid']}", expect=204)

    at_once(servers, 10, act)
    assert used(servers[-1]) == {}


RACES = [
    groups_that_just_fit_are_all_placed,
    a_pool_is_given_out_exactly,
    groups_and_single_claims_share_the_room,
    one_name_goes_to_one_group,
    one_generation_admits_one_scale,
    deleting_while_scaling_leaves_nothing,
]


@pytest.mark.parametrize("race", RACES)
def test_race(server, race):
    race([server])


@pytest.fixture
def before_writes(api, make_api, monkeypatch):
    """Lets a second application act just before each of the next writes of `api`, which is after its plan."""
    other, write, acts = make_api(), api.database.write, []

    def interleaved(*arguments):
        if acts:
            acts.pop(0)(other)
        return write(*arguments)

    monkeypatch.setattr(api.database, "write", interleaved)
    return acts


def test_a_member_moved_after_the_plan_is_counted_where_it_went(api, before_writes):
    fleet = zones(api, a=[8, 8])
    group = create(api, 1, spread={"max_per_host": 1})
    assert tally(group, "root_provider_name") == {"a0": 1}
    before_writes.append(lambda other: move(other, group["members"][0], {fleet["a1"]: {"VCPU": 2}}))
    scale(api, group, 2)
    assert tally(show(api, group), "root_provider_name") == {"a0": 1, "a1": 1}


def test_a_member_released_after_the_plan_is_replaced(api, before_writes):
    zones(api, a=[8], b=[8])
    group = create(api, 4, spread=ZONE)
    before_writes.append(lambda other: release(other, group["members"][0]))
    scale(api, group, 4)
    assert tally(show(api, group), "domain") == {"a": 2, "b": 2}


def test_a_host_disabled_or_deleted_after_the_plan_is_passed_over(api, before_writes):
    fleet = zones(api, a=[8, 8, 8])
    traits = {"traits": ["COMPUTE_STATUS_DISABLED"], "resource_provider_generation": 2}
    before_writes += [
        lambda other: other.call("PUT", f"/resource_providers/{fleet['a0']}/traits", traits, expect=200),
        lambda other: other.call("DELETE", f"/resource_providers/{fleet['a1']}", expect=204),
    ]
    group = create(api, 1, request="resources=VCPU:1&root_required=!COMPUTE_STATUS_DISABLED")
    assert tally(group, "root_provider_name") == {"a2": 1}


def test_a_planner_that_is_always_overtaken_still_gets_through(api, before_writes):
    zones(api, a=[2] * 20)
    before_writes += [lambda other: create(other, 1)] * 19
    assert len(create(api, 1)["members"]) == 1
    assert used(api) == {"VCPU": 6}


def test_a_planner_that_loses_outdates_no_tree_that_it_does_not_take(api, before_writes):
    api.call("POST", "/fleet", {"providers": [{"name": "h[1:200]", "inventories": {"VCPU": 2}}]}, expect=200)
    before_writes += [lambda other: create(other, 1)] * 3
    tokens, cache = sa.select(tables.trees.c.root_id, tables.trees.c.lock_token), api.database.memory.trees
    api.get("/allocation_candidates/capacity?resources=VCPU:2")
    before, misses = set(api.database.read(Transaction.rows, tokens)), cache.misses
    create(api, 1)
    assert api.get("/allocation_candidates/capacity?resources=VCPU:2")["fits"] == 197
    assert len(set(api.database.read(Transaction.rows, tokens)) - before) < 10
    assert cache.misses - misses == 3


def test_room_that_only_the_derived_table_has_is_never_claimed(api):
    api.claim({api.provider(VCPU=2): {"VCPU": 2}})
    api.database.write(lambda tx: tx.run(tables.stocks.update(), used=0, room=2))
    assert "db sync" in create(api, 1, expect=503)["detail"]
    assert used(api) == {}
