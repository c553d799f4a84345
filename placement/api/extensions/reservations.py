"""Reservations: room that is promised to a project for a window of time."""

from datetime import datetime
from typing import Any, get_args

import webob

from placement.api.extensions import jobs_json
from placement.api.extensions.clusters import MAX_LABELS
from placement.api.extensions.node_groups_input import FIELDS
from placement.api.extensions.shared import (
    DRY_RUN,
    NO_QUERY,
    OWNER,
    REQUEST,
    TIME,
    authorized_owner,
    listed_project,
    page_size,
)
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.db.store.reservations import hosts_of
from placement.model import schema
from placement.model.constraints import LABEL_KEY, without_nulls
from placement.model.errors import Invalid
from placement.model.names import NAME_PATTERN
from placement.model.reservations import ReservationState
from placement.model.times import format_time, milliseconds_of
from placement.services.reservations import granting, reading
from placement.services.reservations.granting import Asked
from placement.services.reservations.reading import Shown

routes = Routes(extension=True)

_ALL, _ONE = "/reservations", "/reservations/{uuid}"
_MOMENT = schema.nullable({**schema.TEXT, "maxLength": 64})
_CREATE = schema.record(
    {"request": REQUEST},
    {
        "name": FIELDS["cluster"],
        "count": FIELDS["node_count"],
        "within": schema.array(LABEL_KEY, maxItems=MAX_LABELS, uniqueItems=True),
        "start": _MOMENT,
        "end": _MOMENT,
        "duration": schema.nullable(jobs_json.SECONDS),
        **OWNER,
    },
)
_RESERVATION = schema.record(
    {
        "uuid": schema.nullable(schema.UUID),
        "name": schema.TEXT,
        **OWNER,
        "request": schema.TEXT,
        "count": schema.INTEGER,
        "within": schema.array(schema.TEXT),
        "resources": schema.keyed(NAME_PATTERN, schema.INTEGER),
        **dict.fromkeys(["start", "end", "created_at"], TIME),
        "state": schema.choice(get_args(ReservationState), "ReservationState"),
        "hosts": schema.array(schema.UUID),
        "missing": schema.INTEGER,
    },
    title="Reservation",
)
_PAGE = schema.record({"reservations": schema.array(_RESERVATION), "total": schema.INTEGER}, title="ReservationPage")
_FILTERS = {"project_id": schema.EXTERNAL_ID, "limit": schema.LIMIT, "offset": {**schema.WHOLE_NUMBER, "maxLength": 9}}


@routes.add(
    "POST",
    _ALL,
    "reservations:create",
    query=DRY_RUN,
    body=always(_CREATE),
    answers={201: _RESERVATION, 200: _RESERVATION},
)
def create_reservation(call: Call) -> webob.Response:
    """Reserve room for a window of time, if the room will be there."""
    asked = _asked(call)
    with call.sight.errors():
        if call.parameters.flag("dry_run"):
            view = _view(call.database.read(granting.preview, call.context, asked)) | {"uuid": None}
            return call.json(view if call.sight.providers else view | {"hosts": []}, modified=None)
        shown = granting.grant(call.database, call.context, asked)
    return call.located(call.json(_view(shown), 201), f"{_ALL}/{shown.reservation.uuid}")


@routes.add("GET", _ALL, "reservations:list", query=always(schema.record({}, _FILTERS)), answers={200: _PAGE})
def list_reservations(call: Call) -> webob.Response:
    """List the reservations that have not ended, in the order of their starts."""
    given, rule = call.parameters, "reservations:list"
    call.reservations.bring_up_to_date()
    found, total = call.database.read(
        reading.page,
        call.context,
        listed_project(call, rule),
        call.sight.owners(rule),
        page_size(given),
        int(given.one("offset") or 0),
    )
    return call.json({"reservations": list(map(_view, found)), "total": total})


@routes.add("GET", _ONE, "reservations:show", query=NO_QUERY, answers={200: _RESERVATION})
def show_reservation(call: Call, uuid: str) -> webob.Response:
    """Show a reservation, with the hosts that hold its room now."""
    call.reservations.bring_up_to_date(uuid)
    return call.json(_view(call.database.read(reading.show, uuid, call.sight.owners("reservations:show"))))


@routes.add("DELETE", _ONE, "reservations:delete", query=NO_QUERY, produces=None, answers={204: None})
def delete_reservation(call: Call, uuid: str) -> webob.Response:
    """Give a reservation up. The claims and clusters that run in it end with it."""
    call.reservations.delete(uuid, call.sight.owners("reservations:delete"))
    return call.empty()


def _asked(call: Call) -> Asked:
    body = without_nulls(call.body)
    owner = authorized_owner(call, "reservations:create", body)
    if ("end" in body) == ("duration" in body):
        raise Invalid("Give either end, or duration in seconds.")
    start, end = (_moment(name, body[name]) if name in body else None for name in ("start", "end"))
    return Asked(
        body.get("name", ""),
        owner,
        body["request"],
        int(body.get("count", 1)),
        body.get("within", ()),
        start,
        end,
        1000 * int(body["duration"]) if "duration" in body else None,
        jobs_json.ticket_for(call, "reservations:create", owner).is_member,
    )


def _moment(name: str, text: str) -> int:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise Invalid(f"{name} must be a time such as 2027-01-05T09:00:00Z, not {text!r}.") from None
    if moment.tzinfo is None:
        raise Invalid(f"{name} has no zone: {text!r}. Add Z for UTC, or an offset such as +01:00.")
    if not 1971 <= moment.year <= 9998:
        raise Invalid(f"{name} is in the year {moment.year}, which is out of range.")
    return milliseconds_of(moment)


def _view(shown: Shown) -> dict[str, Any]:
    one = shown.reservation
    return {
        "uuid": one.uuid,
        "name": one.name,
        **one.owner._asdict(),
        "request": one.request,
        "count": one.count,
        "within": list(one.within),
        "resources": one.amounts,
        "start": format_time(one.starts_at),
        "end": format_time(one.ends_at),
        "created_at": format_time(one.created_at),
        "state": one.state(shown.now),
        "hosts": hosts_of(shown.slots),
        "missing": one.count - len(shown.slots),
    }
