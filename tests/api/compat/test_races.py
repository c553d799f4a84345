import contextlib

import pytest

from placement.services import schema
from tests import harness, races


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("races")
    with harness.scratch_database(folder) as url, contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(harness.open_database(url)))
        schema.sync(database)
        yield database, [stack.enter_context(harness.running_server(url, folder)) for _ in range(2)]


@pytest.mark.parametrize("scenario", races.RACES)
def test_a_race_ends_as_some_order_would(served, scenario):
    database, servers = served
    for _ in range(3):
        scenario(servers)
    races.assert_sound(database)
