"""Questions about a candidates query. They are read at the latest microversion."""

from typing import Any

import webob

from placement.api.compat.candidates import TRUNCATED_HEADER
from placement.api.extensions.shared import time_in
from placement.api.http import insight_json
from placement.api.http.call import Call
from placement.api.http.routing import Heavy, Routes, always
from placement.model import schema
from placement.model.labels import check_key
from placement.query.parsing import parse_query, query_schema
from placement.query.versions import LATEST
from placement.services import insight

routes = Routes(extension=True)
_QUERY = query_schema(LATEST)


@routes.add(
    "GET",
    "/allocation_candidates/explain",
    "allocation_candidates:explain",
    query=always(_QUERY),
    answers={200: insight_json.EXPLANATION},
    heavy=Heavy.REPORT,
)
def explain(call: Call) -> webob.Response:
    """Explain why a request fits where it does, or nowhere."""
    limits = call.settings.limits
    query = parse_query(call.parameters, LATEST, limits.max_query_groups)
    explanation = insight.explain(call.database, query, call.settings.search.budget, limits.max_query_groups)
    view = call.sight.explanation(insight_json.explanation_view(explanation, call.parameters))
    view["suggestions"] = [one for one in view["suggestions"] if len(one["query"]) <= limits.max_query_bytes]
    return counted_answer(call, view)


@routes.add(
    "GET",
    "/allocation_candidates/capacity",
    "allocation_candidates:capacity",
    query=always({**_QUERY, "properties": {**_QUERY["properties"], "by": schema.TEXT, "at": schema.TEXT}}),
    answers={200: insight_json.CAPACITY},
    heavy=Heavy.REPORT,
)
def capacity(call: Call) -> webob.Response:
    """Count how many more such requests fit: now, or `at` a later time."""
    query = parse_query(call.parameters, LATEST, call.settings.limits.max_query_groups)
    by = call.parameters.one("by")
    key = None if by is None else check_key(by)
    budget, moment = call.settings.search.budget, time_in(call.parameters, "at")
    if moment is None:
        found, notes = insight.capacity(call.database, query, budget, key)
    else:
        found, notes = insight.capacity_at(call.database, query, budget, key, moment, call.context.grace)
    return counted_answer(call, insight_json.capacity_view(found, notes))


def counted_answer(call: Call, view: dict[str, Any]) -> webob.Response:
    response = call.json(view)
    if view["truncated"]:
        response.headers[TRUNCATED_HEADER] = "budget"
    return response
