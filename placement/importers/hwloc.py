"""Reads the XML that hwloc's `lstopo` writes, in formats 1, 2 and 3."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, fromstring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from placement.importers.gpus import Verdicts, mark_gpus
from placement.importers.machine import DISPLAY_CLASS, MAX_INDEX, MIB, Cell, Device, Machine, Pages, doubtful_memory
from placement.model.errors import Invalid

_FORMATS = ("1", "2", "3")
_EVERYTHING = -1
_ENDLESS_WORD = "0xf...f"
_WORD = re.compile(r"(0x)?[0-9a-f]{1,8}|")
_WORD_BITS = 32
_PCI_TYPE = re.compile(r"([0-9a-f]{4})\s+\[([0-9a-f]{4}):([0-9a-f]{4})\]")

_KEPT_CLASSES = ("02", DISPLAY_CLASS, "12", "0b40", "0c06", "0108")
"""Network, display, accelerator, co-processor, InfiniBand and NVMe."""
_MANAGEMENT_CONSOLES = {("0300", "1a03"), ("0300", "102b")}
_GPU_RUNTIME = re.compile("(cuda|nvml|rsmi|ze)[0-9]")
"""The names of OS devices. Their type does not tell: every console's `card0` is a "GPU" too."""
_NUMBERED_GPU = re.compile("(?:nvml|rsmi)([0-9]{1,5})")
"""CUDA's own numbers are left aside: they depend on the environment in which lstopo ran."""

_GPU_MEMORY = "GPUMemory"
_HOST_MEMORY = ("DRAM", "HBM", "MCDRAM", "NVM", "CXL-DRAM", "CXL-NVM")


class Corrections(NamedTuple):
    """What the operator knows and the file does not."""

    gpus: Verdicts = MappingProxyType({})
    skipped_cells: Collection[int] = ()
    hugepages: Sequence[tuple[int, Pages]] = ()
    """Each with the number of its cell."""


_UNCORRECTED = Corrections()


def read_hwloc(data: bytes, name: str, corrections: Corrections = _UNCORRECTED) -> Machine:
    topology, root = _topology(data)
    _required(root, "cpuset")
    cpus = _mask(root, "cpuset") & _mask(root, "allowed_cpuset") & _mask(root, "online_cpuset")
    if cpus < 0:
        raise Invalid("The machine's cpuset has no end.")
    nodes = [node for node in root.iter("object") if node.get("type") == "NUMANode"]
    cells = _cells(nodes, _mask(root, "allowed_nodeset"), cpus) if nodes else [_cell(0, root, cpus)]
    cells = _corrected(cells, corrections)
    kept = sum(1 << cell.number for cell in cells)
    functions = (_device(element, nodeset & kept) for element, nodeset in _pci_objects(root))
    devices = [device for device in mark_gpus(list(functions), corrections.gpus) if _is_kept(device)]
    uncounted = [] if corrections.hugepages else list(_hugepage_warnings(topology))
    warnings = [
        *(f"{doubt} To leave them out: --skip-cell {cell}" for cell, doubt in doubtful_memory(cpus, cells).items()),
        *_display_warnings(devices, corrections.gpus),
        *uncounted,
    ]
    return Machine(name, cpus, cells, devices, counts_hugepages=not uncounted, warnings=warnings)


def _topology(data: bytes) -> tuple[Element, Element]:
    """The document's element, and the machine's."""
    # Given an encoding, expat heeds a byte-order mark but not the declaration, which PowerShell's UTF-16 leaves wrong.
    try:
        topology = fromstring(data, DefusedXMLParser(target=TreeBuilder(), encoding="utf-8"))
    except DefusedXmlException:
        raise Invalid("The XML declares entities, which are never expanded.") from None
    except ParseError as error:
        raise Invalid(f"Malformed XML: {error}. Write the file with: lstopo --of xml") from None
    root = topology.find("object")
    if topology.tag != "topology" or root is None:
        raise Invalid("This is not an hwloc topology. Write one with: lstopo --of xml")
    version = topology.get("version", "1")
    if version.partition(".")[0] not in _FORMATS:
        raise Invalid(f"hwloc format {version[:20]!r} is not supported; formats {', '.join(_FORMATS)} are.")
    return topology, root


def _cells(nodes: list[Element], allowed: int, cpus: int) -> list[Cell]:
    by_number: dict[int, Element] = {}
    for node in nodes:
        number = _number(node, "os_index")
        if number in by_number or number > MAX_INDEX:
            raise Invalid(f"NUMANode {number}: os_index must be unique and at most {MAX_INDEX}.")
        by_number[number] = node
    return [
        _cell(number, node, cpus)
        for number, node in by_number.items()
        if allowed >> number & 1 and _subtype(node) != _GPU_MEMORY
    ]


