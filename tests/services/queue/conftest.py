import pytest

from placement.services.queue import advancing
from tests.leases import GivenClock


@pytest.fixture
def clock(monkeypatch):
    """The line moves only while this clock runs."""
    monkeypatch.setattr(advancing, "_REST", 0)
    monkeypatch.setattr(advancing, "_SECONDS", 60)
    return GivenClock(monkeypatch)
