import json

import pytest

from placement.fleet import DOCUMENT_SCHEMA, DocumentLimits, check_fleet, read_fleet
from placement.model import schema
from placement.model.errors import Invalid, PastLimit
from placement.model.inventory import Inventory

UUID = "6f1c0d3e-9a4b-4c7d-8e2f-0123456789ab"
SAMPLE = f"""\
providers:
  - name: gpu[09:10]
    labels: {{zone: no, rack: 01}}
    traits: [HW_CPU_X86_AVX2, CUSTOM_FAST]
    inventories: {{DISK_GB: 010}}
    children:
      - name: "{{parent}}_NUMA[0:1]"
        inventories: {{VCPU: {{total: 64, allocation_ratio: 4}}}}
  - {{name: pool, uuid: {UUID.upper()}, aggregates: [{UUID.replace("-", "")}], traits: []}}
  - {{name: old, state: absent, traits: [CUSTOM_OLD], children: [{{name: older}}]}}
"""


def read(text, source="f.yaml", **limits):
    return read_fleet([(source, text if isinstance(text, bytes) else text.encode())], DocumentLimits(**limits))


def said(fleet):
    return [spec[:-1] for spec in fleet.providers]


def test_expands_parents_first():
    assert [(spec.name, spec.parent) for spec in read(SAMPLE).providers[:4]] == [
        ("gpu09", None),
        ("gpu09_NUMA0", "gpu09"),
        ("gpu09_NUMA1", "gpu09"),
        ("gpu10", None),
    ]


def test_values_mean_what_was_typed():
    host, cell, *_, pool, old, older = read(SAMPLE).providers
    assert host.labels == {"zone": "no", "rack": "01"}
    assert host.inventories == {"DISK_GB": Inventory(10)}
    assert cell.inventories == {"VCPU": Inventory(64, allocation_ratio=4.0)}
    assert (pool.uuid, pool.aggregates, pool.traits, pool.labels) == (UUID, {UUID}, frozenset(), None)
    assert (old.state, old.traits, older.state) == ("absent", None, "absent")
    assert str(cell.place) == "f.yaml, line 7, providers[0].children[0]"


@pytest.mark.parametrize(
    "data",
    [SAMPLE.encode("utf-8-sig"), SAMPLE.encode("utf-16"), SAMPLE.replace("\n", "\r\n"), f"---\n{SAMPLE}---\n# end\n"],
)
def test_the_way_a_file_is_saved_does_not_matter(data):
    assert said(read(data)) == said(read(SAMPLE))


def test_the_clean_document_meets_the_schema_and_says_the_same():
    document = read(SAMPLE).document()
    assert document["providers"][0]["name"] == "gpu[09:10]"
    assert list(schema.validator(DOCUMENT_SCHEMA).iter_errors(document)) == []
    assert said(check_fleet(document)) == said(read(json.dumps(document), "stdin")) == said(read(SAMPLE))


def test_anchors_merges_and_several_documents():
    first, second, third = read(
        "x-base: &base {traits: [CUSTOM_A], labels: {zone: a}}\n"
        "providers: [{<<: *base, name: a}, {labels: {zone: b}, <<: [*base], name: b}]\n"
        "---\nproviders: [{name: c, traits: [CUSTOM_A]}]"
    ).providers
    assert (first.labels, second.labels) == ({"zone": "a"}, {"zone": "b"})
    assert first.traits is second.traits is third.traits


def test_json_numbers_as_names_and_labels():
    [spec] = check_fleet({"providers": [{"name": 7, "labels": {"rack": 1, "gpu": True}}]}).providers
    assert (spec.name, spec.labels) == ("7", {"rack": "1", "gpu": "true"})


