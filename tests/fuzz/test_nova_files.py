"""A provider.yaml is refused, or gives edits that read back the same and add only custom things."""

import json

import yaml
from hypothesis import given

from placement.fleet import document_of_edits, read_body, write_document
from placement.fleet.nova import read_nova
from tests.fuzz.mutation import UUID, spoil_bytes, spoil_document, spoiled, value_or_refusal

TEXT = f"""
meta: {{schema_version: '1.0'}}
providers:
  - identification: {{uuid: $COMPUTE_NODE}}
    traits: {{additional: [CUSTOM_ALL]}}
  - identification: {{name: 'node[1]'}}
    inventories:
      additional:
        - CUSTOM_SEAT: {{total: 12, reserved: 2, allocation_ratio: 1.5}}
  - identification: {{uuid: {UUID}}}
    traits: {{additional: [CUSTOM_OWN]}}
""".encode()


def imported(data):
    found = value_or_refusal(read_nova, [("provider.yaml", data)], ["node2"])
    for text_format in ("yaml", "json") if found else ():
        edits = read_body(write_document(document_of_edits(found.edits), text_format).encode(), text_format).edits
        assert [edit[:-1] for edit in edits] == [edit[:-1] for edit in found.edits]
        assert all(name.startswith("CUSTOM_") for edit in edits for name in (*edit.traits, *edit.inventories))
    return found


def test_the_sample_is_sound():
    assert len(imported(TEXT).edits) == 3


@given(spoiled([yaml.safe_load(TEXT)], spoil_document))
def test_spoiled_documents(document):
    imported(json.dumps(document).encode())


@given(spoiled([TEXT], spoil_bytes))
def test_spoiled_yaml(data):
    imported(data)
