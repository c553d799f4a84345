"""Reads a cluster file into the body of a request."""

import argparse
from typing import cast

from placement.cli.commands.durations import duration
from placement.cli.commands.shaped_file import LABEL_KEYS, TEXTS, read_mapping, typed
from placement.client import ClusterSpec
from placement.fleet import Place
from placement.fleet.yaml_text import place_of
from placement.model import schema
from placement.query.pasted import query_in

_OWNER = {"project_id": schema.TEXT, "user_id": schema.TEXT}
_TIMES = dict.fromkeys(["duration", "ttl"], schema.nullable(schema.TEXT))
_JOB = {"wait": schema.BOOLEAN, "priority": schema.INTEGER, "preemptible": schema.BOOLEAN, **_TIMES}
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
    **schema.record(
        {"name": schema.TEXT, "node_groups": schema.array(_GROUP)},
        {"within": TEXTS, **_OWNER, "consumer_type": schema.TEXT, "reservation": schema.TEXT, **_JOB},
    ),
    "patternProperties": {"^x-": {"description": "Ignored: a place for YAML anchors."}},
}


def read_cluster(source: str, data: bytes) -> ClusterSpec:
    """`source` is the file's name: for errors, and its suffix tells JSON from YAML."""
    document = read_mapping(source, data, "cluster", "one cluster", "the keys name and node_groups")
    fields = typed(document, SHAPE, Place(source))
    for name in _TIMES:
        if fields.get(name) is not None:
            try:
                fields[name] = duration(fields[name])
            except argparse.ArgumentTypeError as error:
                raise place_of(document, name, Place(source)).error(f"{error}.") from None
    cluster = cast(ClusterSpec, fields)
    for group in cluster["node_groups"]:
        group["request"] = query_in(group["request"])
    return cluster
