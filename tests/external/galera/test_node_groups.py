import pytest

from tests.services.node_groups.test_node_group_races import RACES


@pytest.mark.parametrize("race", RACES)
def test_race_across_nodes(servers, race):
    race(servers)
