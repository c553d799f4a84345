"""Ways to make leases end without waiting for them."""

import time

from placement.db import tables
from placement.db.core import clock
from placement.db.store import leases as stored
from placement.db.store.consumer_details import ENDED
from placement.services.queue import advancing
from placement.services.scheduling import leases


def run_out(api):
    """Ends every lease, as a heartbeat does, and leaves the claims to be released."""
    leased = tables.claims.update().where(tables.claims.c.expires_at.is_not(None))
    api.database.write(lambda tx: tx.run(leased, expires_at=ENDED, ended_at=int(time.time() * 1000) - 5000))


def release_ended(api):
    while ended := api.database.read(stored.some_ended, 100):
        leases.release_ended(api.database, ended)


class GivenClock:
    """Stands in for the database's clock. No keeper has a thread, so time passes and leases end only when told."""

    def __init__(self, monkeypatch):
        self.now = int(time.time()) * 1000
        monkeypatch.setattr(clock, "now", lambda tx: self.now)
        monkeypatch.setattr(leases.LeaseKeeper, "_run", lambda keeper, stopping: None)
        monkeypatch.setattr(advancing, "_REST", 0)
        monkeypatch.setattr(advancing, "_SECONDS", 60)

    def skip(self, seconds):
        """Time in which no worker runs."""
        self.now += round(1000 * seconds)

    def run(self, seconds, *apis):
        """Time in which these workers are idle."""
        for _ in range(round(2 * seconds)):
            self.skip(0.5)
            for api in apis:
                api.application.leases.tick()
