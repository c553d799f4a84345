"""Pasted text, read for programs that cannot load the command's rule."""

import webob

from placement.api.extensions.shared import NO_QUERY
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.query.pasted import query_in

routes = Routes(extension=True)

MAX_TEXT = 262_144


@routes.add(
    "POST",
    "/queries/extract",
    "queries:extract",
    query=NO_QUERY,
    body=always(schema.record({"text": {**schema.TEXT, "maxLength": MAX_TEXT}})),
    answers={200: schema.record({"query": schema.TEXT})},
)
def extract_query(call: Call) -> webob.Response:
    """Find the candidates query in a URL or a log line."""
    return call.json({"query": query_in(call.body["text"])}, modified=None)
