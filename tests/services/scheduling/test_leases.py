import time
from datetime import UTC, datetime

import pytest

from placement.db import tables
from placement.services.scheduling import leases
from tests import races
from tests.claims import claim, fleet, hosts
from tests.groups import used
from tests.harness import new_uuid


@pytest.fixture
def host(api):
    return fleet(api, hosts("host", VCPU=2))["host"]


def run_out(api):
    """As if every lease had ended a moment ago, unnoticed."""
    leased = tables.claims.update().where(tables.claims.c.expires_at.is_not(None))
    api.database.write(lambda tx: tx.run(leased, expires_at=int(time.time() * 1000) - 5000))


def seconds_left(made):
    return (datetime.fromisoformat(made["expires_at"]) - datetime.now(UTC)).total_seconds()


def test_two_seconds_after_its_end_a_lease_is_gone_for_every_worker(api, make_api, host):
    other = make_api()
    made = claim(api, ttl=1)
    assert seconds_left(made) <= 1
    used(other)
    time.sleep(max(0, seconds_left(made) + 2))
    assert used(other) == {} and len(api.candidates("resources=VCPU:2")) == 1
    races.assert_sound(api.database)


def test_a_lease_ends_although_the_server_was_restarted(api, make_api, host):
    consumer = claim(api, ttl=600)["consumer_uuid"]
    run_out(api)
    assert make_api().get(f"/allocations/{consumer}")["allocations"] == {}


def test_renewing_counts_from_now_and_fails_once_it_has_run_out(api, host):
    path = f"/claims/{claim(api)['consumer_uuid']}"
    assert 3000 < seconds_left(api.call("POST", f"{path}/renew", {"ttl": 3600}, expect=200).json) <= 3600
    renewed = api.call("POST", f"{path}/renew", {"ttl": 600}, expect=200).json
    assert api.get(path) == renewed and seconds_left(renewed) <= 600
    run_out(api)
    api.call("POST", f"{path}/renew", {"ttl": 600}, expect=404)
    api.call("GET", path, expect=404)


def test_the_consumer_of_a_lease_that_has_just_run_out_can_be_claimed_again(api, host):
    consumer = new_uuid()
    claim(api, consumer_uuid=consumer, ttl=600)
    run_out(api)
    assert claim(api, "resources=VCPU:1", consumer_uuid=consumer)["expires_at"] is None
    assert used(api) == {"VCPU": 1}


@pytest.mark.parametrize("emptied", [False, True])
def test_a_consumer_that_was_released_and_made_again_has_no_lease(api, host, emptied):
    consumer = claim(api, ttl=600)["consumer_uuid"]
    if emptied:
        api.claim({}, consumer, consumer_generation=1)
    else:
        api.call("DELETE", f"/allocations/{consumer}", expect=204)
    api.claim({host: {"VCPU": 1}}, consumer, project_id="p")
    run_out(api)
    leases.end_all_due(api.database)
    assert used(api) == {"VCPU": 1} and api.call("GET", f"/claims/{consumer}").status == 404


def test_a_consumer_that_was_only_changed_keeps_its_lease(api, host):
    api.claim({host: {"VCPU": 1}}, claim(api, ttl=600)["consumer_uuid"], consumer_generation=1, project_id="p")
    run_out(api)
    leases.end_all_due(api.database)
    assert used(api) == {}
