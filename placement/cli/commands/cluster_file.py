"""Reads a cluster file into the body of a request."""

from typing import cast

from placement.cli.commands.shaped_file import LABEL_KEYS, TEXTS, read_mapping, typed
from placement.client import ClusterSpec
from placement.fleet import Place
from placement.model import schema
from placement.query.pasted import query_in

_OWNER = {"project_id": schema.TEXT, "user_id": schema.TEXT}
_SPREAD = {"label": LABEL_KEYS, "values": TEXTS, "max_per_host": schema.INTEGER, "max_skew": schema.INTEGER}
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
    **schema.record({"name": schema.TEXT, "node_groups": schema.array(_GROUP)}, {"within": TEXTS, **_OWNER}),
    "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
}


def read_cluster(source: str, data: bytes) -> ClusterSpec:
    """`source` is the file's name: for errors, and its suffix tells JSON from YAML."""
    document = read_mapping(source, data, "cluster", "one cluster", "the keys name and node_groups")
    cluster = cast(ClusterSpec, typed(document, SHAPE, Place(source)))
    for group in cluster["node_groups"]:
        group["request"] = query_in(group["request"])
    return cluster
