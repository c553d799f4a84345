"""Reads a cluster file into the body of a request.

YAML is read as text, so a field's type comes from here. Only the shape is checked, to name the line of a mistake; the
rules about values are the server's.
"""

from typing import Any, cast

from placement.client import ClusterSpec
from placement.fleet import DocumentLimits, Place
from placement.fleet.checking import LIST, SchemaPart, keys_of
from placement.fleet.fields import WHOLE_NUMBER, as_text
from placement.fleet.reading import parse_file
from placement.fleet.yaml_text import place_of
from placement.model import schema
from placement.query.pasted import query_in


class _Limits(DocumentLimits):
    @property
    def too_deep(self) -> str:
        return "The document is nested too deeply."


LIMITS = _Limits(max_bytes=2**20)

_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TRUE_OR_FALSE = SchemaPart({"enum": ["true", "false"]})

_TEXTS = schema.array(schema.TEXT)
_OWNER = {"project_id": schema.TEXT, "user_id": schema.TEXT}
_SPREAD = {"label": schema.TEXT, "values": _TEXTS, "max_per_host": schema.INTEGER, "max_skew": schema.INTEGER}
_GROUP = schema.record(
    {"name": schema.TEXT, "node_count": schema.INTEGER, "request": schema.TEXT},
    {
        "description": schema.TEXT,
        "spread": schema.record({}, _SPREAD),
        "replication_factor": schema.INTEGER,
        "allow_shrink": schema.BOOLEAN,
        "strategy": schema.TEXT,
    },
)
SHAPE: schema.Schema = {
    **schema.record({"name": schema.TEXT, "node_groups": schema.array(_GROUP)}, {"within": _TEXTS, **_OWNER}),
    "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
}


def read_cluster(source: str, data: bytes) -> ClusterSpec:
    """`source` is the file's name: for errors, and its suffix tells JSON from YAML."""
    place = Place(source)
    document, *more = parse_file(source, data, LIMITS)
    if more:
        raise place.error(f"A cluster file holds one cluster, but this has {1 + len(more)} YAML documents.")
    if not isinstance(document, dict):
        raise place.error("A cluster file is a mapping with the keys name and node_groups.")
    cluster = cast(ClusterSpec, _typed(document, SHAPE, place))
    for group in cluster["node_groups"]:
        group["request"] = query_in(group["request"])
    return cluster


def _typed(value: Any, shape: schema.Schema, place: Place) -> Any:
    match shape["type"]:
        case "object":
            SchemaPart(keys_of(shape)).check(value, place)
            known = shape["properties"]
            return {key: _typed(value[key], known[key], place_of(value, key, place)) for key in value if key in known}
        case "array":
            LIST.check(value, place)
            return [_typed(item, shape["items"], place_of(value, index, place)) for index, item in enumerate(value)]
        case "boolean":
            if (word := str(value).lower()) not in _TRUTHS:
                _TRUE_OR_FALSE.check(value, place)
            return _TRUTHS[word]
        case "integer":
            value = str(value) if isinstance(value, int | float) else value  # so that JSON reads as YAML does
            if isinstance(value, str) and (whole := WHOLE_NUMBER.fullmatch(value)):
                return int(whole[1])
        case "string":
            value = as_text(value)
    SchemaPart(shape).check(value, place)
    return value
