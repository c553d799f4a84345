"""Tells a caller who it is, and which policy rules admit it."""

import webob

from placement.api.access.work import WORK
from placement.api.extensions.shared import NO_QUERY
from placement.api.http.call import Call
from placement.api.http.routing import Routes
from placement.model import schema

routes = Routes(extension=True)

_IDENTITY = schema.record(
    {
        **dict.fromkeys(["project_id", "user_id"], schema.TEXT),
        **dict.fromkeys(["rules", "rules_for_all_projects"], schema.array(schema.TEXT)),
    },
    title="Identity",
)
_RULES = sorted([*WORK, "usages"])


@routes.add("GET", "/identity", "identity:show", query=NO_QUERY, answers={200: _IDENTITY})
def show_identity(call: Call) -> webob.Response:
    """Show the caller's project and user, and the policy rules that admit the caller."""
    assert call.identity
    has_quota = call.identity.project_id in call.database.read(call.context.line.read).quotas
    call.identity = call.identity._replace(has_quota=has_quota)
    sight = call.sight
    rules = [rule for rule in _RULES if sight.may(rule)]
    everywhere = [rule for rule in rules if sight.all_owners(rule)]
    return call.json({**call.owner._asdict(), "rules": rules, "rules_for_all_projects": everywhere})
