from pathlib import Path

import pytest

from placement.importers.hwloc import Corrections, read_hwloc
from placement.importers.machine import Pages
from placement.importers.provider_tree import providers_of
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


def test_bytes_that_are_not_unicode_are_refused_with_their_line():
    with pytest.raises(Invalid, match=r"Malformed XML.* line 2"):
        read_hwloc('<?xml version="1.0"?>\n<topology name="é"/>'.encode("latin-1"), "h")


def machine(*objects, version="2.0", facts="", **corrections):
    """One CPU and 1,024 MiB in cell 0, beside `objects`."""
    text = (
        f'<topology version="{version}"><object type="Machine" cpuset="0x3" allowed_cpuset="0x1" nodeset="0x3">'
        f"{cell(0, 1024)}{''.join(objects)}</object>{facts}</topology>"
    )
    return read_hwloc(text.encode(), "h", Corrections(**corrections))


def cell(number, megabytes, cpuset="0x1", more="", inside=""):
    size = f'local_memory="{megabytes * 2**20}"'
    return f'<object type="NUMANode" os_index="{number}" cpuset="{cpuset}" {size} {more}>{inside}</object>'


def pci(kind, *software, address="0000:01:00.0"):
    """`kind` is a class and ids, and `software` the names of OS devices, or elements."""
    pci_class, ids = kind.split()
    inside = "".join(one if "<" in one else f'<object type="OSDev" name="{one}" osdev_type="1"/>' for one in software)
    return f'<object type="PCIDev" pci_busid="{address}" pci_type="{pci_class} [{ids}] [0000:0000]">{inside}</object>'


def opencl(kind):
    return f'<object type="OSDev" name="opencl0d0"><info name="OpenCLDeviceType" value="{kind}"/></object>'


def total(found, resource_class):
    held = (provider.inventories or {} for provider in providers_of(found))
    return sum(inventories[resource_class].total for inventories in held if resource_class in inventories)


@pytest.mark.parametrize(
    ("device", "gpus"),
    [
        pytest.param(pci("0300 1234:1111", "card0"), 0, id="QEMU"),
        pytest.param(pci("0380 1af4:1050", "card0", "renderD128"), 0, id="virtio"),
        pytest.param(pci("0300 1002:515e", "card0"), 0, id="ES1000"),
        pytest.param(pci("0300 1002:4752"), 0, id="Rage XL"),
        pytest.param(pci("0300 8086:3e96", "card0", "renderD128"), 0, id="integrated, with no runtime"),
        pytest.param(pci("0680 10de:22a3"), 0, id="NVSwitch"),
        pytest.param(pci("1200 1da3:1020"), 0, id="another accelerator"),
        pytest.param(pci("1200 10ee:5005", opencl("Accelerator")), 0, id="FPGA"),
        pytest.param(pci("0b40 1bcf:001c", "ve0"), 0, id="vector engine"),
        pytest.param(pci("1200 1002:74a0", "rsmi0", "rsmi1", opencl("GPU")), 1, id="MI300A, partitioned"),
        pytest.param(pci("1200 1002:74a1"), 1, id="MI300X, bound to VFIO"),
        pytest.param(pci("0300 10de:2684"), 1, id="GeForce, bound to VFIO"),
        pytest.param(pci("0380 8086:56c0"), 1, id="Intel Flex"),
        pytest.param(pci("0302 abcd:0001"), 1, id="3D controller"),
        pytest.param(pci("0300 8086:3e96", "ze0"), 1, id="integrated, with a runtime"),
        pytest.param(pci("0b80 abcd:0001", opencl("GPU")), 1, id="any class, with a runtime"),
    ],
)
def test_a_gpu_is_a_device_that_computes(device, gpus):
    assert total(machine(device), "PGPU") == gpus


def test_a_display_that_is_no_gpu_is_a_plain_device_until_the_operator_says_otherwise():
    display = pci("0300 1234:1111")
    [warning] = machine(display).warnings
    assert ("--gpu 1234:1111" in warning, total(machine(display), "CUSTOM_PCI_1234_1111")) == (True, 1)
    for is_gpu in True, False:
        stated = machine(display, gpus={"1234:1111": is_gpu})
        assert (total(stated, "PGPU"), stated.warnings) == (is_gpu, [])
    assert total(machine(pci("0300 10de:128b", "cuda0"), gpus={"10de:128b": False}), "PGPU") == 0


