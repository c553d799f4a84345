"""A fleet in which no two hosts or consumers are alike costs about as much work as a tidy one."""

import contextlib
import random
import sqlite3
from collections import Counter
from unittest import mock

import pytest
import sqlalchemy as sa

from placement.engine.search.host_class import HostClass
from placement.engine.search.search import Search
from placement.engine.state.prefilter import Prefilter
from placement.services import catching_up
from tests import claims, harness
from tests.moves import plan
from tests.work import work_of

pytestmark = pytest.mark.sqlite_suffices

HOSTS = 90
REQUEST = "resources=VCPU:2,MEMORY_MB:1024"
KINDS = {
    "one class each": lambda at: {f"CUSTOM_C{at}": 1},
    "many classes each": lambda at: {f"CUSTOM_C{one}": 5 for one in random.Random(at).sample(range(40), 12)},
    "classes on children": lambda at: {"children": [claims.hosts(f"h{at}d", **{f"CUSTOM_C{at}": 1})]},
    "devices": lambda at: {"children": [claims.hosts(f"h{at}d{n}", **{f"CUSTOM_C{at}": 1}) for n in range(at % 3)]},
    "units": lambda at: {"MEMORY_MB": {"total": 65536, "min_unit": at + 1, "step_size": 2 ** (at % 8)}},
    "traits": lambda at: {"traits": [f"CUSTOM_T{at}"]},
    "aggregates": lambda at: {"labels": {"zone": f"z{at % 3}", "shelf": f"s{at}"}},
}
STATISTICS = [
    ("allocations", "allocations_consumer_id_idx", "33388 3"),
    ("allocations", "allocations_resource_class_id_idx", "33388 643"),
    ("allocations", "allocations_resource_provider_class_used_idx", "33388 28 11 2"),
    ("consumers", "consumers_project_id_uuid_idx", "11280 11280 1"),
    ("consumers", "consumers_project_id_user_id_uuid_idx", "11280 11280 11280 1"),
    ("consumers", "sqlite_autoindex_consumers_1", "11280 1"),
    ("resource_classes", "sqlite_autoindex_resource_classes_1", "1020 1"),
    ("projects", "sqlite_autoindex_projects_1", "1 1"),
]
"""What SQLite's planner knows of 1,000 hosts with 1,000 classes."""


def fill(api, differences=lambda at: {}, amounts=lambda number: (2, 1024), each=1):
    """Makes the hosts, in three zones, with `each` consumers on every one. Returns the hosts' UUIDs."""
    harness.wipe(api.database)
    usual = {"VCPU": 64, "MEMORY_MB": 65536}
    entries = [
        claims.hosts(f"h{at}", **{"labels": {"zone": f"z{at % 3}"}} | usual | differences(at)) for at in range(HOSTS)
    ]
    uuids = claims.fleet(api, *entries)
    roots = [uuids[f"h{at}"] for at in range(HOSTS)]
    bodies = {
        harness.new_uuid(): harness.claim_body({root: dict(zip(usual, amounts(number), strict=True))})
        for number, root in enumerate(roots * each)
    }
    api.call("POST", "/allocations", bodies, expect=204)
    return roots


@contextlib.contextmanager
def made():
    """Counts the searches, host classes and prefilters that are made meanwhile."""
    counts = Counter()

    def counting(kind):
        def init(*arguments, original=kind.__init__, **options):
            counts[kind] += 1
            original(*arguments, **options)

        return mock.patch.object(kind, "__init__", init)

    with counting(Search), counting(HostClass), counting(Prefilter):
        yield counts


def questions(api, roots):
    group = claims.OWNER | claims.part("g", 30, REQUEST, spread={"label": "zone"})
    anywhere = {"drop_traits": api.get("/traits?name=startswith:CUSTOM_")["traits"]}
    return {
        "candidates": lambda: api.get(f"/allocation_candidates?{REQUEST}"),
        "capacity": lambda: api.get(f"/allocation_candidates/capacity?{REQUEST}"),
        "explain": lambda: api.get(f"/allocation_candidates/explain?{REQUEST}&resources1=VCPU:64"),
        "group": lambda: api.call("POST", "/node_groups?dry_run=true", group, expect=200),
        "drain": lambda: plan(api, "drain", hosts=roots[:3], **anywhere),
        "survive": lambda: plan(api, "survive", **anywhere),
        **{one: lambda one=one: claims.preview(api, REQUEST, strategy=one) for one in ("spread", "pack", "fit")},
    }


