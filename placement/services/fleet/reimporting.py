"""Lays a hardware import over the providers that exist, so that it changes only what the hardware decides."""

import re
from collections.abc import Iterator, Mapping

from placement.db.core.transaction import Transaction
from placement.db.store import providers
from placement.fleet import Fleet, ProviderSpec
from placement.model.inventory import Inventory
from placement.model.records import ProviderRecord
from placement.services.fleet.finding import Found
from placement.services.fleet.merging import over_stored, within_limits
from placement.services.fleet.stored import NOTHING, name_of

_PART = re.compile(r"(.+)_(?:NUMA[0-9]+|[0-9A-F]{4,8}:[0-9A-F]{2}:[0-9A-F]{2}\.[0-7])", re.DOTALL)
_PAGES = re.compile("CUSTOM_HUGEPAGES_([0-9]+)([KMG])")
_PAGE_KIB = {"K": 1, "M": 2**10, "G": 2**20}
_PCI_IDS = re.compile("CUSTOM_PCI_[0-9A-F]{4}_[0-9A-F]{4}")
_CLASSES = re.compile(f"VCPU|PCPU|MEMORY_MB|PGPU|SRIOV_NET_VF|{_PAGES.pattern}|{_PCI_IDS.pattern}")
_ATTRIBUTES = ("cpuset", "pci_address", "index")
_DECORT_TRAITS = re.compile("HW_CPU_X86_.*|COMPUTE_STATUS_DISABLED")
_DECORT_FIELDS: Mapping[str, tuple[str, ...]] = {
    "VCPU": ("reserved", "allocation_ratio"),
    "MEMORY_MB": ("reserved", "allocation_ratio"),
    "PCPU": ("reserved",),
}


def vanished_parts(tx: Transaction, fleet: Fleet, existing: Found) -> Iterator[tuple[ProviderRecord, ProviderSpec]]:
    """Yields each cell or device that its host's import no longer lists, with an entry that offers nothing."""
    sources = {spec.name: spec.imported for spec in fleet.providers if spec.imported}
    roots = {name_of(record): record.root_id for record in existing.listed if name_of(record) in sources}
    mentioned = {record.id for record in existing.under_new_names()}
    for record in providers.in_trees(tx, set(roots.values())):
        part = _PART.fullmatch(name_of(record))
        if part and roots.get(part[1]) == record.root_id and record.id not in mentioned:
            yield record, ProviderSpec(part[0], inventories={}, attributes={}, imported=sources[part[1]])


def reimported(spec: ProviderSpec, now: ProviderSpec) -> ProviderSpec:
    """Returns the imported entry together with all that others have given the provider."""
    old_ids, new_ids = (set(filter(_PCI_IDS.fullmatch, one.traits or ())) for one in (now, spec))
    if old_ids and new_ids and old_ids.isdisjoint(new_ids):
        # Another model is in the slot, so what was said of the old device no longer holds.
        return spec
    if spec.attributes is not None:
        added = {key: value for key, value in (now.attributes or {}).items() if key not in _ATTRIBUTES}
        spec = spec._replace(attributes=within_limits(spec.name, {**added, **spec.attributes}))
    labels, traits, inventories = spec.labels, spec.traits, spec.inventories
    if labels is not None:
        labels = {**(now.labels or {}), **labels}
    if traits is not None:
        others = now.traits or NOTHING
        traits |= {one for one in others if spec.imported != "decort" or not _DECORT_TRAITS.fullmatch(one)}
    if inventories is not None:
        held = now.inventories or {}
        if spec.imported == "hwloc3" and "MEMORY_MB" in inventories:
            inventories = {**inventories, **{name: one for name, one in held.items() if _PAGES.fullmatch(name)}}
            spec = spec._replace(inventories=inventories)
        inventories = {name: one for name, one in held.items() if not _CLASSES.fullmatch(name)} | {
            name: _inventory(name, spec, held) for name in inventories
        }
    return spec._replace(labels=labels, traits=traits, inventories=inventories)


def _inventory(name: str, spec: ProviderSpec, held: Mapping[str, Inventory]) -> Inventory:
    """Returns the imported inventory, merged with the stored one.

    DECORT knows reserves and ratios. hwloc knows neither, except the memory that hugepages take.
    """
    given = spec.inventories or {}
    wanted = given[name]
    if name not in held:
        return wanted
    merged = over_stored(wanted, held[name])
    if spec.imported == "decort":
        known = _DECORT_FIELDS.get(name, ("reserved",) if _PAGES.fullmatch(name) else ())
        return merged._replace(**{field: getattr(wanted, field) for field in known})
    if name == "MEMORY_MB":
        reserved = held[name].reserved - _hugepage_mb(held) + _hugepage_mb(given)
        return merged._replace(reserved=min(wanted.total, max(wanted.reserved, reserved)))
    return merged


def _hugepage_mb(inventories: Mapping[str, Inventory]) -> int:
    sizes = ((_PAGES.fullmatch(name), one.total) for name, one in inventories.items())
    return sum(int(size[1]) * _PAGE_KIB[size[2]] * count for size, count in sizes if size) // 2**10
