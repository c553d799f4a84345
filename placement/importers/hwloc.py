"""Reads the XML that hwloc's `lstopo` writes, in formats 1, 2 and 3."""

import codecs
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from placement.importers.machine import MAX_INDEX, MIB, Cell, Device, Machine, Pages
from placement.model.errors import Invalid

_FORMATS = ("1", "2", "3")
_EVERYTHING = -1
_ENDLESS_WORD = "0xf...f"
_WORD = re.compile(r"(0x)?[0-9a-f]{1,8}|")
_WORD_BITS = 32
_PCI_TYPE = re.compile(r"([0-9a-f]{4})\s+\[([0-9a-f]{4}):([0-9a-f]{4})\]")

_DISPLAY_CLASS = "03"
_KEPT_CLASSES = ("02", _DISPLAY_CLASS, "12", "0b40", "0c06", "0108")
"""Network, display, accelerator, co-processor, InfiniBand and NVMe."""
_MANAGEMENT_CONSOLES = {("0300", "1a03"), ("0300", "102b")}


def read_hwloc(data: bytes, name: str) -> Machine:
    root = _root_object(data)
    _required(root, "cpuset")
    cpus = _mask(root, "cpuset") & _mask(root, "allowed_cpuset") & _mask(root, "online_cpuset")
    if cpus < 0:
        raise Invalid("The machine's cpuset has no end.")
    nodes = [node for node in root.iter("object") if node.get("type") == "NUMANode"]
    cells = _cells(nodes, _mask(root, "allowed_nodeset"), cpus) if nodes else [_cell(0, root, cpus)]
    kept = sum(1 << cell.number for cell in cells)
    devices = (_device(element, nodeset & kept) for element, nodeset in _pci_objects(root))
    return Machine(name, cpus, cells, [device for device in devices if device])


def _root_object(data: bytes) -> Element:
    # PowerShell's redirection saves UTF-16, and leaves the declaration saying UTF-8.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        topology: Element = fromstring(data.decode("utf-16") if is_utf16 else data)
    except DefusedXmlException:
        raise Invalid("The XML declares entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise Invalid(f"Malformed XML: {error}. Write the file with: lstopo --of xml") from None
    root = topology.find("object")
    if topology.tag != "topology" or root is None:
        raise Invalid("This is not an hwloc topology. Write one with: lstopo --of xml")
    version = topology.get("version", "1")
    if version.partition(".")[0] not in _FORMATS:
        raise Invalid(f"hwloc format {version[:20]!r} is not supported; formats {', '.join(_FORMATS)} are.")
    return root


def _cells(nodes: list[Element], allowed: int, cpus: int) -> list[Cell]:
    cells: dict[int, Cell] = {}
    for node in nodes:
        number = _number(node, "os_index")
        if number in cells or number > MAX_INDEX:
            raise Invalid(f"NUMANode {number}: os_index must be unique and at most {MAX_INDEX}.")
        cells[number] = _cell(number, node, cpus)
    return [cell for cell in cells.values() if allowed >> cell.number & 1]


def _cell(number: int, node: Element, cpus: int) -> Cell:
    pages = sorted(Pages(_number(page, "size"), _number(page, "count")) for page in node.findall("page_type"))
    memory = _number(node, "local_memory") if "local_memory" in node.attrib else 0
    # The smallest size is the base page, whatever it is.
    return Cell(number, _mask(node, "cpuset") & cpus, memory // MIB, pages[1:])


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


def _device(element: Element, cells: int) -> Device | None:
    found = _PCI_TYPE.match(_required(element, "pci_type").lower())
    if not found:
        raise _unreadable(element, "pci_type")
    pci_class, vendor, product = found.groups()
    if not pci_class.startswith(_KEPT_CLASSES) or (pci_class, vendor) in _MANAGEMENT_CONSOLES:
        return None
    facts = {info.get("name"): info.get("value", "") for info in element.iter("info")}
    return Device(
        _required(element, "pci_busid"),
        cells.bit_length() - 1 if cells.bit_count() == 1 else None,
        vendor,
        product,
        model=facts.get("GPUModel") or facts.get("PCIDevice", ""),
        is_gpu=pci_class.startswith(_DISPLAY_CLASS),
    )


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
