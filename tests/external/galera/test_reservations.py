import pytest

from tests import races
from tests.services.reservations.test_reservation_races import RACES


@pytest.mark.parametrize("race", RACES)
def test_race_across_nodes(served, servers, race):
    race(servers)
    races.assert_sound(served[0])