@pytest.mark.parametrize(
    ("addresses", "gpus"),
    [
        pytest.param(["41:00.0", "41:00.4", "41:01.0", "c1:00.0"], 2, id="virtual functions"),
        pytest.param(["02:00.0", "02:01.0", "02:02.0"], 3, id="a guest's GPUs on one bus"),
        pytest.param(["00:10.0", "00:10.1"], 2, id="a guest's GPUs in one slot"),
    ],
)
def test_a_card_counts_once(addresses, gpus):
    found = machine(*(pci("0302 10de:20b5", address=f"0000:{address}") for address in addresses))
    assert (total(found, "PGPU"), len(found.devices), found.warnings) == (gpus, len(addresses), [])


@pytest.mark.parametrize("mark", [{"more": 'subtype="GPUMemory"'}, {"inside": '<info name="Type" value="GPUMemory"/>'}])
def test_a_gpus_memory_is_not_the_hosts(mark):
    found = machine(cell(1, 2048, **mark), pci("0302 10de:2342"))
    assert (total(found, "MEMORY_MB"), found.warnings) == (1024, [])
    assert [device.cell for device in found.devices] == [0]


@pytest.mark.parametrize("other", [cell(1, 2048), cell(1, 2048, "0x0"), cell(1, 2048, more='subtype="SPM"')])
def test_memory_without_cpus_is_doubted_and_can_be_left_out(other):
    [warning] = machine(other).warnings
    assert "Cell 1 has no CPUs of its own, so its 2,048 MiB" in warning
    assert (total(machine(other), "MEMORY_MB"), warning.endswith("--skip-cell 1")) == (3072, True)
    skipped = machine(other, skipped_cells=[1])
    assert (total(skipped, "MEMORY_MB"), skipped.warnings) == (1024, [])


@pytest.mark.parametrize(
    "other",
    [
        cell(1, 2048, more='subtype="HBM"'),
        cell(1, 2048, "0x0", 'subtype="CXL-DRAM"'),
        cell(1, 2048, "0x2"),
        cell(1, 2048, "0x0", 'complete_cpuset="0x2"'),
        cell(1, 0),
    ],
)
def test_marked_memory_and_disallowed_cpus_raise_no_doubt(other):
    assert machine(other).warnings == []


@pytest.mark.parametrize(
    ("version", "sizes", "is_doubted"),
    [("3.0", None, True), ("3.0", "4096,2097152", True), ("2.0", "4096,2097152", True), ("3.0", "4096", False)],
)
def test_hugepages_that_are_not_counted(version, sizes, is_doubted):
    found = machine(version=version, facts=f'<info name="PageSizes" value="{sizes}"/>' if sizes else "")
    assert ["--hugepages" in warning for warning in found.warnings] == [True] * is_doubted


def test_stated_hugepages():
    found = machine(version="3.0", hugepages=[(0, Pages(2**21, 100)), (0, Pages(2**30, 0)), (7, Pages(2**21, 0))])
    assert found.warnings == []
    assert providers_of(found)[1].inventories == {
        "VCPU": Inventory(1),
        "MEMORY_MB": Inventory(1024, reserved=200),
        "CUSTOM_HUGEPAGES_2M": Inventory(100),
    }


def test_stated_hugepages_replace_those_of_their_size():
    found = read_hwloc(MACHINE.encode(), "h", Corrections(hugepages=[(0, Pages(2**30, 0))]))
    assert (total(found, "CUSTOM_HUGEPAGES_1G"), total(found, "CUSTOM_HUGEPAGES_2M")) == (0, 512)


@pytest.mark.parametrize("corrections", [{"skipped_cells": [4]}, {"hugepages": [(4, Pages(2**21, 1))]}])
def test_a_correction_for_a_cell_that_is_not_there(corrections):
    with pytest.raises(Invalid, match=r"There is no cell 4. The cells are: 0\."):
        machine(**corrections)


def test_gpus_are_numbered_as_their_vendor_numbers_them():
    def indexes(*cards, **verdicts):
        functions = "".join(
            f'<object type="PCIDev" pci_busid="0000:{bus}:00.0" pci_type="0302 [{ids}]">'
            f'<object type="OSDev" name="{name}"/></object>'
            for bus, ids, name in cards
        )
        xml = f'<topology version="2.0"><object type="Machine" cpuset="0xf">{functions}</object></topology>'
        found = providers_of(read_hwloc(xml.encode(), "n", Corrections(gpus=verdicts)))
        return [one.attributes.get("index") for one in found[2:]]

    assert indexes(("b1", "10de:20b0", ""), ("0a", "10de:20b0", ""), ("3b", "1002:740f", "")) == ["0", "0", "1"]
    assert indexes(("0a", "10de:20b0", "vfio"), ("3b", "10de:20b0", "nvml0")) == [None, "0"]
    assert indexes(("0a", "10de:1eb8", "cuda1"), ("3b", "10de:20b0", "cuda0"), **{"10de:1eb8": False}) == [None, "1"]
