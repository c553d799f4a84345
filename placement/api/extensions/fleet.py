"""Fleet documents: apply one, or export the fleet as one."""

from typing import Any

import webob

from placement.api.extensions.shared import DRY_RUN, NO_QUERY
from placement.api.http import validation
from placement.api.http.call import Call
from placement.api.http.routing import JSON, Heavy, Routes, always
from placement.fleet import DOCUMENT_SCHEMA, ProviderSpec, fields_form, read_body
from placement.model import schema
from placement.model.errors import UnsupportedMediaType
from placement.services import fleet

routes = Routes(extension=True)
_YAML = "application/yaml"
_FORMATS = {JSON: "json", **dict.fromkeys([_YAML, "application/x-yaml", "text/yaml", "text/x-yaml"], "yaml")}
_FIELDS = ("name", "uuid", "parent", "labels", "aggregates", "traits", "inventories", "attributes")
_CHANGE = schema.record(
    {
        "action": schema.choice(["create", "update", "delete"], "ProviderAction"),
        "provider": schema.TEXT,
        "fields": schema.record(
            {}, dict.fromkeys(_FIELDS, schema.record({"before": {}, "after": {}}, title="FieldChange"))
        ),
    },
    title="ProviderChange",
)
_WARNING = schema.record(
    {"code": schema.TEXT, "provider": schema.TEXT, "detail": schema.TEXT},
    {"resource_class": schema.TEXT, "capacity": schema.INTEGER, "used": schema.INTEGER, "label": schema.TEXT},
    title="FleetWarning",
)
_OUTCOME = schema.record(
    {"changed": schema.BOOLEAN, "changes": schema.array(_CHANGE)},
    {"warnings": schema.array(_WARNING, minItems=1)},
    title="FleetChanges",
)


@routes.add(
    "POST",
    "/fleet",
    "fleet:apply",
    query=DRY_RUN,
    body=always(DOCUMENT_SCHEMA),
    reads_body=(JSON, _YAML),
    answers={200: _OUTCOME},
)
def apply_fleet(call: Call) -> webob.Response:
    """Make providers what a fleet document says, in one transaction."""
    dry_run, limits = bool(call.parameters.flag("dry_run")), call.settings.limits
    media_type = call.request.content_type.strip().lower()
    if media_type not in _FORMATS:
        raise UnsupportedMediaType(f"Send a fleet as {JSON} or {_YAML}, not {media_type or 'without a media type'}.")
    document = read_body(validation.read_body(call.request, limits), _FORMATS[media_type])
    changes, cautions = fleet.apply(call.database, document, limits.max_tree_depth, call.authorize, dry_run)
    answer: dict[str, Any] = {"changed": bool(changes), "changes": list(map(_view, changes))}
    if cautions:
        answer["warnings"] = list(map(_warning, cautions))
    return call.json(answer, modified=None)


@routes.add("GET", "/fleet", "fleet:export", query=NO_QUERY, answers={200: DOCUMENT_SCHEMA}, heavy=Heavy.REPORT)
def export_fleet(call: Call) -> webob.Response:
    """Export every provider as a fleet document."""
    for rule in fleet.EXPORT_RULES:
        call.authorize(rule)
    return call.json(fleet.export(call.database))


def _warning(caution: fleet.Caution) -> dict[str, Any]:
    return {"code": caution.code, "provider": caution.provider, "detail": caution.detail, **caution.facts}


def _view(change: fleet.ProviderChange) -> dict[str, Any]:
    before, after = _form(change.before), _form(change.after)
    if change.before.name != change.name:
        before["name"], after["name"] = change.before.name, change.name
    changed = [field for field in _FIELDS if field in before or field in after]
    fields = {field: {"before": before.get(field), "after": after.get(field)} for field in changed}
    return {"action": change.action, "provider": change.name, "fields": fields}


def _form(spec: ProviderSpec) -> dict[str, Any]:
    return ({"parent": spec.parent} if spec.parent else {}) | fields_form(spec)
