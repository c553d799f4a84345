"""What a claim costs, in round trips and in hosts that are scored."""

import random

import pytest

from placement.db.core import transaction
from placement.engine.scheduler.ranking import Ranking
from tests import harness
from tests.claims import claim, fleet, host_of, hosts, preview
from tests.groups import POOL
from tests.harness import new_uuid

_ASK = {"request": "resources=VCPU:2"}


@pytest.fixture
def trips(api, monkeypatch):
    """Lists the first word of each statement of each round trip of the writes."""
    if api.database.writer.name == "sqlite":
        pytest.skip("SQLite has no round trips.")
    seen, run = [], transaction.run_on_driver

    def noted(connection, statements):
        if connection.engine is api.database.writer:
            seen.append([one.sql.split()[0] for one in statements])
        return run(connection, statements)

    monkeypatch.setattr(transaction, "run_on_driver", noted)
    return seen


@pytest.fixture
def scored(monkeypatch):
    """Lists how many hosts are scored each time."""
    counts, score = [], Ranking._scored

    def counted(ranking, rows):
        counts.append(len(rows.root_ids))
        return score(ranking, rows)

    monkeypatch.setattr(Ranking, "_scored", counted)
    return counts


def test_a_claim_is_locked_and_read_in_one_trip_and_written_and_committed_in_another(api, trips):
    host = hosts("h", {"zone": "a"}, children=[hosts("g[1:8]", VGPU=8)], VCPU=64)
    uuids = fleet(api, host, hosts("pool", {"zone": "a"}, POOL, DISK_GB=100))
    one = {uuids["h"]: {"VCPU": 1}}
    several = one | {uuids["pool"]: {"DISK_GB": 1}} | {uuids[f"g{at}"]: {"VGPU": 1} for at in range(1, 9)}
    for act in (
        lambda: api.claim(one),
        lambda: api.claim(several),
        lambda: claim(api, consumer_uuid=new_uuid()),
        lambda: claim(api, "resources=VCPU:1,VGPU:1,DISK_GB:1"),
    ):
        act()  # which also adds its owner
        trips.clear()
        with harness.statements() as statements:
            act()
        assert len(trips) == 2 and trips[1][-1] == "COMMIT"
        assert all(isinstance(statement, transaction.Prepared) for statement in statements)


@pytest.mark.parametrize("strategy", ["fit", "pack", "spread"])
def test_an_equal_request_scores_only_the_hosts_that_have_changed(api, scored, strategy):
    uuids = fleet(api, hosts("h[1:50]", VCPU=64))
    api.call("POST", "/claims/batch", {"claims": [{"request": "resources=VCPU:1", "strategy": "pack"}] * 64})
    preview(api, strategy=strategy)
    scored.clear()
    claim(api, strategy=strategy)
    api.claim({uuids["h50"]: {"VCPU": 1}})
    claim(api, strategy=strategy)
    assert scored == [2]


@pytest.mark.parametrize("seed", [1])
def test_a_worker_that_keeps_its_rankings_chooses_as_a_new_one_does(api, make_api, seed):
    draw, made = random.Random(seed), []
    entries = [hosts(f"h{at}", {"zone": "ab"[at % 2]}, VCPU=draw.randint(8, 16)) for at in range(8)]
    uuids = fleet(api, *entries)
    for step in range(40):
        name = draw.choice(sorted(uuids))
        match draw.randrange(10):
            case 0:
                uuids = fleet(api, hosts(f"new{step}", {"zone": "a"}, VCPU=draw.randint(4, 16)))
            case 1:
                fleet(api, {"name": name, "inventories": {"VCPU": {"total": 32, "max_unit": draw.choice([1, 32])}}})
            case 2:
                api.call(draw.choice(["PUT", "DELETE"]), f"/cordons/{uuids[name]}", {"reason": "fan"})
            case 3 if made:
                api.call("DELETE", f"/allocations/{made.pop(draw.randrange(len(made)))}", expect=204)
            case 4:  # which tries changes, and writes none
                api.call("POST", "/node_groups?dry_run=true", {"name": "g", "node_count": 5, "strategy": "pack"} | _ASK)
        fields = {"strategy": draw.choice(["pack", "spread"]), "prefer": draw.choice([[], ["root_member_of=zone=b"]])}
        expected = preview(new := make_api(), **_ASK, **fields)["root_provider_name"]
        new.database.close()
        made.append(new_uuid())
        assert host_of(api, **_ASK, **fields, consumer_uuid=made[-1]) == expected
