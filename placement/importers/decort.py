"""Reads DECORT nodes from the output of `terraform show -json`."""

import functools
import operator
import re
from collections import Counter
from collections.abc import Collection, Iterator
from types import MappingProxyType
from typing import Any, NamedTuple

from placement.importers.cpu_flags import traits_of_flags
from placement.importers.gpus import Verdicts, mark_gpus
from placement.importers.machine import GIB, MAX_INDEX, MIB, Cell, Device, Machine, Pages, doubtful_memory
from placement.importers.terraform import Block, data_sources
from placement.model.errors import Invalid
from placement.model.names import DISABLED_TRAIT, canonical_uuid

_PAGE_SIZES = {"two_m": 2 * MIB, "one_g": GIB}
_CPU_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_PCI_ADDRESS = re.compile(r"(?:pci@)?(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])")
_PCI_ID = re.compile(r"(?:0x)?([0-9a-f]{1,4})")


class Conventions(NamedTuple):
    """What DECORT's values are taken to mean."""

    memory_unit: int = MIB
    """In bytes."""
    hugepage_unit: int | None = None
    """In bytes; None when hugepages are counted."""
    enabled_statuses: Collection[str] = ("ENABLED",)
    gpus: Verdicts = MappingProxyType({})

    def megabytes(self, amount: float) -> int:
        return int(amount * self.memory_unit) // MIB

    def pages(self, amount: int, size: int) -> int:
        return amount * (self.hugepage_unit or size) // size

    def is_enabled(self, status: str) -> bool:
        return status.upper() in map(str.upper, self.enabled_statuses)


def read_decort(data: bytes, conventions: Conventions) -> list[Machine]:
    """The two data sources have different fields, so a node that is in both gets those of both."""
    nodes: dict[tuple[int, str], Block] = {}
    for node in _nodes(data):
        if not node.text("name"):
            raise node.error("name", "the node's name")
        identity = node.count("node_id"), node.text("name")
        known = nodes.get(identity, node)
        stated = {key: value for key, value in known.values.items() if _is_set(value)}
        nodes[identity] = Block(known.address, {**node.values, **stated})
    if not nodes:
        raise Invalid("There is no node in a decort_cb_node or decort_cb_node_list data source.")
    uses = Counter(node_id for node_id, _ in nodes if node_id)
    machines = (_machine(node, conventions, shares_id=uses[node_id] > 1) for (node_id, _), node in nodes.items())
    return sorted(machines, key=lambda machine: machine.name)


def _is_set(value: Any) -> bool:
    """Terraform writes an unset number as 0."""
    return bool(value) or value is False


def _nodes(data: bytes) -> Iterator[Block]:
    for kind, source in data_sources(data):
        if kind == "decort_cb_node":
            yield source
        elif kind == "decort_cb_node_list":
            yield from source.blocks("items")


def _machine(node: Block, conventions: Conventions, shares_id: bool) -> Machine:
    cells = _cells(node, conventions)
    cpus = functools.reduce(operator.or_, (cell.cpus for cell in cells))
    uuid, zone = canonical_uuid(node.text("node_uuid")), node.text("zone_id")
    warnings = list(doubtful_memory(cpus, cells).values())
    if shares_id:
        warnings.append(f"The node_id {node.count('node_id')} has several names, and each is imported as a host.")
    if node.text("node_uuid") and not uuid:
        warnings.append("Its node_uuid is not a UUID, so the server will choose one.")
    flags = [flag for cpu in node.blocks("cpu_info") for item in cpu.items("flags") for flag in str(item).split()]
    out_of_service = set() if conventions.is_enabled(node.text("status")) else {DISABLED_TRAIT}
    return Machine(
        node.text("name"),
        cpus,
        cells,
        _devices(node, conventions),
        uuid=uuid,
        labels={} if zone in ("", "0") else {"zone": zone},
        traits=traits_of_flags(flags) | out_of_service,
        cpu_ratio=node.number("cpu_allocation_ratio") or 1.0,
        memory_ratio=node.number("mem_allocation_ratio") or 1.0,
        reserved_cpus=_unusable_cpus(node, cpus),
        isolated_cpus=_cpus(node, "isolated_cpus"),
        reserved_memory_mb=conventions.megabytes(node.block("consumption").block("reserved").number("ram")),
        warnings=warnings,
    )


