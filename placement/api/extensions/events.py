"""History."""

import functools
from typing import Any

import webob

from placement.api.extensions.event_words import sentence
from placement.api.extensions.shared import TIME, listed_project, page_size, time_in, uuid_in
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.errors import BadQueryValue
from placement.model.events import KINDS, Event
from placement.model.names import UUID_PATTERN
from placement.model.phrases import did_you_mean
from placement.model.times import format_time
from placement.services import history

routes = Routes(extension=True)

_RULE = "events:list"
_CURSOR = {**schema.WHOLE_NUMBER, "maxLength": 18}
_FILTERS = {
    "after": _CURSOR,
    "before": _CURSOR,
    "since": TIME,
    "latest": schema.TEXT,
    "in_tree": schema.UUID,
    "consumer_uuid": schema.UUID,
    "project_id": schema.EXTERNAL_ID,
    "kind": schema.TEXT,
    "limit": schema.LIMIT,
}
_FACTS = {
    "type": ["object", "null"],
    "description": "The subject's fields, which depend on the kind. Null if it did not exist.",
}
_EVENT = schema.record(
    {
        "cursor": _CURSOR,
        "time": TIME,
        "user_id": schema.nullable(schema.TEXT),
        "request_id": schema.nullable(schema.TEXT),
        "kind": {**schema.TEXT, "enum": list(KINDS)},
        "subject": schema.TEXT,
        "before": _FACTS,
        "after": _FACTS,
        "trees": schema.array(schema.UUID),
        "names": schema.keyed(UUID_PATTERN, schema.TEXT),
        "text": schema.TEXT,
    },
    title="Event",
)
_PAGE = schema.record(
    {"events": schema.array(_EVENT), "next": _CURSOR, "more": schema.BOOLEAN}, {"earlier": _CURSOR}, title="EventPage"
)


@routes.add("GET", "/events", _RULE, query=always(schema.record({}, _FILTERS)), answers={200: _PAGE})
def list_events(call: Call) -> webob.Response:
    """List what changed, oldest first, with the cursor to go on from."""
    given, sight = call.parameters, call.sight
    after, before = given.one("after"), given.one("before")
    if before is not None and not given.flag("latest"):
        raise BadQueryValue("before needs latest=true. To read forwards, give after or since.")
    selection = history.Selection(
        page_size(given),
        None if after is None else int(after),
        None if before is None else int(before),
        time_in(given, "since"),
        bool(given.flag("latest")),
        uuid_in(given, "in_tree"),
        uuid_in(given, "consumer_uuid"),
        listed_project(call, _RULE),
        _kinds([name for value in given.get("kind", ()) for name in value.split(",")]),
        functools.partial(sight.change, owners=None if sight.all_owners(_RULE) else sight.owners(_RULE)),
    )
    page = history.page(call.database, selection, call.settings.event_seconds)
    answer = {"events": list(map(_view, page.events)), "next": str(page.next), "more": page.more}
    return call.json(answer if page.earlier is None else answer | {"earlier": str(page.earlier)})


def _kinds(names: list[str]) -> set[str]:
    """Each is a kind or its first word, and is left out if it starts with `!`."""
    wanted, unwanted = set[str](), set[str]()
    for name in names:
        word = name.removeprefix("!")
        if not (meant := [kind for kind in KINDS if word in (kind, kind.partition(".")[0])]):
            hint = did_you_mean(word[:80], KINDS) or f" The kinds are {', '.join(KINDS)}."
            raise BadQueryValue(f"No event has the kind {word[:80]!r}.{hint}")
        (wanted if word == name else unwanted).update(meant)
    return (wanted or set(KINDS)) - unwanted


def _view(event: Event) -> dict[str, Any]:
    heading = {"cursor": str(event.cursor), "time": format_time(event.time)}
    return heading | event.actor._asdict() | event.change._asdict() | {"text": sentence(event.change)}
