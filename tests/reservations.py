"""What the tests of reservations share."""

from datetime import datetime

from placement.model.times import format_time, milliseconds_of
from tests.claims import OWNER, outcome


def reserve(api, request, start, end, expect=201, query="", headers=None, **fields):
    """The reservation, or the error. Times are in milliseconds."""
    body = OWNER | {"request": request, "start": format_time(start), "end": format_time(end)} | fields
    return outcome(api.call("POST", f"/reservations{query}", body, headers=headers, expect=expect))


def shown(api, made):
    return api.get(f"/reservations/{made['uuid']}")


def moment(text):
    return text and milliseconds_of(datetime.fromisoformat(text))


def cordon(api, uuid, closed=True):
    api.call("PUT" if closed else "DELETE", f"/cordons/{uuid}", {"reason": "repair"} if closed else None)


def pass_time(clock, seconds, *apis):
    """Lets time pass in one step, with the workers' turn at its end."""
    clock.skip(seconds - 0.5)
    clock.run(0.5, *apis)
