"""Node groups."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import webob

from placement.api.access import work
from placement.api.extensions import node_groups_input
from placement.api.extensions.jobs_json import ticket_for
from placement.api.extensions.node_groups_input import CREATE, SCALE, UPDATE
from placement.api.extensions.node_groups_json import GROUP, PAGE, group_view, page_view, shortfalls_shown
from placement.api.extensions.refusals import recorded
from placement.api.extensions.shared import DRY_RUN, NO_QUERY, authorized_owner, page_size, uuid_in
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Routes, always
from placement.db.core.transaction import Transaction
from placement.model import schema
from placement.model.jobs import Terms
from placement.model.records import Owner
from placement.model.refusals import Subject
from placement.model.validator import Validator
from placement.services.node_groups import changes, members, planning
from placement.services.node_groups.admission import Draft
from placement.services.queue.admission import Admission

routes = Routes(extension=True)

_CREATE, _UPDATE, _SCALE = map(Validator, (CREATE, UPDATE, SCALE))
_ALL, _ONE = "/node_groups", "/node_groups/{uuid}"
_FILTERS = dict.fromkeys(["cluster", "project_id", "name"], schema.TEXT)
_PAGING = {"limit": schema.LIMIT, "marker": schema.UUID}
_GENERATION = always(schema.record({}, {"generation": {**schema.WHOLE_NUMBER, "maxLength": 18}}))


@routes.add(
    "POST",
    _ALL,
    "node_groups:create",
    query=DRY_RUN,
    body=always(CREATE),
    reads_body=(JSON,),
    answers={201: GROUP, 200: GROUP},
)
def create_group(call: Call) -> webob.Response:
    """Place a group's members over failure domains, all or none."""
    draft = _draft(call, _CREATE)
    draft = draft._replace(
        fields={**draft.fields, **authorized_owner(call, "node_groups:create", draft.fields)._asdict()}
    )
    view = _carried_out(
        call,
        functools.partial(
            planning.plan_create, context=call.context, draft=draft, gate_for=_gate_for(call, "node_groups:create")
        ),
        lambda: draft.fields,
    )
    if call.parameters.flag("dry_run"):
        return call.json(view | {"uuid": None, "generation": None}, modified=None)
    return call.located(call.json(view, 201), f"{_ALL}/{view['uuid']}")


@routes.add("GET", _ALL, "node_groups:list", query=always(schema.record({}, _FILTERS | _PAGING)), answers={200: PAGE})
def list_groups(call: Call) -> webob.Response:
    """List node groups, a page at a time, with totals."""
    given = call.parameters
    equal = {name: value for name in _FILTERS if (value := given.one(name)) is not None}
    shown, after, limit = call.sight.owners("node_groups:list"), uuid_in(given, "marker") or "", page_size(given, 100)
    return call.json(page_view(call.sight, call.database.read(members.page, call.context, equal, shown, after, limit)))


@routes.add("GET", _ONE, "node_groups:show", query=NO_QUERY, answers={200: GROUP})
def show_group(call: Call, uuid: str) -> webob.Response:
    """Show a node group, with its members where they are now."""
    _check_access(call, "node_groups:show", uuid)
    return call.json(group_view(call.sight, call.database.read(members.show, call.context, uuid)))


@routes.add(
    "PATCH", _ONE, "node_groups:update", query=NO_QUERY, body=always(UPDATE), reads_body=(JSON,), answers={200: GROUP}
)
def update_group(call: Call, uuid: str) -> webob.Response:
    """Change a node group's name, description, `allow_shrink` or `spread.max_skew`."""
    _check_access(call, "node_groups:update", uuid)
    group = call.database.write(changes.update, uuid, _draft(call, _UPDATE))
    return call.json(group_view(call.sight, call.database.read(members.states, call.context, [group])[0]))


@routes.add(
    "POST",
    f"{_ONE}/scale",
    "node_groups:scale",
    query=DRY_RUN,
    body=always(SCALE),
    reads_body=(JSON,),
    answers={200: GROUP},
)
def scale_group(call: Call, uuid: str) -> webob.Response:
    """Grow or shrink a node group, or replace its missing members."""
    _check_access(call, "node_groups:scale", uuid)
    draft = _draft(call, _SCALE)

    def plan(tx: Transaction, spares: int) -> planning.GroupChange:
        change = planning.plan_scale(tx, spares, call.context, uuid, draft, _gate_for(call, "node_groups:scale"))
        call.policy.require_work(work.PLACE_MEMBERS if change.added else (), call.identity)
        call.policy.require_work(work.RELEASE if change.leavers else (), call.identity)
        return change

    return call.json(_carried_out(call, plan, lambda: dataclasses.asdict(call.database.read(members.find, uuid))))


@routes.add("DELETE", _ONE, "node_groups:delete", query=_GENERATION, produces=None, answers={204: None})
def delete_group(call: Call, uuid: str) -> webob.Response:
    """Delete a node group and release its members."""
    _check_access(call, "node_groups:delete", uuid)
    generation = call.parameters.one("generation")
    call.database.write(changes.delete, uuid, int(generation) if generation else None)
    return call.empty()


def _carried_out(call: Call, plan: changes.Planner, fields: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    """Commits or previews a change. `fields` gives the group's fields, if it is refused."""
    with call.sight.errors(), recorded(call, lambda _: _subject(fields())), shortfalls_shown():
        if not call.parameters.flag("dry_run"):
            return group_view(call.sight, changes.carry_out(call.database, call.context, plan))
        return group_view(call.sight, call.database.read(plan, 0).preview())


def _gate_for(call: Call, rule: str) -> planning.GateFor:
    def gate_for(tx: Transaction, owner: Owner, terms: Terms, spares: int) -> Admission:
        ticket = ticket_for(call, rule, owner)
        return Admission(tx, call.context, owner, terms, ticket, None if call.parameters.flag("dry_run") else spares)

    return gate_for


def _subject(fields: Mapping[str, Any]) -> Subject:
    return Subject("node_group", fields["request"], fields["project_id"], fields["name"])


def _draft(call: Call, validator: Validator) -> Draft:
    return node_groups_input.draft(validation.json_document(call.request, call.settings.limits), validator)


def _check_access(call: Call, rule: str, uuid: str) -> None:
    """Another project's group does not exist for the caller. Owners never change, so no lock is needed."""
    if not call.sight.owners(rule)(call.database.read(members.find, uuid).owner):
        raise members.no_such_group(uuid)
