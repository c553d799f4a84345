from tests.db.index.test_snapshots import it_is_never_stale_amid_racing_claims


def test_a_snapshot_on_one_node_follows_the_writes_on_all(servers, served):
    it_is_never_stale_amid_racing_claims(servers, served[0])
