import contextlib
import subprocess

import pytest

from placement.db.schema import revisions
from tests import faults, harness, races
from tests.external.galera.cluster import running_cluster
from tests.external.galera.conftest import on_each, served_cluster


@pytest.mark.parametrize("scenario", races.RACES)
def test_a_race_across_nodes_ends_as_some_order_would(served, servers, scenario):
    for turn in range(3):
        scenario(servers[turn:] + servers[:turn])
    races.assert_sound(served[0])


def test_a_write_that_another_node_aborts_leaves_no_part_behind(served, servers):
    host = servers[0].provider(VCPU=1000)
    for _ in range(60):
        assert races.race(servers, *(races.claim([host]) for _ in range(6))) == [204] * 6
    assert races.used(servers[-1], host) == 360
    races.assert_sound(served[0])


@pytest.mark.parametrize("attempt", range(2))
def test_every_node_syncs_at_once(nodes, tmp_path, attempt):
    with harness.scratch_database(tmp_path, nodes[0].admin_url) as url, contextlib.ExitStack() as stack:
        databases = [stack.enter_context(contextlib.closing(harness.open_database(one))) for one in on_each(nodes, url)]
        configs = [harness.write_config(tmp_path, one) for one in on_each(nodes, url)]
        syncs = [
            subprocess.Popen([harness.BIN / "placement-manage", "--config-file", one, "db", "sync"]) for one in configs
        ]
        assert [sync.wait(300) for sync in syncs] == [0] * len(nodes)
        assert [database.read(revisions.all_recorded) for database in databases] == [revisions.ours()[-1:]] * len(nodes)


def test_servers_start_with_sync_on_startup_on_every_node(nodes, tmp_path):
    with harness.scratch_database(tmp_path, nodes[0].admin_url) as url, contextlib.ExitStack() as stack:
        starting = [faults.under_gunicorn(one, tmp_path, "sync_on_startup = true") for one in on_each(nodes, url)]
        races.last_units(list(map(stack.enter_context, starting)))


def test_the_promises_hold_when_a_node_is_killed(tmp_path):
    with running_cluster(tmp_path) as nodes, served_cluster(nodes, tmp_path) as (database, servers):
        *survivors, orphan = servers
        hosts = [orphan.provider(VCPU=100_000) for _ in range(2)]
        with faults.claims_under_way(servers, hosts) as outcomes:
            harness.eventually(lambda: sum(server is orphan for server, *_ in outcomes) > 5)
            nodes[-1].kill()
            harness.eventually(lambda: nodes[0].status("cluster_size") == "2")
        assert {status for server, _, status in outcomes if server is not orphan} == {204}
        assert {status for server, _, status in outcomes if server is orphan} == {204, 503}
        assert orphan.call("GET", "/resource_providers", expect=503).headers["Retry-After"]
        faults.assert_claims_are_whole(survivors[1], hosts, outcomes)
        for scenario in races.RACES:
            scenario(survivors)
        races.assert_sound(database)
