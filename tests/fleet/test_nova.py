import pytest

from placement.cli.main import main
from placement.fleet import read_fleet
from placement.fleet.nova import read_nova
from placement.model.errors import Invalid
from placement.model.inventory import Inventory
from tests.fleet.test_reading import UUID

EVERY_NODE = "{identification: {uuid: $COMPUTE_NODE}, traits: {additional: [CUSTOM_ALL]}}"


def config(*entries, version="'1.0'"):
    return f"meta: {{schema_version: {version}}}\nproviders: [{', '.join(entries)}]\n".encode()


def entry(identification="name: a", traits="CUSTOM_OWN", inventories=""):
    parts = f"traits: {{additional: [{traits}]}}, inventories: {{additional: [{inventories}]}}"
    return f"{{identification: {{{identification}}}, {parts}}}"


def test_an_inventory_is_whole_since_nova_keeps_no_stored_field():
    (edit,), warnings = read_nova([("p.yaml", config(entry(inventories="CUSTOM_SEAT: {total: 12, reserved: 2}")))])
    assert (edit.inventories, warnings) == ({"CUSTOM_SEAT": Inventory(12, 2)._asdict()}, [])


def test_an_explicit_entry_replaces_compute_node_only_if_it_adds_something():
    files = [("1", config(EVERY_NODE)), ("2", config(entry(), entry("name: b", ""), entry(f"uuid: {UUID}")))]
    edits, (warning,) = read_nova(files, ["a", "b", UUID.upper()])
    assert {one.name or one.uuid: set(one.traits) for one in edits} == {
        "a": {"CUSTOM_OWN"},
        "b": {"CUSTOM_ALL"},
        UUID: {"CUSTOM_OWN"},
    }
    assert "providers[1]: The entry adds no" in warning


@pytest.mark.parametrize("key", ["name", "uuid"])
def test_only_the_nodes_that_the_user_names_must_exist(key):
    edits, _ = read_nova([("p.yaml", config(entry(f"{key}: $COMPUTE_NODE"), entry()))], ["b"])
    assert {one.name: one.optional for one in edits} == {"a": True, "b": False}


def test_what_nova_passes_over_is_a_warning():
    later = config("{identification: {name: a}, traits: {additional: [CUSTOM_A]}, inventores: {}}", version="'1.12'")
    version, key, unused = read_nova([("p.yaml", later)], ["a"]).warnings
    assert "read as 1.0" in version and "Did you mean inventories?" in key and "not used" in unused


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"providers: []", "needs the key meta"),
        (config(version="'2.0'"), "a later 1.x"),
        (config(EVERY_NODE), "--compute-node"),
        (config(entry(), entry()), "already identified at p.yaml, line 2, providers[0]"),
        (config(entry(f"name: a, uuid: {UUID}")), "either uuid or name"),
        (config(EVERY_NODE, entry("name: $COMPUTE_NODE")), "already identified"),
        (config(entry("uuid: a")), "not a UUID"),
        (config(entry(traits="HW_NUMA_ROOT")), "start with CUSTOM_"),
        (config(entry(traits="CUSTOM_lower")), "capitals"),
        (config(entry(inventories="VCPU: {total: 1}")), "start with CUSTOM_"),
        (config(entry(inventories="CUSTOM_A: {reserved: 1}")), "'total' is a required"),
        (config(entry(inventories="CUSTOM_A: {total: 010}")), "octal"),
        (config(entry(inventories="CUSTOM_A: {total: 1}, CUSTOM_A: {total: 2}")), "given twice"),
    ],
)
def test_mistakes_are_named(data, words):
    with pytest.raises(Invalid) as raised:
        read_nova([("p.yaml", data)])
    assert raised.value.detail.startswith("p.yaml") and words in raised.value.detail


def test_a_directory_gives_its_yaml_files(tmp_path, capsysbinary):
    (tmp_path / "ignored.yml").write_bytes(config(entry("name: ignored")))
    assert main(["import", "nova", str(tmp_path)]) == 1
    (tmp_path / "1.yaml").write_bytes(config(entry("name: 'a[1]'")))
    (tmp_path / "2.yaml").write_bytes(config(EVERY_NODE))
    assert main(["import", "nova", str(tmp_path), "--compute-node", "b"]) == 0
    edits = read_fleet([("out", capsysbinary.readouterr().out)]).edits
    assert [(one.name, one.optional) for one in edits] == [("a[1]", True), ("b", False)]