def counts_of(api, roots):
    found = {}
    for name, ask in questions(api, roots).items():
        with made() as found[name]:
            ask()
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_request_does_not_ask_for_costs_no_search_and_no_prefilter(make_api, kind):
    api = make_api()
    tidy = counts_of(api, fill(api))
    api = make_api()
    unlike = counts_of(api, fill(api, KINDS[kind]))
    structures = 3 if kind == "devices" else 1
    for name, counts in unlike.items():
        assert counts[Prefilter] == tidy[name][Prefilter], name
        # A claim on a host of one provider needs no host class at all.
        assert counts[HostClass] <= structures * max(1, tidy[name][HostClass]), name
    assert unlike["candidates"][HostClass]


@pytest.mark.parametrize("strategy", ["spread", "pack", "fit"])
def test_a_claim_does_no_more_work_among_many_classes(make_api, strategy):
    def calls(differences):
        api, amounts = make_api(), iter(range(1, 99))
        fill(api, differences)
        claims.claim(api, REQUEST)
        return work_of(lambda: claims.preview(api, f"resources=VCPU:{next(amounts)}", strategy=strategy))["calls"]

    assert calls(KINDS["one class each"]) < 1.2 * calls(lambda at: {"CUSTOM_C0": 1})


@pytest.mark.skipif(bool(harness.ADMIN_URL), reason="it counts the steps of SQLite's virtual machine")
def test_sums_of_usage_do_not_read_the_allocations_once_for_each_class(make_api, database_url):
    counts = Counter()

    def count_steps(connection, _):
        connection.set_progress_handler(lambda: counts.update(["steps"]), 1000)

    def steps(differences):
        fill(make_api(), differences, each=10)
        with contextlib.closing(sqlite3.connect(sa.make_url(database_url).database)) as connection:
            connection.executescript("ANALYZE; DELETE FROM sqlite_stat1")
            connection.executemany("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", STATISTICS)
            connection.commit()
            api = make_api()
            counts.clear()
            catching_up.catch_up(api.database)
            assert api.get("/usages?project_id=project")["usages"]["INSTANCE"]["VCPU"] == 20 * HOSTS
            connection.execute("DROP TABLE sqlite_stat1")
        return counts["steps"]

    sa.event.listen(sa.Pool, "connect", count_steps)
    try:
        assert 0 < steps(KINDS["one class each"]) < 1.5 * steps(lambda at: {"CUSTOM_C0": 1})
    finally:
        sa.event.remove(sa.Pool, "connect", count_steps)


def test_the_loss_of_each_zone_is_decided_for_about_the_work_of_each_host(make_api):
    api = make_api(placement={"search_budget": 1})
    fill(api, amounts=lambda number: (1 + number % 7, 256 + number), each=8)
    assert [one["survives"] for one in plan(api, "survive", label="zone")["domains"]] == [True] * 3
    by_zone, by_host = (work_of(lambda body=body: plan(api, "survive", **body)) for body in ({"label": "zone"}, {}))
    assert by_zone["calls"] < 1.5 * by_host["calls"]


@pytest.mark.parametrize("label", [{}, {"label": "zone"}], ids=["host", "zone"])
def test_unlike_consumers_on_unlike_hosts_cost_survival_about_as_much_as_alike_ones(make_api, label):
    def work(**fleet):
        api = make_api()
        fill(api, each=6, **fleet)
        with made() as counts:
            assert all(one["survives"] for one in plan(api, "survive", **label)["domains"])
        return counts, work_of(lambda: plan(api, "survive", **label))["calls"]

    _, alike = work()
    counts, unlike = work(
        differences=lambda at: {"VCPU": 64 + at, f"CUSTOM_C{at}": 1}, amounts=lambda at: (1 + at % 7, 512 + at)
    )
    assert counts[Search] < 20 and counts[Prefilter] < 20
    assert unlike < 2 * alike


def test_consumers_that_no_other_host_would_take_cost_no_search_each(api):
    fill(api, KINDS["traits"], lambda at: (2, 512 + at), each=6)
    with made() as counts:
        domains = plan(api, "survive")["domains"]
    assert [(one["survives"], len(one["stuck"])) for one in domains] == [(False, 6)] * HOSTS
    assert all(f"the trait CUSTOM_T{one['name'][1:]} " in stuck["reason"] for one in domains for stuck in one["stuck"])
    assert counts[Search] < 10 and counts[Prefilter] < HOSTS + 10
