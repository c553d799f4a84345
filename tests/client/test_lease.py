"""Leases. They are long, and are made to renew often, so that a slow machine cannot lose them."""

import time
from types import SimpleNamespace

import pytest

from placement.client import Client, Invalid, LeaseLost, NoRoom
from placement.client import lease as leasing
from tests.groups import SMALL, used
from tests.harness import eventually

LONG = 3600


@pytest.fixture(autouse=True)
def host(api):
    api.provider(VCPU=2)


@pytest.fixture
def eager(monkeypatch):
    for name in "_RENEW_AFTER", "_RETRY_AFTER":
        monkeypatch.setattr(leasing, name, 0.02 / LONG)


def test_it_is_renewed_through_failures_and_released(api, client, wire, eager):
    with client.lease(SMALL, ttl=LONG, project_id="p") as lease:
        wire.faults += [(503, {}), "lose the answer", (500, {}), (403, {})]
        eventually(lambda: not wire.faults)
        before = lease.claim["expires_at"]
        eventually(lambda: lease.claim["expires_at"] > before)
        assert (lease.wait(0), used(api)) == (False, {"VCPU": 2})
    assert (lease.wait(), used(api)) == (False, {})


def test_an_error_of_the_block_releases_and_goes_on(api, client):
    with pytest.raises(KeyboardInterrupt), client.lease(SMALL, ttl=LONG, project_id="p"):
        raise KeyboardInterrupt
    assert used(api) == {}


def test_the_holder_learns_that_it_is_gone_and_leaves_its_uuid_alone(api, client, eager):
    with pytest.raises(LeaseLost, match="expired or was released"), client.lease(SMALL, ttl=LONG) as lease:
        client.release_claim(lease.claim["consumer_uuid"])
        assert lease.wait(120)
        client.create_claim(SMALL, consumer_uuid=lease.claim["consumer_uuid"], project_id="p")
    assert used(api) == {"VCPU": 2}


def test_a_loss_that_only_the_release_finds(client):
    with pytest.raises(LeaseLost), client.lease(SMALL, ttl=LONG) as lease:
        client.release_claim(lease.claim["consumer_uuid"])
    assert lease.lost


def test_it_is_lost_when_renewals_hang(api, client, wire, eager, monkeypatch):
    with pytest.raises(LeaseLost, match="not renewed in time"), client.lease(SMALL, ttl=LONG, project_id="p") as lease:
        wire.faults.append("hang")
        eventually(lambda: not wire.faults)
        assert not lease.lost
        monkeypatch.setattr(leasing, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + LONG))
        assert lease.wait()
    assert used(api) == {}


def test_a_release_that_fails_is_left_to_expire(wire, caplog):
    with Client(wire.url, retries=0).lease(SMALL, ttl=LONG) as lease:
        wire.lasting_fault = (503, {})
    assert not lease.lost and "left to expire" in caplog.text


def test_a_claim_that_exists_is_taken_over_with_a_new_expiry(client):
    claim = client.create_claim(SMALL, ttl=600)
    with client.lease(SMALL, ttl=LONG, consumer_uuid=claim["consumer_uuid"]) as lease:
        assert lease.claim["expires_at"] > claim["expires_at"]


@pytest.mark.parametrize(("amount", "ttl", "kind"), [(3, 60, NoRoom), (1, 0, Invalid), (1, None, Invalid)])
def test_a_refusal_skips_the_block(client, amount, ttl, kind):
    with pytest.raises(kind), client.lease(f"resources=VCPU:{amount}", ttl=ttl):
        pytest.fail("The block ran.")
