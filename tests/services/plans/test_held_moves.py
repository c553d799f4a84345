"""Moves that hold both rooms until they are confirmed or reverted."""

import pytest

from tests.harness import new_uuid


def holdings(api, consumer):
    return {uuid: one["resources"] for uuid, one in api.get(f"/allocations/{consumer}")["allocations"].items()}


def drain(api, provider):
    return api.call("POST", "/plans/drain", {"hosts": [provider]}, expect=200).json


def hold(api, moves, expect=200):
    return api.call("POST", "/moves", {"moves": moves, "hold": True}, expect=expect)


@pytest.mark.parametrize("verdict", ["confirm", "revert"])
def test_both_rooms_are_held_and_a_full_pool_once(api, verdict):
    shared, consumer = [new_uuid()], new_uuid()
    pool = api.provider(traits=["MISC_SHARES_VIA_AGGREGATE"], aggregates=shared, DISK_GB=5)
    old, new = (api.provider(aggregates=shared, VCPU=4) for _ in range(2))
    api.claim({old: {"VCPU": 4}, pool: {"DISK_GB": 5}}, consumer)
    overfull = {"edits": [{"uuid": old, "inventories": {"VCPU": {"reserved": 2}}}]}
    api.call("POST", "/fleet", overfull, expect=200)
    [move] = drain(api, old)["moves"]
    hold(api, [move])
    assert holdings(api, consumer) == {old: {"VCPU": 4}, new: {"VCPU": 4}, pool: {"DISK_GB": 5}}
    api.call("PUT", f"/consumers/{consumer}/constraints", {"apart": {"key": "web"}}, expect=200)
    [listed] = api.get("/moves")["moves"]
    assert (listed["from"], listed["to"], listed["allocations"]) == (old, new, move["allocations"])
    api.call("POST", f"/moves/{consumer}/{verdict}", expect=204)
    assert holdings(api, consumer) == {new if verdict == "confirm" else old: {"VCPU": 4}, pool: {"DISK_GB": 5}}
    assert api.get(f"/consumers/{consumer}/constraints")["apart"]["key"] == "web" and not api.get("/moves")["moves"]
    api.call("POST", f"/moves/{consumer}/{verdict}", expect=404)


def test_a_claim_that_moves_inside_its_host_waits_and_stays_a_claim(api):
    host = api.provider()
    cards = {api.provider(parent=host, PGPU=1) for _ in range(2)}
    claim = api.call("POST", "/claims", {"request": "resources=PGPU:1", "ttl": 600}, expect=201).json
    consumer, [card] = claim["consumer_uuid"], claim["allocations"]
    [move] = drain(api, card)["moves"]
    hold(api, [move])
    assert [one["waiting"] for one in drain(api, card)["stuck"]] == [True]
    again = move | {"consumer_generation": move["consumer_generation"] + 1}
    assert "already has a held move" in hold(api, [again], expect=409).error["detail"]
    api.call("POST", f"/moves/{consumer}/confirm", expect=204)
    after = api.get(f"/claims/{consumer}")
    assert (set(after["allocations"]), after["lease_id"]) == (cards - {card}, claim["lease_id"])


def test_moves_that_need_each_others_room_cannot_be_held_together(api):
    old, middle, spare = (api.provider(VCPU=size) for size in (4, 4, 2))
    for host, size in (old, 4), (middle, 2):
        api.claim({host: {"VCPU": size}})
    assert hold(api, drain(api, old)["moves"], expect=409).error["code"] == "placement.no_room"
    assert not api.get(f"/resource_providers/{spare}/allocations")["allocations"]


def test_later_writes_win_over_a_held_move(api):
    old, _, changed, ended = api.provider(VCPU=4), api.provider(VCPU=4), new_uuid(), new_uuid()
    for consumer in changed, ended:
        api.claim({old: {"VCPU": 2}}, consumer)
    hold(api, drain(api, old)["moves"])
    api.claim({old: {"VCPU": 1}}, changed, consumer_generation=2)
    api.call("DELETE", f"/allocations/{ended}", expect=204)
    api.call("POST", f"/moves/{changed}/confirm", expect=204)
    assert (holdings(api, changed), api.get("/moves")["moves"]) == ({old: {"VCPU": 1}}, [])
