"""Questions about a candidates query. They are read at the latest microversion."""

from typing import Any

import webob

from placement.api import insight_json
from placement.api.call import Call
from placement.api.candidates_query import parse_query, query_schema
from placement.api.handlers.candidates import TRUNCATED_HEADER
from placement.api.routing import Routes, always
from placement.api.versions import LATEST
from placement.services import insight

routes = Routes(extension=True)
_QUERY = query_schema(LATEST)


@routes.add(
    "GET",
    "/allocation_candidates/explain",
    "allocation_candidates:explain",
    query=always(_QUERY),
    answers={200: insight_json.EXPLANATION},
)
def explain(call: Call) -> webob.Response:
    """Explain why a request fits where it does, or nowhere."""
    query = parse_query(call.parameters, LATEST, call.settings.limits)
    explanation = call.database.read(insight.explain, query, call.settings.search.budget)
    return _answer(call, insight_json.explanation_view(explanation, call.parameters))


def _answer(call: Call, view: dict[str, Any]) -> webob.Response:
    response = call.json(view)
    if view["truncated"]:
        response.headers[TRUNCATED_HEADER] = "budget"
    return response
