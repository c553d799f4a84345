"""Aggregates and their labels."""

from typing import Any

import webob

from placement.api.extensions.shared import NO_QUERY
from placement.api.http.call import Call
from placement.api.http.routing import Routes, always
from placement.model import schema
from placement.model.labels import Label, format_label, parse_label
from placement.services import labels

routes = Routes(extension=True)
_LABEL = schema.nullable(schema.TEXT)
_AGGREGATE = schema.record({"uuid": schema.UUID, "label": _LABEL, "members": schema.INTEGER}, title="Aggregate")


@routes.add(
    "GET",
    "/aggregates",
    "aggregates:list",
    query=NO_QUERY,
    answers={200: schema.record({"aggregates": schema.array(_AGGREGATE)})},
)
def list_aggregates(call: Call) -> webob.Response:
    """List aggregates with their labels and member counts."""
    return call.json({"aggregates": list(map(_view, call.database.read(labels.list_aggregates)))})


@routes.add(
    "PUT",
    "/aggregates/{uuid}",
    "aggregates:update",
    body=always(schema.record({"label": _LABEL})),
    answers={200: _AGGREGATE},
)
def label_aggregate(call: Call, uuid: str) -> webob.Response:
    """Give an aggregate a `key=value` label, or with null take it away."""
    text = call.body["label"]
    label = None if text is None else Label(*parse_label(text))
    return call.json(_view(call.database.write(labels.set_label, uuid, label)))


def _view(aggregate: labels.Aggregate) -> dict[str, Any]:
    label = aggregate.label and format_label(*aggregate.label)
    return {"uuid": aggregate.uuid, "label": label, "members": aggregate.members}
