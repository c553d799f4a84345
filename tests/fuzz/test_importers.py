"""An import is refused, or gives a fleet file that reads back and counts each CPU once."""

import json
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import given

from placement.cli.commands.import_ import fleet_document
from placement.fleet import read_body, write_document
from placement.importers.decort import Conventions, read_decort
from placement.importers.hwloc import read_hwloc
from tests.fuzz.mutation import spoil_bytes, spoil_document, spoil_xml, spoiled, value_or_refusal

SAMPLES = Path(__file__).parents[1] / "importers"
MACHINE, STATE = (SAMPLES / "machine.xml").read_bytes(), (SAMPLES / "decort.json").read_bytes()
FORMAT_3 = b"""<topology version="3.0"><object type="Machine" cpuset="0x3" nodeset="0x7">
<object type="NUMANode" os_index="0" subtype="DRAM" cpuset="0x3" complete_cpuset="0x3" local_memory="1073741824"/>
<object type="NUMANode" os_index="1" subtype="GPUMemory" cpuset="0x3" local_memory="1073741824"/>
<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="1200 [1002:74a0]"><object type="OSDev" name="rsmi0"/></object>
<object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1234:1111]"/>
</object><info name="PageSizes" value="4096,2097152"/></topology>"""
NODE = {
    "name": "n",
    "zone_id": 0,
    "usable_cpus": ["2-3"],
    "dpdk": [{"pmd_cpu": [1]}],
    "numa_topology": [{"nodes": [{"cpu_list": [0, 1, 2, 3], "memory": [{"total": 4096, "two_m": 8}]}]}],
    "pci_devices": [{"hw_path": "01:00.0", "vendor_id": "10de", "product_id": "20b5", "product_name": "A100"}],
}
PLAN = {
    "format_version": "1.2",
    "prior_state": {
        "values": {"root_module": {"resources": [{"mode": "data", "type": "decort_cb_node", "values": NODE}]}}
    },
}


def check(machines):
    """Whether they were imported."""
    document = machines and value_or_refusal(fleet_document, machines, "hwloc")
    if not document:
        return False
    as_yaml, as_json = (read_body(write_document(document, kind).encode(), kind) for kind in ("yaml", "json"))
    assert as_yaml.document() == as_json.document() == document
    held = [pair for spec in as_yaml.providers for pair in (spec.inventories or {}).items()]
    cpus = sum(inventory.total for name, inventory in held if name in ("VCPU", "PCPU"))
    assert cpus == sum(machine.cpus.bit_count() for machine in machines)
    return True


def hwloc(data):
    machine = value_or_refusal(read_hwloc, data, "h")
    return check(machine and [machine])


def decort(data):
    return check(value_or_refusal(read_decort, data, Conventions()))


def test_the_samples_are_sound():
    assert all([hwloc(MACHINE), hwloc(FORMAT_3), decort(STATE), decort(json.dumps(PLAN).encode())])


@given(
    spoiled([ElementTree.fromstring(MACHINE), ElementTree.fromstring(FORMAT_3)], spoil_xml).map(ElementTree.tostring)
)
def test_spoiled_topologies(data):
    hwloc(data)


@given(spoiled([MACHINE, MACHINE.decode().encode("utf-16")], spoil_bytes))
def test_spoiled_xml(data):
    hwloc(data)


@given(spoiled([json.loads(STATE), PLAN], spoil_document))
def test_spoiled_states(state):
    decort(json.dumps(state).encode())


@given(spoiled([json.dumps(PLAN).encode()], spoil_bytes))
def test_spoiled_json(data):
    decort(data)
