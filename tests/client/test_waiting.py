"""Quotas, the line, and leases that wait, hold a cluster, or are preempted."""

import pytest

from placement.client import LeaseLost, NoRoom, NotFound, OverQuota, Preempted, tenure
from placement.client import lease as leasing
from tests.groups import SMALL, used

pytestmark = pytest.mark.sqlite_suffices
LONG = 3600
CLUSTER = {"name": "a b", "node_groups": [{"name": "g", "node_count": 1, "request": SMALL}]}
either = pytest.mark.parametrize("asked", [SMALL, CLUSTER], ids=["claim", "cluster"])


@pytest.fixture(autouse=True)
def host(api, monkeypatch):
    api.provider(VCPU=2)
    monkeypatch.setattr(tenure, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(leasing, "_WATCH_SECONDS", 0.02)


def test_quotas(client):
    made = client.set_quota("p", {"VCPU": 2}, guaranteed={"VCPU": 1}, max_priority=3)
    assert [made] == [client.get_quota("p")] == client.list_quotas() and made["guaranteed"] == {"VCPU": 1}
    with pytest.raises(OverQuota) as refused:
        client.create_claim(SMALL, project_id="p")
    assert refused.value.verdict == "impossible"
    client.delete_quota("p")
    with pytest.raises(NotFound):
        client.get_quota("p")


@either
def test_a_lease_waits_its_turn_through_an_outage(api, client, wire, asked):
    first, told = client.create_claim(SMALL), []

    def make_room(work):
        told.append((work["position"], client.list_queue()["total"]))
        client.release_claim(first["consumer_uuid"])
        wire.faults += [(503, {}), (500, {})]

    with client.lease(asked, ttl=LONG, wait=True, on_wait=make_room, project_id="p") as lease:
        work = lease.claim if asked == SMALL else lease.cluster
        assert (work["state"], told, used(api), lease.lost) == ("running", [(1, 1)], {"VCPU": 2}, False)
    assert used(api) == {}


@either
def test_a_time_out_or_an_interruption_withdraws_it(client, asked):
    def interrupt(_):
        raise KeyboardInterrupt

    client.create_claim(SMALL)
    with pytest.raises(NoRoom, match="The job is first"), client.lease(asked, ttl=LONG, wait_timeout=0.1):
        pytest.fail("There is no room.")
    with pytest.raises(KeyboardInterrupt), client.lease(asked, ttl=LONG, wait=True, on_wait=interrupt):
        pytest.fail("There is no room.")
    assert client.list_queue()["total"] == 0


def test_a_holder_learns_that_another_withdrew_it(client):
    client.create_claim(SMALL)
    lease = client.lease(SMALL, ttl=LONG, wait=True, on_wait=lambda work: client.release_claim(work["consumer_uuid"]))
    with pytest.raises(LeaseLost, match="in the line is lost"), lease:
        pytest.fail("There is no room.")


@either
def test_a_holder_learns_of_a_preemption_long_before_its_next_renewal(api, client, asked):
    with pytest.raises(Preempted), client.lease(asked, ttl=LONG, preemptible=True, project_id="p") as lease:
        assert not lease.preempted and lease.seconds_left > 60
        client.create_claim(SMALL, wait=True, priority=1)
        assert lease.wait(50) and lease.preempted and 0 < lease.seconds_left < 61
    assert used(api) == {}


def test_a_lease_ends_with_its_duration(client):
    with pytest.raises(LeaseLost, match="duration is over"), client.lease(SMALL, ttl=LONG, duration=1) as lease:
        assert lease.seconds_left <= 1 and lease.wait(100)
