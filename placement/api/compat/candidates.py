"""Allocation candidates."""

import functools

import webob

from placement.api.compat import candidates_json
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.api.telemetry.observation import AFTERWARDS, EMPTY, SHORTFALL
from placement.query.parsing import parse_query, query_schema
from placement.query.versions import Since
from placement.services import candidates

routes = Routes(since=Since.CANDIDATES)
TRUNCATED_HEADER = "Placement-Truncated"


@routes.add(
    "GET", "/allocation_candidates", "allocation_candidates:list", query=query_schema, answers={200: answers.CANDIDATES}
)
def list_candidates(call: Call) -> webob.Response:
    """List the ways in which a request fits."""
    query = parse_query(call.parameters, call.version, call.settings.limits.max_query_groups)
    answer = call.database.read(candidates.find, call.context, query, call.settings.search)
    response = call.encoded(*candidates_json.encode(answer, call.version))
    if answer.truncated_by:
        response.headers[TRUNCATED_HEADER] = answer.truncated_by
    call.request.environ[SHORTFALL] = answer.truncated_by or (None if answer.candidates else EMPTY)
    if not query.names_a_tree:
        call.request.environ[AFTERWARDS] = functools.partial(call.context.warm_up, call.database)
    return response