def test_a_remembered_number_does_not_excuse_a_boolean():
    with pytest.raises(Invalid, match=r"providers\[1\].inventories.VCPU: Expected a whole number"):
        check_fleet({"providers": [{"name": name, "inventories": {"VCPU": n}} for name, n in [("a", 1), ("b", True)]]})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trait: []", "providers[0].trait: Unknown key 'trait'. Did you mean traits?"),
        ("traits: [HW_CPU_X86_AVX22]", "Did you mean HW_CPU_X86_AVX2?"),
        ("traits: [fast]", "start with CUSTOM_"),
        ("traits: [CUSTOM_fast]", "only the capitals"),
        ("traits: [[a]]", "Expected text"),
        ("traits:", "Write [] for none"),
        ("inventories: {vcpu: 1}", "Did you mean VCPU?"),
        ("inventories: {VCPU: {totl: 1}}", "Did you mean total?"),
        ("inventories: {VCPU: {reserved: 1}}", "'total' is a required property"),
        ("inventories: {VCPU: {total: 1, reserved: 2}}", "reserved (2) is more than total (1)"),
        ("inventories: {VCPU: {total: 1, allocation_ratio: .nan}}", "Expected a number"),
        ("inventories: {VCPU: 0}", "less than the minimum of 1"),
        ("inventories: {DISK_GB: 4.000}", "Expected a whole number, found '4.000'"),
        ("inventories: {DISK_GB: 4,000}", "Unknown resource class '000'"),
        ("labels: {zone: 'a,b'}", "not a label value"),
        ("labels: {'a b': c}", "not a label key"),
        ("labels: {zone: }", "Expected text, found nothing"),
        ("uuid: 12", "'12' is not a UUID"),
        ("state: gone", "Expected present or absent"),
        ("name: b", "appears twice in one mapping, first on line 2"),
        ("children: [{name: a}]", "already used at f.yaml, line 2, providers[0]"),
        ("children: [{name: 'b[1:2]', children: [{name: c}]}]", "Put {parent} in it"),
        (f"children: [{{name: 'b[1:2]', uuid: {UUID}}}]", "given to both 'b1' and 'b2'"),
        ("children: [{name: 'b[1-4]'}]", "starts no range"),
        ("children: [{name: 'b[4:1]'}]", "runs backwards"),
        ("children: [{name: 'b[1:04]'}]", "different widths"),
        ("children: [{name: '{parnet}'}]", "does not start {parent}"),
        ("children: [{name: {parent}_0}]", "in quotes"),
        ('children: [{name: "\\0"}]', "NUL"),
        (f"children: [{{name: '{{parent}}{'x' * 200}'}}]", "longer than 200"),
        ("children: [{name: b, state: absent, children: [{name: c, state: present}]}]", "a parent that is absent"),
        ("children: &loop [*loop]", "No anchor &loop"),
        ("children: !include more.yaml", "tag '!include'"),
        ("<<: 1", "takes a mapping"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(line, message):
    with pytest.raises(Invalid) as raised:
        read(f"providers:\n  - name: a\n    {line}\n")
    assert raised.value.detail.startswith("f.yaml, line 3")
    assert message in raised.value.detail


@pytest.mark.parametrize(
    ("source", "data", "message"),
    [
        ("f.yaml", b"# nothing\n", "f.yaml: The document is empty"),
        ("f.yaml", b"- name: a", "a mapping with the key providers"),
        ("f.yaml", b"providers: [{name: '{parent}'}]", "only under children"),
        ("f.yaml", b"providers:\n- name: caf\xe9\n", "line 2: .* as UTF-8"),
        ("f.yaml", b"providers:\n- name:\xc2\xa0a\n  traits: []", "line 3: .* no-break space"),
        ("f.yaml", b"providers:\n\t- name: a", "line 2: .* not tabs"),
        ("f.yaml", b"```yaml\nproviders: []\n```", "line 1: .* Markdown fence"),
        ("f.yaml", b"providers: !%c0%80 []", "escapes of a tag are not UTF-8"),
        ("f.json", b'{"providers": [], "providers": []}', "f.json: .* appears twice"),
        ("f.json", b'{"providers": [\n}', "f.json: .* line 2"),
    ],
)
def test_files_that_are_not_fleets(source, data, message):
    with pytest.raises(Invalid, match=message):
        read(data, source)


def chain(depth):
    return (
        '{"providers": ' + "".join(f'[{{"name": "p{n}", "children": ' for n in range(depth)) + "[]" + "}]" * depth + "}"
    )


@pytest.mark.parametrize("source", ["f.yaml", "f.json"])
def test_depth(source):
    assert len(read(chain(100), source).providers) == 100
    for depth in (101, 20_000):
        with pytest.raises(PastLimit):
            read(chain(depth), source)


@pytest.mark.parametrize(
    ("text", "limits", "message"),
    [
        ("providers: [{name: 'a[0:999999999][0:999999999]'}]", {}, "250,000 providers"),
        ("providers: [{name: 'a[1:3]', labels: {a: b, c: d}}]", {"max_values": 5}, "more than 5 labels"),
        ("providers: []", {"max_bytes": 5}, "larger than 5 bytes"),
        ("x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)), {}, "Aliases expand"),
        ("x-0: &a0 []\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(999)), {}, "nested too deeply"),
    ],
    ids=["ranges", "values", "size", "wide aliases", "deep aliases"],
)
def test_limits(text, limits, message):
    with pytest.raises(PastLimit, match=message):
        read(text, **limits)


def test_an_entry_may_name_its_parent():
    fleet = read(r"providers: [{name: 'a\[[1:2]'}, {name: '{parent}_[0:1]', parent: 'a\[2', children: []}]")
    assert [spec[:2] for spec in fleet.providers] == [("a[1", None), ("a[2", None), ("a[2_0", "a[2"), ("a[2_1", "a[2")]
    assert said(check_fleet(fleet.document())) == said(fleet)


@pytest.mark.parametrize(
    ("providers", "message"),
    [
        ("{name: b, parent: a}, {name: a}", "The parent 'a' must be listed earlier"),
        ("{name: a, parent: a}", "The parent 'a' must be listed earlier"),
        ("{name: a, state: absent}, {name: b, parent: a}", "a parent that is absent"),
        ("{name: 'a[1:2]'}, {name: b, parent: 'a[1:2]'}", "cannot have a range"),
        ("{name: a, children: [{name: b, parent: a}]}", "already has a parent"),
        ("{name: a, parent: }", "Expected text, found nothing"),
    ],
)
def test_bad_parents(providers, message):
    with pytest.raises(Invalid, match=message):
        read(f"providers: [{providers}]")
