from pathlib import Path

import pytest

from placement.importers.hwloc import read_hwloc
from placement.importers.shape import providers_of
from placement.model.errors import Invalid
from placement.model.inventory import Inventory

MACHINE = Path(__file__).with_name("machine.xml").read_text()
NIC = '<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0200 [8086:1521] [0000:0000] 01"/>'


def imported(text):
    return {provider.name: provider for provider in providers_of(read_hwloc(text.encode(), "h"))}


def test_the_tree_leaves_out_disallowed_cells_consoles_and_chipset_devices():
    assert {name: provider.parent for name, provider in imported(MACHINE).items()} == {
        "h": None,
        "h_NUMA0": "h",
        "h_NUMA1": "h",
        "h_NUMA2": "h",
        "h_0000:3B:00.0": "h_NUMA0",
        "h_0000:AF:00.0": "h",
    }


def test_each_allowed_cpu_counts_once():
    held = {name: provider.inventories.get("VCPU") for name, provider in imported(MACHINE).items()}
    assert {name: vcpu.total for name, vcpu in held.items() if vcpu} == {"h": 3, "h_NUMA0": 4, "h_NUMA1": 2}


def test_hugepages_are_reserved_memory_and_the_smallest_page_is_not_huge():
    assert imported(MACHINE)["h_NUMA0"].inventories == {
        "VCPU": Inventory(4),
        "MEMORY_MB": Inventory(8192, reserved=3072),
        "CUSTOM_HUGEPAGES_2M": Inventory(512),
        "CUSTOM_HUGEPAGES_1G": Inventory(2),
    }


def test_devices():
    *_, gpu, nic = imported(MACHINE).values()
    assert (gpu.inventories, gpu.traits) == ({"PGPU": Inventory(1)}, {"CUSTOM_PCI_10DE_2335", "CUSTOM_NVIDIA_H200"})
    assert nic.inventories == {"CUSTOM_PCI_8086_1521": Inventory(1)}


def test_format_3_and_endless_masks():
    text = MACHINE.replace('version="2.0"', 'version="3.0"').replace('"0x00000003,,0x0000007f"', '"0xf...f,0x0000007f"')
    assert imported(text) == imported(MACHINE)


def test_format_1_has_cells_as_parents():
    providers = imported(
        '<topology><object type="Machine" cpuset="0x7" online_cpuset="0x3" nodeset="0x3">'
        '<object type="NUMANode" os_index="0" cpuset="0x1" nodeset="0x1"/>'
        f'<object type="NUMANode" os_index="1" cpuset="0x6" nodeset="0x2">{NIC}</object></object></topology>'
    )
    assert providers["h_0000:01:00.0"].parent == "h_NUMA1"
    assert providers["h_NUMA1"].inventories == {"VCPU": Inventory(1)}
    assert (providers["h"].inventories, providers["h"].traits) == (None, None)


def test_a_machine_with_no_cells_is_cell_0():
    providers = imported(f'<topology><object cpuset="0xf" local_memory="1048576">{NIC}</object></topology>')
    assert providers["h_NUMA0"].inventories == {"VCPU": Inventory(4), "MEMORY_MB": Inventory(1)}
    assert providers["h_0000:01:00.0"].parent == "h_NUMA0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('SYSTEM "hwloc2.dtd"', '[<!ENTITY a "b">]', "never expanded"),
        ("</topology>", "", "Malformed XML: .* line"),
        ("UTF-8", "nonsense", "Malformed XML"),
        ("topology", "domain", "not an hwloc topology"),
        ('version="2.0"', 'version="4.0"', "format '4.0'"),
        ('cpuset="0x0000000f"', 'cpuset="0-3"', "NUMANode 0: cannot read cpuset='0-3'"),
        ('os_index="2"', 'os_index="1"', "must be unique"),
        ('count="2"', 'count="-2"', "cannot read count"),
        ("0302 [", "0302 ", "PCIDev 0000:3b:00.0: cannot read pci_type"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(Invalid, match=message):
        imported(MACHINE.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    saved = ("\ufeff" + MACHINE.replace("\n", "\r\n")).encode(encoding)
    assert read_hwloc(saved, "h") == read_hwloc(MACHINE.encode(), "h")
