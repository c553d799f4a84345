"""Real databases and the real application, for every test that needs them.

Tests run on SQLite, or on the server whose administrator URL is in PLACEMENT_TEST_DATABASE.
"""

import pytest
from hypothesis import HealthCheck, settings

from placement.services import schema
from tests import harness

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture
def empty_url(tmp_path):
    """A database with no tables."""
    with harness.scratch_database(tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def session_database(tmp_path_factory):
    with harness.scratch_database(tmp_path_factory.mktemp("database")) as url:
        database = harness.open_database(url)
        schema.sync(database)
        yield url, database
        database.close()


@pytest.fixture
def database_url(session_database):
    """A synced database with nothing in it."""
    url, database = session_database
    harness.wipe(database)
    return url


@pytest.fixture
def make_api(database_url):
    """Builds the application in this process, with options such as `placement={"search_budget": 1}`."""
    made = []

    def make(**groups):
        made.append(harness.local_api(database_url, **groups))
        return made[-1]

    yield make
    for api in made:
        api.database.close()


@pytest.fixture
def api(make_api):
    return make_api()


@pytest.fixture
def server(database_url, tmp_path):
    """`placement serve` on loopback, with two workers."""
    with harness.running_server(database_url, tmp_path, workers=2) as running:
        yield running