def _cell(number: int, node: Element, cpus: int) -> Cell:
    pages = sorted(Pages(_number(page, "size"), _number(page, "count")) for page in node.findall("page_type"))
    memory = _number(node, "local_memory") if "local_memory" in node.attrib else 0
    local = _mask(node, "cpuset") & cpus
    has_only_disallowed_cpus = not local and any(_mask(node, key) > 0 for key in ("cpuset", "complete_cpuset"))
    # The smallest size is the base page, whatever it is.
    return Cell(number, local, memory // MIB, pages[1:], has_only_disallowed_cpus or _subtype(node) in _HOST_MEMORY)


def _subtype(node: Element) -> str:
    """Format 1 has it among the facts."""
    return node.get("subtype") or _facts(node.findall("info")).get("Type", "")


def _corrected(cells: list[Cell], corrections: Corrections) -> list[Cell]:
    by_number = {cell.number: cell for cell in cells}
    named = {*corrections.skipped_cells, *(number for number, pages in corrections.hugepages if pages.total)}
    if unknown := named - by_number.keys():
        raise Invalid(f"There is no cell {min(unknown)}. The cells are: {', '.join(map(str, sorted(by_number)))}.")
    for number, stated in corrections.hugepages:
        if cell := by_number.get(number):
            others = [pages for pages in cell.hugepages if pages.size != stated.size]
            by_number[number] = cell._replace(hugepages=[*others, stated])
    return [cell for number, cell in by_number.items() if number not in corrections.skipped_cells]


def _hugepage_warnings(topology: Element) -> Iterator[str]:
    """hwloc 3 lists the sizes of pages, but no longer counts them."""
    sizes = _facts(topology.iter("info")).get("PageSizes")
    may_have_some = topology.get("version", "").startswith("3") if sizes is None else "," in sizes
    if may_have_some and topology.find(".//page_type") is None:
        yield (
            "hwloc 3 does not count hugepages, so hugepages that you do not state are offered as ordinary memory. "
            "State them with --hugepages CELL:SIZE=COUNT. If there are none, give --hugepages 0:2M=0"
        )


def _display_warnings(devices: Sequence[Device], verdicts: Verdicts) -> Iterator[str]:
    doubted = {device.ids for device in devices if device.pci_class.startswith(DISPLAY_CLASS)}
    for ids in sorted(doubted.difference(verdicts, (device.ids for device in devices if device.is_gpu))):
        yield (
            f"Nothing shows that the display device {ids} can run compute work, so it is not counted as a PGPU. "
            f"To count the device, give --gpu {ids}"
        )


def _pci_objects(root: Element) -> Iterator[tuple[Element, int]]:
    """Each PCI function, with the nodeset of its nearest ancestor that has one."""
    waiting = [(root, _EVERYTHING)]
    while waiting:
        element, nodeset = waiting.pop()
        if element.get("type") == "PCIDev":
            yield element, nodeset
        elif "nodeset" in element.attrib:
            nodeset = _mask(element, "nodeset")
        waiting += [(child, nodeset) for child in element.findall("object")]


def _device(element: Element, cells: int) -> Device:
    found = _PCI_TYPE.match(_required(element, "pci_type").lower())
    if not found:
        raise _unreadable(element, "pci_type")
    pci_class, vendor, product = found.groups()
    software = element.findall("object")
    facts = _facts(info for owner in (element, *software) for info in owner.findall("info"))
    numbers = [named[1] for one in software if (named := _NUMBERED_GPU.fullmatch(one.get("name", "")))]
    return Device(
        _required(element, "pci_busid").lower(),
        cells.bit_length() - 1 if cells.bit_count() == 1 else None,
        vendor,
        product,
        model=facts.get("GPUModel") or facts.get("PCIDevice", ""),
        pci_class=pci_class,
        has_gpu_runtime=facts.get("OpenCLDeviceType") == "GPU"
        or any(_GPU_RUNTIME.match(one.get("name", "")) for one in software),
        number=int(numbers[0]) if numbers else None,
    )


def _is_kept(device: Device) -> bool:
    is_console = (device.pci_class, device.vendor) in _MANAGEMENT_CONSOLES
    return device.is_gpu or (device.pci_class.startswith(_KEPT_CLASSES) and not is_console)


def _facts(infos: Iterable[Element]) -> Mapping[str, str]:
    return {info.get("name", ""): info.get("value", "") for info in infos}


def _mask(element: Element, attribute: str) -> int:
    """Comma-separated 32-bit words, highest first. A missing mask restricts nothing."""
    words = [word.strip() for word in element.get(attribute, _ENDLESS_WORD).lower().split(",")]
    mask, words = (_EVERYTHING, words[1:]) if words[0] == _ENDLESS_WORD else (0, words)
    if len(words) * _WORD_BITS > MAX_INDEX + 1 or not all(map(_WORD.fullmatch, words)):
        raise _unreadable(element, attribute)
    for word in words:
        mask = mask << _WORD_BITS | int(word or "0", 16)
    return mask


def _number(element: Element, attribute: str) -> int:
    text = _required(element, attribute)
    if not re.fullmatch("[0-9]{1,20}", text):
        raise _unreadable(element, attribute)
    return int(text)


def _required(element: Element, attribute: str) -> str:
    if attribute not in element.attrib:
        raise Invalid(f"{_described(element)} has no {attribute}.")
    return element.attrib[attribute].strip()


def _unreadable(element: Element, attribute: str) -> Invalid:
    return Invalid(f"{_described(element)}: cannot read {attribute}={element.attrib[attribute][:80]!r}.")


def _described(element: Element) -> str:
    identity = element.get("pci_busid") or element.get("os_index", "")
    return f"{element.get('type', element.tag)} {identity}".strip()[:80]