def _unusable_cpus(node: Block, cpus: int) -> int:
    """An empty `usable_cpus` is unset, and rules nothing out."""
    usable = _cpus(node, "usable_cpus") or cpus
    return cpus & ~usable | _cpus(node, "reserved_cpus") | _cpus(node.block("dpdk"), "pmd_cpu")


def _cells(node: Block, conventions: Conventions) -> list[Cell]:
    """Cells carry no id, so they are numbered by their lowest CPU, and those with none come last."""
    cells = [_cell(block, conventions) for block in node.block("numa_topology").blocks("nodes")]
    if not cells:
        memory = node.number("memory") or node.block("consumption").block("total").number("ram")
        return [Cell(0, _cpus(node, "usable_cpus"), conventions.megabytes(memory))]
    cells.sort(key=lambda cell: (not cell.cpus, cell.cpus & -cell.cpus))
    return [cell._replace(number=number) for number, cell in enumerate(cells)]


def _cell(block: Block, conventions: Conventions) -> Cell:
    memory, hugepages = block.block("memory"), []
    for key, size in _PAGE_SIZES.items():
        total = memory.count(key)
        reserved = min(total, memory.count(f"{key}_reserved") + memory.count(f"{key}_dpdk_reserved"))
        hugepages.append(Pages(size, conventions.pages(total, size), conventions.pages(reserved, size)))
    return Cell(0, _cpus(block, "cpu_list"), conventions.megabytes(memory.number("total")), hugepages)


def _cpus(block: Block, key: str) -> int:
    mask = 0
    for part in (part for item in block.items(key) for part in str(item).replace(",", " ").split()):
        found = _CPU_RANGE.fullmatch(part)
        if not found or not (first := int(found[1])) <= (last := int(found[2] or first)) <= MAX_INDEX:
            raise block.error(key, f"CPU numbers up to {MAX_INDEX}, or ranges such as 0-3")
        mask |= (2 << last) - (1 << first)
    return mask


def _devices(node: Block, conventions: Conventions) -> list[Device]:
    listed = mark_gpus([_pci_device(block) for block in node.blocks("pci_devices")], conventions.gpus)
    devices = {device.address: device for device in listed}
    nics = node.blocks("nic_info") if node.text("sriov_enabled").lower() != "false" else []
    for nic in nics:
        if count := nic.count("num_vfs"):
            address = _address(nic, "pci_slot")
            device = devices.get(address, Device(address, _cell_number(nic)))
            devices[address] = device._replace(virtual_functions=count, is_gpu=False)
    # These are already offered as their NIC's SRIOV_NET_VF.
    counted = {address for nic in nics for address in _virtual_function_addresses(nic)}
    return [device for device in devices.values() if device.virtual_functions or device.address not in counted]


def _pci_device(block: Block) -> Device:
    address, vendor = _address(block, "hw_path"), _pci_id(block, "vendor_id")
    return Device(address, _cell_number(block), vendor, _pci_id(block, "product_id"), block.text("product_name"))


def _virtual_function_addresses(nic: Block) -> Iterator[str]:
    for function in nic.items("vf_list"):
        for value in function.values() if isinstance(function, dict) else [function]:
            if address := _full_address(str(value)):
                yield address


def _full_address(text: str) -> str | None:
    found = _PCI_ADDRESS.fullmatch(text.lower())
    return f"{found[1] or '0000'}:{found[2]}" if found else None


def _address(block: Block, key: str) -> str:
    if address := _full_address(block.text(key)):
        return address
    raise block.error(key, "a PCI address such as 0000:3b:00.0")


def _pci_id(block: Block, key: str) -> str:
    if found := _PCI_ID.fullmatch(block.text(key).lower()):
        return found[1].zfill(4)
    raise block.error(key, "four hexadecimal digits")


def _cell_number(device: Block) -> int | None:
    return None if device.text("numa_node") in ("", "-1") else device.count("numa_node")
