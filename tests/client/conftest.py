import pytest

from placement.client import Client
from tests.client.wire import pauses, wire

__all__ = ["pauses", "wire"]


@pytest.fixture
def client(wire):
    with Client(wire.url) as made:
        yield made
