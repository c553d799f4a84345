"""Allocation candidates."""

import functools
from urllib.parse import parse_qsl, urlencode

import webob

from placement.api.compat import candidates_json
from placement.api.http import answers
from placement.api.http.call import Call
from placement.api.http.insight_json import explanation_view
from placement.api.http.refused import note_refusal
from placement.api.http.routing import Routes
from placement.api.telemetry.observation import AFTERWARDS, EMPTY, SHORTFALL
from placement.model.query import Query
from placement.model.refusals import Cause, Subject
from placement.model.snapshot import Snapshot
from placement.query.parsing import parse_query, query_schema
from placement.query.versions import Since
from placement.services import candidates, insight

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
    if not answer.candidates:
        request = urlencode(parse_qsl(call.request.query_string), safe=":,!=")
        subject = Subject("candidates", request, call.owner.project_id)
        note_refusal(call, subject, functools.partial(_cause, call, answer.compiled.query, answer.fleet))
    if not query.names_a_tree:
        call.request.environ.setdefault(AFTERWARDS, []).append(functools.partial(call.context.warm_up, call.database))
    return response


def _cause(call: Call, query: Query, fleet: Snapshot | None) -> Cause:
    context = call.context
    explanation = insight.explain_earlier(call.database, query, fleet, context.budget, context.max_groups)
    view = explanation_view(explanation, call.parameters)
    return Cause(explanation.verdict, f"No candidate was found: {explanation.in_words()}.", view)
