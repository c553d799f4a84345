"""Builds the provider tree of a machine, the same for every importer."""

import re

from more_itertools import consecutive_groups

from placement.importers.machine import GIB, KIB, MIB, Cell, Device, Machine, divide_cpus
from placement.model.errors import Invalid
from placement.model.inventory import Inventory
from placement.model.names import MAX_NAME_LENGTH
from placement.model.provider_spec import ProviderSpec

_CELL_TRAITS = frozenset({"HW_NUMA_ROOT"})


def providers_of(machine: Machine) -> list[ProviderSpec]:
    """The host, its cells, then its devices."""
    cells = sorted(machine.cells, key=lambda cell: cell.number)
    cell_names = {cell.number: f"{machine.name}_NUMA{cell.number}" for cell in cells}
    cpus, loose_cpus = divide_cpus(machine.cpus, cells)
    reserved_mb = _divide_reserved_memory(machine)
    on_host = _cpu_inventories(machine, loose_cpus)
    providers = [
        ProviderSpec(
            machine.name,
            uuid=machine.uuid,
            labels=machine.labels or None,
            traits=machine.traits,
            inventories=on_host or None,
            attributes=_cpu_attributes(machine, loose_cpus) or None,
        )
    ]
    for cell in cells:
        held = _cpu_inventories(machine, cpus[cell.number]) | _memory(machine, cell, reserved_mb[cell.number])
        spec = ProviderSpec(cell_names[cell.number], machine.name, traits=_CELL_TRAITS, inventories=held)
        providers.append(spec._replace(attributes=_cpu_attributes(machine, cpus[cell.number])))
    for device in sorted(machine.devices, key=lambda device: device.address.upper()):
        parent = machine.name if device.cell is None else cell_names.get(device.cell, machine.name)
        name = f"{machine.name}_{device.address.upper()}"
        spec = ProviderSpec(name, parent, traits=_model_traits(device), inventories=_device_inventories(device))
        providers.append(spec._replace(attributes=_device_attributes(device)))
    return providers


def _divide_reserved_memory(machine: Machine) -> dict[int, int]:
    """In proportion to each cell's ordinary memory, so that the shares add up exactly."""
    ordinary = {cell.number: cell.memory_mb - cell.hugepage_mb for cell in machine.cells}
    wanted, available = machine.reserved_memory_mb, sum(ordinary.values())
    if wanted > available or any(size < 0 for size in ordinary.values()):
        raise Invalid(f"{machine.name!r} has less memory than its hugepages and reserved RAM take. Check the units.")
    shares = {}
    for number, size in ordinary.items():
        shares[number] = wanted * size // available if size else 0
        wanted -= shares[number]
        available -= size
    return shares


def _cpu_inventories(machine: Machine, cpus: int) -> dict[str, Inventory]:
    kinds = [("VCPU", cpus & ~machine.isolated_cpus, machine.cpu_ratio), ("PCPU", cpus & machine.isolated_cpus, 1.0)]
    return {
        name: Inventory(mask.bit_count(), (mask & machine.reserved_cpus).bit_count(), allocation_ratio=ratio)
        for name, mask, ratio in kinds
        if mask
    }


def _cpu_attributes(machine: Machine, cpus: int) -> dict[str, str]:
    """Returns the CPUs that a provider offers, as the list that taskset and cgroups take."""
    offered = cpus & ~machine.reserved_cpus
    runs = map(list, consecutive_groups(cpu for cpu in range(offered.bit_length()) if offered >> cpu & 1))
    text = ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return {"cpuset": text} if text else {}


def _device_attributes(device: Device) -> dict[str, str]:
    index = {"index": str(device.number)} if device.is_gpu and device.number is not None else {}
    return {"pci_address": device.address.lower(), **index}


def _memory(machine: Machine, cell: Cell, reserved_mb: int) -> dict[str, Inventory]:
    held = {_page_class(pages.size): Inventory(pages.total, pages.reserved) for pages in cell.hugepages}
    held["MEMORY_MB"] = Inventory(cell.memory_mb, cell.hugepage_mb + reserved_mb, allocation_ratio=machine.memory_ratio)
    return {name: inventory for name, inventory in held.items() if inventory.total}


def _page_class(size: int) -> str:
    unit, letter = (GIB, "G") if size % GIB == 0 else (MIB, "M") if size % MIB == 0 else (KIB, "K")
    return f"CUSTOM_HUGEPAGES_{size // unit}{letter}"


def _device_inventories(device: Device) -> dict[str, Inventory]:
    if device.is_gpu:
        return {"PGPU": Inventory(1)}
    if device.virtual_functions:
        return {"SRIOV_NET_VF": Inventory(device.virtual_functions)}
    return {_pci_name(device): Inventory(1)}


def _model_traits(device: Device) -> frozenset[str] | None:
    """The ids are the same everywhere; the model's name depends on the PCI database that the source had."""
    traits = {_pci_name(device)} if device.vendor else set()
    if words := re.findall("[A-Z0-9]+", device.model.upper()):
        traits.add("_".join(["CUSTOM", *words])[:MAX_NAME_LENGTH])
    return frozenset(traits) or None


def _pci_name(device: Device) -> str:
    return f"CUSTOM_PCI_{device.vendor}_{device.product}".upper()
