import pytest

from tests.leases import GivenClock


@pytest.fixture
def clock(monkeypatch):
    """The line moves only while this clock runs."""
    return GivenClock(monkeypatch)
