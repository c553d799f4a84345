import contextlib

from tests import harness
from tests.db.index.test_snapshots import it_is_never_stale_amid_racing_claims


def test_a_snapshot_on_one_node_follows_the_writes_on_all(servers, urls):
    with contextlib.closing(harness.open_database(urls[0])) as database:
        it_is_never_stale_amid_racing_claims(servers, database)
