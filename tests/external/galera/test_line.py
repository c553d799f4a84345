import pytest

from tests import faults, races
from tests.external.galera.conftest import served_cluster
from tests.services.node_groups.test_node_group_races import at_once
from tests.services.queue.test_line_races import RACES, assert_each_ran_once, long_line, take_turn


@pytest.mark.parametrize("race", RACES)
def test_race_across_nodes(served, servers, race):
    race(servers)
    races.assert_sound(served[0])


def test_the_line_goes_on_when_servers_are_killed(nodes, tmp_path):
    with served_cluster(nodes, tmp_path) as (database, servers):
        survivor, *doomed = servers
        names = long_line(doomed[0])

        def act(api, at):
            take_turn(api, names[at], 5)
            if at in (2, 6):
                faults.kill(doomed[at // 4])

        at_once([survivor], len(names), act)
        assert_each_ran_once(survivor, names)
        races.assert_sound(database)
