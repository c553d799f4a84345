import json
from pathlib import Path

import pytest

from placement.importers.decort import Conventions, read_decort
from placement.importers.provider_tree import providers_of
from placement.model.errors import Invalid
from placement.model.inventory import Inventory

STATE = json.dumps(json.loads(Path(__file__).with_name("decort.json").read_text()))


def imported(text=STATE, **conventions):
    machines = read_decort(text.encode(), Conventions(**conventions))
    return {provider.name: provider for machine in machines for provider in providers_of(machine)}


def test_a_node_in_both_data_sources_is_one_host():
    host = imported()["node1"]
    assert (host.uuid, host.labels) == ("6f1c0d3e-9a4b-4c7d-8e2f-0123456789ab", {"zone": "3"})
    assert host.traits == {"HW_CPU_X86_AVX2", "HW_CPU_X86_SSE42", "HW_CPU_X86_AESNI"}


def test_cells_go_by_lowest_cpu_and_share_the_reserved_ram():
    providers = imported()
    assert providers["node1_NUMA0"].inventories == {
        "VCPU": Inventory(4, reserved=2, allocation_ratio=4.0),
        "MEMORY_MB": Inventory(8192, reserved=2000, allocation_ratio=1.5),
    }
    assert providers["node1_NUMA1"].inventories == {
        "VCPU": Inventory(2, allocation_ratio=4.0),
        "PCPU": Inventory(2),
        "MEMORY_MB": Inventory(8192, reserved=4096 + 1000, allocation_ratio=1.5),
        "CUSTOM_HUGEPAGES_1G": Inventory(4, reserved=2),
    }


def test_devices_and_virtual_functions_count_once():
    assert {name: (found.parent, found.inventories) for name, found in imported().items() if ":" in name} == {
        "node1_0000:3B:00.0": ("node1_NUMA0", {"PGPU": Inventory(1)}),
        "node1_0000:5E:00.0": ("node1", {"CUSTOM_PCI_144D_A824": Inventory(1)}),
        "node1_0000:AF:00.0": ("node1_NUMA1", {"SRIOV_NET_VF": Inventory(8)}),
    }


def test_no_virtual_functions_without_sriov():
    nic = imported(STATE.replace('"sriov_enabled": true', '"sriov_enabled": false'))["node1_0000:AF:00.0"]
    assert nic.inventories == {"CUSTOM_PCI_8086_1572": Inventory(1)}


def test_status():
    assert imported()["node2"].traits == {"COMPUTE_STATUS_DISABLED"}
    assert imported(enabled_statuses=["maintenance"])["node2"].traits == frozenset()


def test_units():
    assert imported(memory_unit=2**30)["node2_NUMA0"].inventories == {"MEMORY_MB": Inventory(4096 * 1024)}
    cell = imported(STATE.replace('"two_m": 0', '"two_m": 512'), hugepage_unit=2**20)["node1_NUMA1"]
    assert cell.inventories["CUSTOM_HUGEPAGES_2M"] == Inventory(256)


def test_a_plan_holds_its_data_sources_in_the_prior_state():
    assert imported(f'{{"format_version": "1.2", "prior_state": {STATE}}}') == imported()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version", "version", "terraform show -json"),
        ("decort_cb_node", "other", "There is no node"),
        ('"0-1"', '"1-0"', r"data.decort_cb_node.it.reserved_cpus: Expected CPU numbers"),
        ('"0-1"', '"0-99999999"', "up to 65535"),
        ('"one_g": 4', '"one_g": 4096', "Check the units"),
        ('"total": 8192', '"total": "8 GB"', r"nodes\[0\].memory\[0\].total: Expected a number"),
        ('"name": "node2"', '"name": null', r"items\[1\].name"),
        ('"5e:00.0"', '"slot 3"', "a PCI address"),
    ],
)
def test_refusals(old, new, message):
    with pytest.raises(Invalid, match=message):
        imported(STATE.replace(old, new))


