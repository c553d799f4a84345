"""Real databases and the real application, for every test that needs them.

Tests run on SQLite, or on the server whose administrator URL is in PLACEMENT_TEST_DATABASE.
Property tests are seeded, unless HYPOTHESIS_PROFILE is `fresh`.
"""

import gc
import os
import secrets

import pytest
from hypothesis import HealthCheck, settings

from placement.services import schema
from tests import harness, selection
from tests.canned import canned, no_connection_settings

__all__ = ["canned", "no_connection_settings"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.register_profile(
    "fresh", settings.get_profile("seeded"), derandomize=False, max_examples=1500, print_blob=True
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE") or "seeded")

SEED_OFFSET = "PLACEMENT_TEST_SEED"
"""Added to every `seed` parameter. It lives in the environment, so that pytest-xdist's workers agree on it."""
if not settings().derandomize:
    os.environ.setdefault(SEED_OFFSET, str(secrets.randbits(32)))


def pytest_itemcollected(item):
    """Gives a test its markers. A parameter named `seed` follows the profile."""
    for marker in selection.markers_for(item):
        item.add_marker(marker)
    if "seed" in selection.parameters_of(item):
        item.callspec.params["seed"] += int(os.environ.get(SEED_OFFSET, 0))


def pytest_collection_finish():
    """Spares the garbage collector the modules and the collected tests, which it would walk again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_terminal_summary(terminalreporter):
    if SEED_OFFSET in os.environ:
        terminalreporter.line(f"To repeat the tests that take a seed: {SEED_OFFSET}={os.environ[SEED_OFFSET]}")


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
