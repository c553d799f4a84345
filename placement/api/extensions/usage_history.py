"""What projects have held over time."""

from collections import defaultdict

import webob

from placement.api.extensions.shared import TIME, listed_project, time_in
from placement.api.http.call import Call
from placement.api.http.routing import Heavy, Routes, always
from placement.model import schema
from placement.model.errors import BadQueryValue
from placement.model.names import NAME_PATTERN
from placement.model.times import format_time
from placement.services import accounting

routes = Routes(extension=True)

_RULE = "usages:history"
_FILTERS = schema.record({}, {"since": TIME, "until": TIME, "project_id": schema.EXTERNAL_ID})
_HISTORY = schema.record(
    {
        **dict.fromkeys(["since", "until", "recorded_since"], TIME),
        "gaps": schema.array(TIME),
        "projects": schema.keyed("^", schema.keyed(NAME_PATTERN, {"type": "number"})),
    },
    title="UsageHistory",
)


@routes.add("GET", "/usages/history", _RULE, query=always(_FILTERS), answers={200: _HISTORY}, heavy=Heavy.REPORT)
def show_usage_history(call: Call) -> webob.Response:
    """Show the unit-seconds that each project has held of each class."""
    since, until = (time_in(call.parameters, name) for name in ("since", "until"))
    if since is not None and until is not None and since > until:
        raise BadQueryValue("since is later than until.")
    found = accounting.usage_history(call.database, since, until, listed_project(call, _RULE))
    projects: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for (project, name), amount in sorted(found.unit_milliseconds.items()):
        projects[project][name] = amount / 1000
    times = {"since": found.since, "until": found.until, "recorded_since": found.began}
    shown = {name: format_time(time) for name, time in times.items()}
    return call.json({**shown, "gaps": list(map(format_time, found.gaps)), "projects": dict(projects)})
