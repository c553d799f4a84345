"""Decides which PCI devices are GPUs. Drawing a screen is not enough: it takes evidence that a device computes."""

import re
from collections.abc import Mapping, Sequence

from more_itertools import map_reduce

from placement.importers.machine import DISPLAY_CLASS, Device

Verdicts = Mapping[str, bool]
"""The operator's word on whether a `vendor:product` is a GPU, which outranks all evidence."""

_3D_CONTROLLER = "0302"
_GPU_CLASSES = (DISPLAY_CLASS, "1200")
"""AMD's Instinct cards call themselves processing accelerators."""
_COMPUTING_PRODUCTS = {
    # From Fermi on. The gaps hold NVSwitches, bridges, and sound and USB controllers.
    "10de": ("06c0-06df", "0dc0-0dff", "0e22-0e3f", "0f00-0f1f", "0fc0-10df", "1100-1abf", "1b00-227f", "2300-ffff"),
    # Radeon cards from HD 5000 on, and Instinct.
    "1002": ("6600-6fff", "7300-77ff"),
    # Data Center GPU Max, DG1, Arc A and Flex, Arc B.
    "8086": ("0bd0-0bdb", "4905-4909", "5690-56c2", "e202-e22f"),
}
_NAMED_AS_SOMETHING_ELSE = re.compile("switch|bridge|audio|usb", re.IGNORECASE)


def mark_gpus(devices: Sequence[Device], verdicts: Verdicts) -> list[Device]:
    """The devices of one machine, with `is_gpu` and `number` set."""
    gpus = _gpus(devices, verdicts)
    # The vendor's tools also count a card that the operator has ruled out.
    cards = gpus | _gpus(devices, {})
    indexes = _indexes([device for device in devices if device.address in cards])
    return [one._replace(is_gpu=one.address in gpus, number=indexes.get(one.address)) for one in devices]


def _gpus(devices: Sequence[Device], verdicts: Verdicts) -> set[str]:
    likely = [device for device in devices if verdicts.get(device.ids, _is_gpu_model(device))]
    gpus = {device.address for device in likely} - _virtual_functions(likely)
    return gpus | {device.address for device in devices if device.has_gpu_runtime and verdicts.get(device.ids, True)}


def _indexes(cards: Sequence[Device]) -> dict[str, int | None]:
    """Numbers each vendor's cards by address. Where the driver gave numbers, a card that it does not list has none."""
    found: dict[str, int | None] = {}
    in_order = sorted(cards, key=lambda one: (len(one.address), one.address.lower()))
    for own in map_reduce(in_order, lambda one: one.vendor).values():
        is_numbered = any(one.number is not None for one in own)
        found |= {one.address: one.number if is_numbered else rank for rank, one in enumerate(own)}
    return found


def _is_gpu_model(device: Device) -> bool:
    """For a GPU that no runtime lists, as when it is bound to VFIO."""
    if device.pci_class == _3D_CONTROLLER:
        return True
    spans = (span.split("-") for span in _COMPUTING_PRODUCTS.get(device.vendor, ()))
    if not any(first <= device.product <= last for first, last in spans):
        return False
    if device.pci_class:
        return device.pci_class.startswith(_GPU_CLASSES)
    return not _NAMED_AS_SOMETHING_ELSE.search(device.model)


def _virtual_functions(likely: Sequence[Device]) -> set[str]:
    """With SR-IOV, one card fills its bus with functions that look like it. Only the first is the GPU.

    A virtual machine may have several whole GPUs on one bus, but each is then a function 0.
    """
    addresses = {device.address for device in likely}
    divided = {device.bus for device in likely if not device.address.endswith(".0")}
    cards = {bus: first for bus in divided if (first := f"{bus}:00.0") in addresses}
    return {device.address for device in likely if cards.get(device.bus, device.address) != device.address}
