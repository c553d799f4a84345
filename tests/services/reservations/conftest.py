import pytest

from placement.services.reservations import keeping
from tests.leases import GivenClock


@pytest.fixture
def clock(monkeypatch):
    """Reservations are kept only while this clock runs, and then all of them are."""
    monkeypatch.setattr(keeping, "_REST", 0)
    monkeypatch.setattr(keeping, "_SECONDS", 60)
    return GivenClock(monkeypatch)
