import pytest

from placement.fleet import DOCUMENT_SCHEMA, check_fleet
from placement.model import schema
from placement.model.errors import Invalid, PastLimit
from tests.fleet.test_reading import UUID, read


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ("{traits: []}", "edits[0]: 'name' or 'uuid' is a required property"),
        ("{name: a, state: absent}", "Unknown key 'state'"),
        ("{name: '{parent}x'}", "only under children"),
        ("{name: a, labels: {rack: }}", "remove: {labels: [rack]}"),
        ("{name: a, inventories: {VCPU: null}}", "remove: {inventories: [VCPU]}"),
        ("{name: a, inventories: {VCPU: {allocation_ration: 2}}}", "Did you mean allocation_ratio?"),
        ("{name: a, remove: {trait: []}}", "Did you mean traits?"),
        ("{name: a, remove: {inventories: [VCPUS]}}", "Did you mean VCPU?"),
        ("{name: a, remove: {labels: [rack=r1]}}", "remove.labels[0]: A label is removed by its key alone"),
        ("{name: a, labels: {rack: r1}, remove: {labels: [rack]}}", "both set under labels and removed"),
        ("{name: 'a[1:2]'}, {name: a2}", "edits[1]: The name 'a2' is already used at"),
        (f"{{name: 'a[1:2]', uuid: {UUID}}}", "is already used"),
    ],
)
def test_mistakes_are_named(edit, words):
    with pytest.raises(Invalid) as raised:
        read(f"edits: [{edit}]")
    assert "f.yaml, line 1" in raised.value.detail and words in raised.value.detail


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("providers: [{name: a, inventories: {VCPU: {allocation_ratio: 4.0}}}]", "under edits"),
        ("providers: [{name: a, remove: {traits: [CUSTOM_A]}}]", "under edits"),
        ("{meta: {schema_version: '1.0'}, providers: [{identification: {name: a}}]}", "placement import nova"),
    ],
)
def test_what_belongs_to_another_form_is_pointed_there(text, words):
    with pytest.raises(Invalid, match=words):
        read(text)


def test_edits_count_towards_the_limits():
    with pytest.raises(PastLimit):
        read("{providers: [{name: a}], edits: [{name: 'b[1:2]', children: [{name: '{parent}c'}]}]}", max_providers=4)
    with pytest.raises(PastLimit):
        read("edits: [{name: 'b[1:3]', remove: {labels: [x, y]}}]", max_values=5)


def test_the_public_schema_agrees_with_the_reader():
    sound = {"edits": [{"uuid": UUID, "inventories": {"VCPU": {"reserved": 0}}, "remove": {"labels": ["rack"]}}]}
    validator = schema.validator(DOCUMENT_SCHEMA).judge
    assert validator.is_valid(sound) and check_fleet(sound).document()["edits"] == sound["edits"]
    assert not any(map(validator.is_valid, [{}, {"edits": [{}]}, {"edits": [{"name": "a", "state": "absent"}]}]))