def node(*sources, **conventions):
    """A node of 8 CPUs, with the fields of each data source."""
    usual = {"name": "n", "numa_topology": [{"nodes": [{"cpu_list": ["0-7"], "memory": [{"total": 8192}]}]}]}
    resources = [{"mode": "data", "type": "decort_cb_node", "values": usual | fields} for fields in sources]
    state = {"format_version": "1.0", "values": {"root_module": {"resources": resources}}}
    [found] = read_decort(json.dumps(state).encode(), Conventions(**conventions))
    return found


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ({"usable_cpus": ["4-7"], "reserved_cpus": ["0"], "dpdk": [{"pmd_cpu": [2, 3]}]}, {"VCPU": Inventory(8, 4)}),
        ({"usable_cpus": [], "reserved_cpus": ["0", "2"], "dpdk": [{"pmd_cpu": [2, 3]}]}, {"VCPU": Inventory(8, 3)}),
        ({"usable_cpus": ["2-99"], "dpdk": [{"pmd_cpu": [2]}]}, {"VCPU": Inventory(8, 3)}),
        ({"isolated_cpus": ["4-7"], "dpdk": [{"pmd_cpu": [4]}]}, {"VCPU": Inventory(4), "PCPU": Inventory(4, 1)}),
        ({"usable_cpus": ["4-7"], "numa_topology": []}, {"VCPU": Inventory(4)}),
    ],
)
def test_cpus_that_guests_cannot_use_are_reserved(fields, held):
    inventories = providers_of(node(fields))[1].inventories
    assert {name: one for name, one in inventories.items() if name != "MEMORY_MB"} == held


def test_zero_is_unset():
    assert node({"zone_id": 0}).labels == {}
    both = node({"zone_id": 0, "cpu_allocation_ratio": 0}, {"zone_id": 2, "cpu_allocation_ratio": 4})
    assert (both.labels, both.cpu_ratio) == ({"zone": "2"}, 4.0)


@pytest.mark.parametrize(
    ("ids", "name", "is_gpu"),
    [
        ("1002:515e", "ES1000", False),
        ("1002:4391", "", False),
        ("1002:1478", "", False),
        ("10de:22a3", "", False),
        ("10de:1af1", "", False),
        ("10de:10f8", "", False),
        ("10de:3fff", "A later NVSwitch", False),
        ("10de:20b5", "GA100 [A100 PCIe 80GB]", True),
        ("1002:74a0", "", True),
        ("8086:0bd5", "", True),
    ],
)
def test_a_gpu_is_known_by_its_model(ids, name, is_gpu):
    vendor, product = ids.split(":")
    fields = {"pci_devices": [{"hw_path": "01:00.0", "vendor_id": vendor, "product_id": product, "product_name": name}]}
    assert node(fields).devices[0].is_gpu == is_gpu
    assert node(fields, gpus={ids: not is_gpu}).devices[0].is_gpu != is_gpu


def test_the_virtual_functions_of_a_gpu_are_no_gpus():
    slots = ["41:00.0", "41:00.4", "41:01.0"]
    found = node({"pci_devices": [{"hw_path": slot, "vendor_id": "10de", "product_id": "20b5"} for slot in slots]})
    assert [device.is_gpu for device in found.devices] == [True, False, False]


def test_warnings():
    cells = [{"cpu_list": [0], "memory": [{"total": 1024}]}, {"memory": [{"total": 2048}]}]
    memory, uuid = node({"numa_topology": [{"nodes": cells}], "node_uuid": "none"}).warnings
    assert memory.startswith("Cell 1 has no CPUs")
    assert "node_uuid is not a UUID" in uuid
    assert node({}).warnings == []


def test_one_id_under_two_names_is_warned_of():
    machines = read_decort(STATE.replace('"node1"', '"renamed"', 1).encode(), Conventions())
    assert [machine.name for machine in machines if "several names" in "".join(machine.warnings)] == [
        "node1",
        "renamed",
    ]
