"""One search over providers, consumers, groups and clusters."""

import webob

from placement.api.extensions.shared import SOUGHT, listed_project, page_size
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.sought import Sought
from placement.services import search

routes = Routes(extension=True)

_KIND = schema.choice(search.KINDS, "MatchKind")
_MATCH = schema.record(
    dict.fromkeys(search.Match._fields, schema.nullable(schema.TEXT)) | {"kind": _KIND}, title="Match"
)


@routes.add(
    "GET",
    "/search",
    "search",
    query=always(schema.record({"q": {**SOUGHT, "pattern": r"\S"}}, {"kind": _KIND, "limit": schema.LIMIT})),
    answers={200: schema.record({"matches": schema.array(_MATCH), "more": schema.array(_KIND)}, title="Matches")},
)
def find(call: Call) -> webob.Response:
    """Find providers, consumers, node groups and clusters by name or UUID."""
    given, sight = call.parameters, call.sight
    # Each kind is shown by the rule of the route that lists it, so a search tells nothing that those would not.
    scope = search.Scope(
        sight.providers,
        listed_project(call, "consumers:list"),
        sight.owners("consumers:list"),
        sight.owners("node_groups:list"),
        sight.owners("clusters:list"),
    )
    kinds = [kind for kind in search.KINDS if given.one("kind") in (None, kind)]
    matches, more = call.database.read(search.find, Sought(given.one("q") or ""), kinds, scope, page_size(given, 20))
    return call.json({"matches": [match._asdict() for match in matches], "more": more})
