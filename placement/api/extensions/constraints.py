"""The constraints of any consumer."""

import webob

from placement.api.extensions.constraints_json import CONSTRAINTS, FIELDS, stated_in, stated_view
from placement.api.extensions.node_groups_json import VIOLATIONS
from placement.api.extensions.shared import NO_QUERY
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.constraints import Stated
from placement.model.names import canonical_uuid
from placement.services import consumer_constraints

routes = Routes(extension=True)

_PATH = "/consumers/{uuid}/constraints"
_ANSWER = schema.record({"consumer_uuid": schema.UUID, **FIELDS, "violations": VIOLATIONS}, title="ConsumerConstraints")


@routes.add("GET", _PATH, "constraints:show", query=NO_QUERY, answers={200: _ANSWER})
def show_constraints(call: Call, uuid: str) -> webob.Response:
    """Show a consumer's constraints, and which of them are broken where it is now."""
    return _answer(call, uuid, "constraints:show")


@routes.add("PUT", _PATH, "constraints:update", query=NO_QUERY, body=always(CONSTRAINTS), answers={200: _ANSWER})
def set_constraints(call: Call, uuid: str) -> webob.Response:
    """Replace a consumer's constraints. Nothing is moved."""
    _replace(call, uuid, stated_in(call.body), "constraints:update")
    return _answer(call, uuid, "constraints:update")


@routes.add("DELETE", _PATH, "constraints:delete", query=NO_QUERY, produces=None, answers={204: None})
def delete_constraints(call: Call, uuid: str) -> webob.Response:
    """Take away all of a consumer's constraints."""
    _replace(call, uuid, {}, "constraints:delete")
    return call.empty()


def _replace(call: Call, uuid: str, stated: Stated, rule: str) -> None:
    with call.sight.hints():
        visible = call.sight.owners(rule)
        call.database.write(consumer_constraints.replace, call.context, canonical_uuid(uuid) or uuid, stated, visible)


def _answer(call: Call, uuid: str, rule: str) -> webob.Response:
    found = call.database.read(
        consumer_constraints.show, call.context, canonical_uuid(uuid) or uuid, call.sight.owners(rule)
    )
    violations = [one._asdict() for one in call.sight.consumer_violations(found.violations)]
    return call.json({"consumer_uuid": found.consumer_uuid, **stated_view(found.stated), "violations": violations})
