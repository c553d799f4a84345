"""Leases. They are long, and are made to renew often, so that a slow machine cannot lose them."""

import contextlib
import time
from types import SimpleNamespace

import pytest

from placement.client import Client, Invalid, LeaseLost, NoRoom
from placement.client import lease as leasing
from tests.groups import SMALL, used
from tests.harness import eventually
from tests.leases import run_out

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
    assert used(api) == {"VCPU": 2} and "DELETE" not in [one.method for one in wire.requests]


@pytest.mark.parametrize("is_asked_meanwhile", [False, True])
def test_it_is_kept_through_an_outage_longer_than_its_ttl(api, client, wire, eager, monkeypatch, is_asked_meanwhile):
    outcome = pytest.raises(LeaseLost) if is_asked_meanwhile else contextlib.nullcontext()
    with outcome, client.lease(SMALL, ttl=LONG, project_id="p") as lease:
        wire.lasting_fault = (503, {})
        eventually(lambda: "503" in lease._last_failure)
        monkeypatch.setattr(leasing, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 2 * LONG))
        assert not is_asked_meanwhile or lease.lost
        asked, before = len(wire.requests), lease.claim["expires_at"]
        eventually(lambda: len(wire.requests) > asked + 1)
        wire.lasting_fault = None
        eventually(lambda: lease.claim["expires_at"] > before)
        assert lease.lost == is_asked_meanwhile
    assert used(api) == {}


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_holder_that_stalled_does_not_release_its_successors_claim(api, client, has_ended):
    stalled = client.lease(SMALL, ttl=LONG, project_id="p")
    consumer = stalled.__enter__().claim["consumer_uuid"]
    if has_ended:
        run_out(api)
    with client.lease(SMALL, ttl=LONG, project_id="p", consumer_uuid=consumer):
        with pytest.raises(LeaseLost):
            stalled.__exit__(None, None, None)
        assert used(api) == {"VCPU": 2}
    assert used(api) == {}


def test_a_release_that_fails_is_left_to_expire(wire, caplog):
    with Client(wire.url, retries=0).lease(SMALL, ttl=LONG) as lease:
        wire.lasting_fault = (503, {})
    assert not lease.lost and "when its lease expires" in caplog.text


def test_a_claim_that_exists_is_taken_over_with_a_new_expiry(client):
    claim = client.create_claim(SMALL, ttl=600)
    with client.lease(SMALL, ttl=LONG, consumer_uuid=claim["consumer_uuid"]) as lease:
        assert lease.claim["expires_at"] > claim["expires_at"]


@pytest.mark.parametrize(("amount", "ttl", "kind"), [(3, 60, NoRoom), (1, 0, Invalid), (1, None, Invalid)])
def test_a_refusal_skips_the_block(client, amount, ttl, kind):
    with pytest.raises(kind), client.lease(f"resources=VCPU:{amount}", ttl=ttl):
        pytest.fail("The block ran.")
