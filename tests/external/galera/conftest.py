import contextlib

import pytest
import sqlalchemy as sa

from placement.services import schema
from tests import harness
from tests.external.galera.cluster import running_cluster


def on_each(nodes, url):
    return [str(sa.make_url(url).set(port=node.port)) for node in nodes]


@contextlib.contextmanager
def served_cluster(nodes, folder):
    """A new, synced database, and a server on each node."""
    with harness.scratch_database(folder, nodes[0].admin_url) as url, contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(harness.open_database(url)))
        schema.sync(database)
        yield database, [stack.enter_context(harness.running_server(one, folder)) for one in on_each(nodes, url)]


@pytest.fixture(scope="session")
def nodes(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("galera")) as started:
        yield started


@pytest.fixture(scope="session")
def served(nodes, tmp_path_factory):
    with served_cluster(nodes, tmp_path_factory.mktemp("servers")) as both:
        yield both


@pytest.fixture
def servers(served):
    """Three servers, each on its own node of one cluster, with nothing in the database."""
    database, running = served
    harness.wipe(database)
    return running
