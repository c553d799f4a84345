"""One reservation's trouble does not reach the others, the line or the leases."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from placement.services.reservations import reviewing
from tests.claims import OWNER, claim, fleet, hosts
from tests.harness import new_uuid
from tests.jobs import gpus, release, states
from tests.reservations import cordon, pass_time, reserve, shown

HOUR = 3_600_000


@pytest.mark.sqlite_suffices
def test_a_failing_review_stops_neither_other_reviews_nor_the_line(api, clock, monkeypatch, caplog):
    fleet(api, hosts("h[1:3]", PGPU=8), hosts("cpus", VCPU=1))
    broken = reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)
    clock.skip(1)
    sound = reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)
    running, waiting = claim(api, "resources=VCPU:1"), claim(api, "resources=VCPU:1", 202, wait=True)
    review = reviewing.review

    def fails(tx, context, uuid):
        if uuid == broken["uuid"]:
            raise RuntimeError("a fault")
        return review(tx, context, uuid)

    monkeypatch.setattr(reviewing, "review", fails)
    cordon(api, sound["hosts"][0])
    release(api, running)
    pass_time(clock, 2, api)
    assert states(api, waiting) == ["running"]
    assert api.get("/reservations")["reservations"][1]["hosts"] not in ([], sound["hosts"])
    assert f"{broken['uuid']} could not be checked" in caplog.text


@pytest.mark.sqlite_suffices
def test_a_slow_review_keeps_nobody_waiting_and_hides_no_later_change(api, clock, monkeypatch):
    fleet(api, hosts("h[1:2]", PGPU=8))
    made = reserve(api, gpus(8), clock.now + HOUR, clock.now + 2 * HOUR)
    review, has_begun, may_end = reviewing.review, threading.Event(), threading.Event()

    def slow(*arguments):
        found = review(*arguments)
        if not has_begun.is_set():
            has_begun.set()
            assert may_end.wait(30)
        return found

    monkeypatch.setattr(reviewing, "review", slow)
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(api.get, "/reservations")
        assert has_begun.wait(30)
        cordon(api, made["hosts"][0])
        api.call("GET", f"/reservations/{new_uuid()}", expect=404)  # which sees the cordon, and reviews nothing
        assert not listing.done()
        may_end.set()
        listing.result()
    assert shown(api, made)["hosts"] not in ([], made["hosts"])


@pytest.mark.parametrize(
    "fields",
    [
        {"count": 0},
        {"count": 10**30},
        {"name": "a\0b"},
        {"request": ""},
        {"request": "required=HW_CPU_X86_AVX"},
        {"within": ["nowhere"]},
        {"start": "\ud800"},
        {"start": "9998-12-31T23:59:59-23:59"},
        {"duration": 10**30},
    ],
    ids=ascii,
)
def test_odd_input_is_refused(api, fields):
    fleet(api, hosts("h", PGPU=8))
    api.call("POST", "/reservations", OWNER | {"request": gpus(1), "duration": 60} | fields, expect=400)


@pytest.mark.parametrize("method", ["GET", "DELETE"])
def test_an_odd_uuid_is_not_found(api, method):
    for text in "%00", "%F0%9F%98%80", "x" * 500:
        assert api.call(method, f"/reservations/{text}").status in (400, 404)
