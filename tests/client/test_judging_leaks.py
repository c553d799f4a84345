"""The judging of consumers, without a server."""

import random
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from placement.client.leaks import Evidence, compare

NOW = datetime(2026, 5, 1, tzinfo=UTC)


def consumer(number, hosts=("h",), kind="INSTANCE"):
    """A higher number is older."""
    return {
        "uuid": str(UUID(int=number)),
        "project_id": "p",
        "consumer_type": kind,
        "created_at": (NOW - timedelta(hours=2 + number)).isoformat(),
        "hosts": list(hosts),
        "allocations": dict.fromkeys(hosts),
        "provider_names": {host: host for host in hosts},
    }


def uuids(consumers):
    return {one["uuid"] for one in consumers}


def judge(everyone, live, **lists):
    evidence = Evidence.from_lists(uuids(live), listed_at=NOW, **lists)
    return compare(everyone, everyone, evidence, old=uuids(everyone), ours=set())


@pytest.mark.parametrize(
    ("count", "listed", "cause"),
    [
        (1001, slice(1000), "exactly 1,000"),
        (2001, slice(2000), "exactly 2,000"),
        (506, slice(500), "the 6 oldest"),
        (30, slice(6, None), "lacks 6 of 30"),
    ],
)
def test_a_list_that_was_cut_or_filtered_is_doubted(count, listed, cause):
    everyone = [consumer(number) for number in range(count)]
    assert cause in judge(everyone, everyone[listed])["doubt"]
    deleted = dict.fromkeys(uuids(everyone) - uuids(everyone[listed]), "DELETED")
    proven = judge(everyone, everyone[listed], deleted=deleted)
    assert proven["doubt"] is None and uuids(proven["leaked"]) == set(deleted)


def test_a_few_leaks_raise_no_doubt():
    everyone = [consumer(number) for number in range(30)]
    found = judge(everyone, everyone[:25])
    assert found["doubt"] is None and found["leaked"] == everyone[25:]


def test_an_evacuated_server_does_not_vouch_for_its_old_host():
    live = [consumer(1), consumer(2, hosts=("h", "dead"))]
    assert "no server of dead" in judge([*live, consumer(3, hosts=("dead",))], live)["doubt"]


def test_a_typed_migration_that_is_over_is_doubtful():
    live, migration = consumer(1), consumer(2, kind="MIGRATION")
    assert judge([live, migration], [live])["doubtful"] == []
    found = judge([live, migration], [live], migrations=[])
    assert [one["consumer"] for one in found["doubtful"]] == [migration] and found["leaked"] == []


def test_no_part_of_novas_lists_makes_a_leak_of_what_is_in_use():
    rng = random.Random(1)
    everyone = [consumer(number, hosts=(f"h{number % 4}",), kind=None) for number in range(40)]
    for _ in range(100):
        states = {one["uuid"]: rng.choice(["ACTIVE", "SOFT_DELETED", "DELETED", "container"]) for one in everyone}
        shown = [one for one in everyone if rng.random() < 0.8]
        live = [one for one in shown if states[one["uuid"]] == "ACTIVE"] or [consumer(99)]
        deleted = {uuid: states[uuid] for uuid in uuids(shown) if "DELETED" in states[uuid]}
        found = judge(everyone, live, deleted=deleted)
        assert uuids(found["leaked"]) == {uuid for uuid, status in deleted.items() if status == "DELETED"}
        assert uuids(one["consumer"] for one in found["doubtful"]) >= uuids(everyone) - uuids(shown)
