"""Ranks hosts for another scheduler, such as Nova's through `placement.nova.Weigher`."""

import webob

from placement.api.extensions.shared import ALLOCATIONS, NO_QUERY, REQUEST, STRATEGY, allocations_in, allocations_view
from placement.api.http import answers, validation
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.claims import DEFAULT_STRATEGY
from placement.model.errors import Invalid
from placement.query.writing import request_for
from placement.services import ranking

routes = Routes(extension=True)

MAX_HOSTS = 10_000

_BODY = schema.record(
    {"hosts": schema.array(schema.TEXT, maxItems=MAX_HOSTS)},
    {"request": REQUEST, "allocations": ALLOCATIONS, "strategy": STRATEGY},
)
_RANKING = schema.record(
    {
        "hosts": schema.array(schema.UUID),
        "allocations": schema.nullable(answers.ALLOCATION_REQUEST["properties"]["allocations"]),
    },
    title="Ranking",
)


@routes.add("POST", "/rankings", "rankings:create", query=NO_QUERY, body=always(_BODY), answers={200: _RANKING})
def rank_hosts(call: Call) -> webob.Response:
    """Put some hosts in the order in which a claim would choose them. Nothing is claimed."""
    body = call.body
    if ("request" in body) == ("allocations" in body):
        raise Invalid('Give either "request", a query, or "allocations", the allocations of any one candidate.')
    request = body.get("request") or request_for(allocations_in(body))
    strategy = body.get("strategy") or call.settings.search.order_by or DEFAULT_STRATEGY
    hosts, best = call.database.read(
        ranking.rank, call.context, request, list(map(validation.uuid_of, body["hosts"])), strategy
    )
    answer = {"hosts": [host.root.uuid for host in hosts], "allocations": best and allocations_view(best.allocations)}
    return call.json(answer, modified=None)
