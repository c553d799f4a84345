"""Requests that found no room, each with its explanation as the fleet was then."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, get_args

import webob

from placement.api.access.sight import Sight
from placement.api.extensions.shared import TIME, listed_project, page_size, time_in
from placement.api.http.call import Call
from placement.api.http.insight_json import EXPLANATION
from placement.api.http.refused import note_refusal
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.errors import Conflict, NoRoom
from placement.model.quotas import OverQuota
from placement.model.refusals import Cause, Kind, Refusal, Subject
from placement.model.times import format_time
from placement.services import refusals

routes = Routes(extension=True)

_RULE = "refusals:list"
_FILTERS = {
    "since": TIME,
    "until": TIME,
    "project_id": schema.EXTERNAL_ID,
    "request_id": schema.EXTERNAL_ID,
    "limit": schema.LIMIT,
}
_REFUSAL = schema.record(
    {
        "time": TIME,
        "first_time": TIME,
        "count": schema.INTEGER,
        "kind": schema.choice(get_args(Kind), "RefusalKind"),
        "name": schema.nullable(schema.TEXT),
        "request": schema.TEXT,
        "project_id": schema.TEXT,
        "request_id": schema.TEXT,
        "global_request_id": schema.nullable(schema.TEXT),
        "verdict": schema.nullable(schema.TEXT),
        "detail": schema.nullable(schema.TEXT),
        "explanation": schema.nullable(EXPLANATION),
    },
    title="Refusal",
)
_PAGE = schema.record({"refusals": schema.array(_REFUSAL), "more": schema.BOOLEAN}, title="RefusalPage")


@routes.add("GET", "/refusals", _RULE, query=always(schema.record({}, _FILTERS)), answers={200: _PAGE})
def list_refusals(call: Call) -> webob.Response:
    """List the queries that found nothing, and the refused claims, groups and clusters, newest first."""
    given, limit = call.parameters, page_size(call.parameters, default=100)
    since = max(time_in(given, "since") or 0, 1000 * int(time.time() - call.settings.refusals.keep_seconds))
    selection = refusals.Selection(limit + 1, since, time_in(given, "until"), listed_project(call, _RULE))
    call.refusals.flush()
    found, sight = call.database.read(refusals.find, selection, given.one("request_id")), call.sight
    return call.json({"refusals": [_view(sight, one) for one in found[:limit]], "more": len(found) > limit})


@contextlib.contextmanager
def recorded(call: Call, subject_of: Callable[[Conflict], Subject]) -> Iterator[None]:
    """Records a `NoRoom` that is raised inside, with the explanation that it carries. A dry run is not recorded."""
    try:
        yield
    except (NoRoom, OverQuota) as error:
        if not call.parameters.flag("dry_run"):
            parts = [error.extra, *error.extra.get("domains", ())]
            explanation = next(filter(None, (one.get("explanation") for one in parts)), None)
            cause = Cause(error.extra.get("verdict"), error.detail, explanation)
            note_refusal(call, subject_of(error), lambda: cause)
        raise


def _view(sight: Sight, refusal: Refusal) -> dict[str, Any]:
    return {
        **refusal.subject._asdict(),
        **refusal.latest._asdict(),
        **sight.cause(refusal.cause)._asdict(),
        "time": format_time(refusal.latest.time),
        "first_time": format_time(refusal.first_time),
        "count": refusal.repeats,
    }
