import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from placement.fleet import ProviderSpec, document_of, fields_form, read_fleet, write_document
from placement.model.inventory import Inventory

storable = st.characters(codec="utf-8", exclude_characters="\0")
names = st.text(storable | st.sampled_from("[]{}\\:01 #\n\x85\u2028\ufeff"), min_size=1, max_size=200)


@pytest.mark.parametrize("text_format", ["yaml", "json"])
@given(st.lists(names, min_size=1, max_size=4, unique=True))
@example(["a[1:2]", "{parent}", " a ", "no", "01", "🙂", "null", "~", "<<", "\\[", "a\\", "[" * 200, "1e3"])
def test_any_name_survives_a_round_trip(text_format, chosen):
    inventories = {"VCPU": Inventory(8, 1, 2, 4, 2, 1e-07), "DISK_GB": Inventory(5)}
    specs = [
        ProviderSpec(name, parent, labels={"null": "no", "01": "~"}, traits=frozenset(), inventories=inventories)
        for name, parent in zip(chosen, [None, *chosen], strict=False)
    ]
    document = document_of(specs)
    text = write_document(document, text_format)
    assert [spec[:-1] for spec in read_fleet([("stdin", text.encode())]).providers] == [spec[:-1] for spec in specs]
    if text_format == "yaml":
        assert yaml.load(text, yaml.CSafeLoader) == document


def test_defaults_and_unmentioned_fields_are_left_out():
    spec = ProviderSpec("a", inventories={"VCPU": Inventory(8, reserved=2), "DISK_GB": Inventory(5)})
    assert fields_form(spec) == {"inventories": {"DISK_GB": 5, "VCPU": {"total": 8, "reserved": 2}}}


def test_children_may_come_before_their_parent():
    assert document_of([ProviderSpec("b", "a"), ProviderSpec("a")]) == {
        "providers": [{"name": "a", "children": [{"name": "b"}]}]
    }
