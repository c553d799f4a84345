"""reservation, capacity --at and the client's methods, against a real server."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from placement.client import Client, Invalid, NoRoom
from tests.claims import fleet, hosts
from tests.cli.commands.test_sharing_commands import placement

__all__ = ["placement"]
pytestmark = pytest.mark.sqlite_suffices
GPUS = "resources=PGPU:8"


@pytest.fixture
def in_kolkata(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "IST-5:30")
        time.tzset()
        yield
    time.tzset()


def test_booking_the_earliest_window(api, placement, in_kolkata):
    fleet(api, hosts("gpu-1", {"rack": "a"}, PGPU=8))
    job = json.loads(placement("claim", "create", GPUS, "--duration", "2h", "--format", "json"))
    book = "reservation", "create", GPUS, "--for", "8h", "--within", "rack"
    assert f"can start at {job['expires_at']}" in placement(*book, status=1)
    assert "nothing was booked" in placement(*book, "--earliest", "--dry-run")
    made = json.loads(placement(*book, "--earliest", "--name", "demo", "--format", "json"))
    assert made["start"] == job["expires_at"]
    for printed in placement("reservation", "show", made["uuid"]), placement("reservation", "list"):
        assert "demo" in printed and f"{made['start'][:19]}Z" in printed and f"{made['end'][:19]}Z" in printed
    assert "gpu-1" in placement("reservation", "show", made["uuid"])
    assert [placement("capacity", GPUS, "--at", at).splitlines()[0] for at in ("3h", "11h")] == ["fits: 0", "fits: 1"]
    assert "--for in place of --end" in placement("reservation", "create", GPUS, "--end", "1h", "--earliest", status=1)
    twin = json.loads(placement(*book, "--earliest", "--name", "demo", "--format", "json"))
    assert "2 reservations are named" in placement("reservation", "delete", "demo", status=1)
    placement("reservation", "delete", twin["uuid"].upper())
    placement("reservation", "delete", "demo")
    assert "demo" not in placement("reservation", "list")


def test_a_time_without_a_zone_is_local(api, placement, in_kolkata):
    fleet(api, hosts("gpu-1", PGPU=8))
    day = (datetime.now(UTC) + timedelta(days=2)).date()
    window = "--start", f"{day}T09:00", "--end", f"{day}T09:00Z"
    made = json.loads(placement("reservation", "create", GPUS, *window, "--format", "json"))
    assert (made["start"], made["end"]) == (f"{day}T03:30:00.000Z", f"{day}T09:00:00.000Z")


def test_usage_and_events_are_printed_in_utc(api, placement, in_kolkata):
    fleet(api, hosts("gpu-1", PGPU=8))
    since = json.loads(placement("usage", "--format", "json"))["since"]
    assert f"From {since[:19]}Z to " in placement("usage")
    event = json.loads(placement("events", "--last", "1", "--format", "json"))
    assert placement("events", "--last", "1").startswith(f"{event['time'][:19]}Z ")


def test_work_runs_in_a_reservation(api, placement):
    fleet(api, hosts("gpu-1", PGPU=8))
    uuid = json.loads(placement("reservation", "create", GPUS, "--for", "1h", "--format", "json"))["uuid"]
    assert uuid in placement("explain", GPUS)
    assert "gpu-1" in placement("run", GPUS, "--any-host", "--reservation", uuid, "--", "printenv", "PLACEMENT_HOST")
    assert uuid in placement("claim", "create", GPUS, "--reservation", uuid)


def test_the_client_takes_times_with_their_zone(api, wire):
    fleet(api, hosts("gpu-1", PGPU=8))
    client, start = Client(wire.url, token="admin"), datetime.now(UTC) + timedelta(hours=1)
    made = client.create_reservation(GPUS, start=start, duration=600)
    assert client.list_reservations()["reservations"] == [client.get_reservation(made["uuid"])]
    assert client.capacity(GPUS, at=start + timedelta(seconds=601))["fits"] == 1
    with pytest.raises(NoRoom) as refused:
        client.create_reservation(GPUS, start=start, duration=600)
    assert refused.value.earliest_start == made["end"]
    with pytest.raises(Invalid, match="has no zone"):
        client.capacity(GPUS, at=start.replace(tzinfo=None))
