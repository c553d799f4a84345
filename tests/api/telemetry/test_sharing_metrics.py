"""What a scrape says of quotas, the line and preemption."""

from placement.db.index import snapshots
from placement.services.context import Context
from placement.services.monitoring import sharing
from tests import jobs
from tests.claims import claim
from tests.leases import GivenClock
from tests.scraping import growth, named, scrape


def test_the_line_and_the_quotas(make_api, monkeypatch):
    clock, api = GivenClock(monkeypatch), make_api()
    monkeypatch.setattr(sharing, "MAX_PROJECTS", 1)
    api.provider(PGPU=4)
    before = scrape(api)
    jobs.quota(api, limit={"PGPU": 4}, guaranteed={"PGPU": 1})
    claim(api, jobs.gpus(3), project_id="p", preemptible=True)
    jobs.wait(api, jobs.gpus(4), project_id='z"\n', priority=1)
    clock.skip(5)
    jobs.wait(api, jobs.gpus(4), project_id="a")
    found = scrape(api)
    assert [found[f"quota_{name}", "p", "PGPU"] for name in ("limit", "guaranteed", "used")] == [4, 1, 3]
    assert named(found, "waiting_jobs") == {('z"\n',): 1} and found["oldest_waiting_seconds", 'z"\n'] == 5
    assert (found["line_jobs",], found["omitted_projects", "line"], found["held_room", "PGPU"]) == (2, 1, 1)
    assert growth(before, found)["preemptions_total",] == 1


def test_a_fleet_that_is_not_shared_pays_no_statement(api, monkeypatch):
    def read(tx):
        snapshots.whole_fleet(tx)
        with monkeypatch.context() as patched:
            patched.setattr(type(tx), "rows", None)
            return sharing.read(tx, Context(1, 1))

    api.provider(PGPU=4)
    assert api.database.read(read).waiting == 0
