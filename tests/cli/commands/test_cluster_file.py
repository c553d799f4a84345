import json

import pytest

from placement.api.extensions.node_groups_input import FIELDS
from placement.cli.commands.cluster_file import SHAPE, read_cluster
from placement.model.errors import Invalid

TEXT = """\
x-small: &small {node_count: 03, allow_shrink: No}
name: 007
within: [rack]
node_groups:
  - <<: *small
    name: no
    request: >
      resources=VCPU:2
      &required=CUSTOM_A
    spread: {label: rack, values: [01, 1.10], max_per_host: 1.0}
"""
GROUP = {
    "name": "no",
    "node_count": 3,
    "allow_shrink": False,
    "request": "resources=VCPU:2&required=CUSTOM_A",
    "spread": {"label": "rack", "values": ["01", "1.10"], "max_per_host": 1},
}
CLUSTER = {"name": "007", "within": ["rack"], "node_groups": [GROUP]}


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ("c.yaml", TEXT.encode()),
        ("c.yaml", TEXT.replace("\n", "\r\n").encode("utf-16")),
        ("c.yaml", json.dumps(CLUSTER).encode()),
        ("c.json", json.dumps(CLUSTER).encode("utf-8-sig")),
        ("standard input", json.dumps(CLUSTER, indent="\t").encode()),
    ],
)
def test_text_stays_text_and_counts_are_numbers(source, data):
    assert read_cluster(source, data) == CLUSTER


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("within:", "witin:", "line 3, witin: Unknown key 'witin'. Did you mean within?"),
        ("[rack]", "rack", "line 3, within: Expected a list, found 'rack'."),
        ("03", "1.000", "line 1, node_groups[0].node_count: Expected a whole number, found '1.000'."),
        ("No}", "maybe}", "line 1, node_groups[0].allow_shrink: Expected true or false, found 'maybe'."),
        ("    name: no\n", "", "line 5, node_groups[0]: 'name' is a required property."),
        ("name: 007", "name: a\nname: b", "line 3: The key 'name' appears twice"),
        (TEXT, f"{TEXT}---\n{TEXT}", "holds one cluster, but this has 2 YAML documents"),
        (TEXT, "# nothing", "The document is empty."),
        (TEXT, "- a", "is a mapping with the keys name and node_groups"),
        (TEXT, "[" * 999, "The document is nested too deeply."),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_line(old, new, message):
    with pytest.raises(Invalid) as raised:
        read_cluster("c.yaml", TEXT.replace(old, new).encode())
    assert raised.value.detail.startswith("c.yaml") and message in raised.value.detail


def test_a_file_can_say_all_that_the_server_takes_of_a_group():
    def types(fields):
        return {name: types(one["properties"]) if "properties" in one else one["type"] for name, one in fields.items()}

    own = {name: one for name, one in FIELDS.items() if name not in ("cluster", "project_id", "user_id")}
    assert types(SHAPE["properties"]["node_groups"]["items"]["properties"]) == types(own)


def test_a_spread_may_name_several_labels():
    [group] = read_cluster("c.yaml", TEXT.replace("label: rack", "label: [zone, 01]").encode())["node_groups"]
    assert group["spread"]["label"] == ["zone", "01"]
