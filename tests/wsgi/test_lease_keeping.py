"""Leases on a real server, by the real clock. No test says how soon, since the machine may be slow."""

import os
import time

import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from tests import faults, harness
from tests.claims import claim
from tests.harness import eventually

_TTL = 2


def has_claims(api):
    """Asks the database, so that the server stays idle."""
    return bool(api.database.read(lambda tx: tx.rows(sa.select(tables.claims.c.consumer_uuid))))


def test_a_lease_outlasts_an_outage_and_then_ends_on_an_idle_server(api, database_url, tmp_path):
    api.database.upkeep = None  # so that this process writes no heartbeat
    api.provider(VCPU=2)
    with harness.running_server(database_url, tmp_path) as server:
        path = f"/claims/{claim(server, ttl=_TTL)['consumer_uuid']}"
    time.sleep(_TTL + 2)
    with harness.running_server(database_url, tmp_path) as server:
        server.call("POST", f"{path}/renew", {"ttl": _TTL}, expect=200)
    with faults.under_gunicorn(database_url, tmp_path) as server:
        eventually(lambda: not has_claims(api))
        assert "they were given more time" in server.log.read_text()


def test_a_write_that_holds_the_database_for_longer_than_the_ttl_ends_no_lease(api):
    """On SQLite a large fleet file holds every lock, as this holds the heartbeat's."""
    api.provider(VCPU=2)
    path = f"/claims/{claim(api, ttl=_TTL)['consumer_uuid']}"

    def long_write(tx):
        locks.lock_name(tx, "heartbeat")
        time.sleep(_TTL + 2)

    api.database.write(long_write)
    api.application.leases.tick()
    api.call("POST", f"{path}/renew", {"ttl": 1}, expect=200)
    eventually(lambda: not has_claims(api))


def test_a_worker_that_was_forked_without_pythons_hooks_ends_leases(api, monkeypatch):
    """This is how uWSGI starts its workers: each has the record of its parent's thread, and no such thread."""
    keeper = api.application.leases
    with monkeypatch.context() as parent:
        parent.setattr(keeper, "_run", lambda _: None)
        keeper.start()
    pid = os.getpid()
    monkeypatch.setattr(os, "getpid", lambda: pid + 1)
    host = api.provider(VCPU=1)
    api.call("POST", "/claims", {"request": "resources=VCPU:1", "ttl": 1}, expect=201)
    eventually(lambda: api.get(f"/resource_providers/{host}/usages")["usages"] == {"VCPU": 0})
