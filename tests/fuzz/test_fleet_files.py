"""A fleet file is read or refused, and one that is read says the same when it is written out again."""

import json

import yaml
from hypothesis import given

from placement.fleet import DOCUMENT_SCHEMA, DocumentLimits, compact_yaml, document_of, read_body, write_document
from placement.model import schema
from placement.model.json_text import parse_json
from tests.fuzz.mutation import UUID, spoil_bytes, spoil_document, spoiled, value_or_refusal

LIMITS = DocumentLimits(max_bytes=2**20, max_providers=2000)
TEXT = rf"""
x-cell: &cell
  traits: [HW_NUMA_ROOT, CUSTOM_FAST]
  inventories: {{VCPU: {{total: 64, reserved: 2, step_size: 2, allocation_ratio: 1.5}}, CUSTOM_THING: 4}}
label_uuids: {{zone=a: {UUID}}}
providers:
  - name: gpu[09:10]
    labels: {{zone: a, rack: "01"}}
    children:
      - {{<<: *cell, name: "{{parent}}_NUMA[0:1]"}}
  - {{name: 'pool\[1]', uuid: {UUID}, aggregates: [{UUID}], inventories: {{DISK_GB: 10}}}}
  - {{name: card, parent: gpu10_NUMA0, state: present, traits: []}}
  - {{name: old, state: absent, children: [{{name: older}}]}}
edits:
  - name: cmp[1:2]
    labels: {{row: "3"}}
    traits: [CUSTOM_NEW]
    remove: {{labels: [rack], traits: [CUSTOM_OLD], inventories: [DISK_GB], aggregates: [{UUID}]}}
    children:
      - {{name: "{{parent}}_NUMA0", inventories: {{VCPU: {{allocation_ratio: 1.0, reserved: 0}}, PGPU: 2}}}}
  - {{uuid: {UUID[::-1].replace("-", "")}, name: renamed, aggregates: [{UUID}]}}
""".encode()
DOCUMENT = json.loads(json.dumps(yaml.safe_load(TEXT)))
VALIDATOR = schema.validator(DOCUMENT_SCHEMA).judge


def said(fleet):
    return {spec.name: spec[:-1] for spec in fleet.providers}, fleet.label_uuids


def edits_of(fleet):
    return [edit[:-1] for edit in fleet.edits]


def read(data, text_format):
    fleet = value_or_refusal(read_body, data, text_format, LIMITS)
    if fleet is None:
        return None
    sent = fleet.document()
    VALIDATOR.validate(sent)
    exported = document_of(fleet.providers, fleet.label_uuids)
    for received in read_body(compact_yaml(sent).encode(), "yaml"), read_body(json.dumps(sent).encode(), "json"):
        assert (said(received), edits_of(received)) == (said(fleet), edits_of(fleet))
    for other_format in "yaml", "json":
        assert said(read_body(write_document(exported, other_format).encode(), other_format)) == said(fleet)
    return said(fleet), edits_of(fleet)


def test_the_sample_is_sound():
    assert read(TEXT, "yaml") == read(json.dumps(DOCUMENT).encode(), "json") is not None


@given(spoiled([DOCUMENT], spoil_document))
def test_spoiled_documents(document):
    text = json.dumps(document).encode()
    if as_json := read(text, "json"):
        # Written as JSON was read, since there the name 1.0 is the number 1, and in YAML it is text.
        document = parse_json(text, LIMITS.max_nesting)
    as_yaml = read(yaml.safe_dump(document, sort_keys=False).encode(), "yaml")
    assert as_json is None or as_json == as_yaml


@given(spoiled([TEXT, TEXT.decode().encode("utf-16")], spoil_bytes))
def test_spoiled_yaml(data):
    read(data, "yaml")


@given(spoiled([json.dumps(DOCUMENT).encode()], spoil_bytes))
def test_spoiled_json(data):
    read(data, "json")
