"""A cluster file is read or refused, and what is read has the right types and says the same when written out again."""

import json

from hypothesis import given

from placement.cli.commands.cluster_file import SHAPE, read_cluster
from placement.fleet.yaml_text import dump_yaml
from placement.model import schema
from tests.fuzz.mutation import spoil_bytes, spoil_document, spoiled, value_or_refusal

TEXT = b"""
x-small: &small {node_count: 03, request: "resources=VCPU:2"}
name: train
project_id: p
within: [rack, zone]
node_groups:
  - {<<: *small, name: masters, allow_shrink: no, replication_factor: 3, strategy: pack}
  - <<: *small
    name: workers
    spread: {label: rack, values: [01, 02], max_per_host: 1, max_skew: 2}
"""
DOCUMENT = read_cluster("c.yaml", TEXT)
VALIDATOR = schema.validator(SHAPE).judge


def read(source, data):
    cluster = value_or_refusal(read_cluster, source, data)
    if cluster is not None:
        VALIDATOR.validate(cluster)
        as_yaml, as_json = dump_yaml(cluster).encode(), json.dumps(cluster).encode()
        assert read_cluster("c.yaml", as_yaml) == read_cluster("c.json", as_json)


@given(spoiled([DOCUMENT], spoil_document))
def test_spoiled_documents(document):
    read("c.json", json.dumps(document).encode())


@given(spoiled([TEXT, TEXT.decode().encode("utf-16"), json.dumps(DOCUMENT).encode()], spoil_bytes))
def test_spoiled_bytes(data):
    read("standard input", data)
