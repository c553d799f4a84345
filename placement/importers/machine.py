"""A machine as every importer describes it. Sets of CPUs are bit masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

MAX_FILE_BYTES = 128 * 2**20
MAX_INDEX = 2**16 - 1
"""The highest number of a CPU or a cell, which bounds the size of a mask."""

KIB = 2**10
MIB = 2**20
GIB = 2**30

DISPLAY_CLASS = "03"


class Pages(NamedTuple):
    size: int
    """In bytes."""
    total: int
    reserved: int = 0


class Cell(NamedTuple):
    number: int
    cpus: int
    memory_mb: int
    """Hugepages included."""
    hugepages: Sequence[Pages] = ()
    is_host_memory: bool = False
    """True when the source says so, which matters only if the cell has no CPUs."""

    @property
    def hugepage_mb(self) -> int:
        return sum(pages.size * pages.total for pages in self.hugepages) // MIB


class Device(NamedTuple):
    address: str
    cell: int | None
    """None when the device is local to several cells, or to none."""
    vendor: str = ""
    product: str = ""
    model: str = ""
    pci_class: str = ""
    """Four hexadecimal digits, or empty when the source does not say."""
    has_gpu_runtime: bool = False
    """Whether a compute runtime, such as CUDA, lists it as a GPU."""
    is_gpu: bool = False
    virtual_functions: int = 0
    number: int | None = None
    """A GPU's index in its vendor's tools, such as nvidia-smi."""

    @property
    def ids(self) -> str:
        return f"{self.vendor}:{self.product}"

    @property
    def bus(self) -> str:
        return self.address.rpartition(":")[0]


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    cpus: int
    cells: Sequence[Cell]
    devices: Sequence[Device]
    uuid: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    traits: frozenset[str] | None = None
    """None when the source knows nothing of the host's traits."""
    cpu_ratio: float = 1.0
    memory_ratio: float = 1.0
    reserved_cpus: int = 0
    isolated_cpus: int = 0
    reserved_memory_mb: int = 0
    counts_hugepages: bool = True
    warnings: Sequence[str] = ()
    """What the source leaves in doubt, and the operator should check."""


def divide_cpus(cpus: int, cells: Sequence[Cell]) -> tuple[dict[int, int], int]:
    """Each CPU goes to the narrowest cell that has it, then to the lowest. Also gives those that no cell has."""
    shares = {}
    for cell in sorted(cells, key=lambda cell: (cell.cpus.bit_count(), cell.number)):
        shares[cell.number] = cell.cpus & cpus
        cpus &= ~cell.cpus
    return shares, cpus


def doubtful_memory(cpus: int, cells: Sequence[Cell]) -> dict[int, str]:
    """A warning for each cell, by number, whose memory may be a device's."""
    shares, _ = divide_cpus(cpus, cells)
    return {
        cell.number: f"Cell {cell.number} has no CPUs of its own, so its {cell.memory_mb:,} MiB may be a GPU's. "
        "They are counted as MEMORY_MB."
        for cell in cells
        if cpus and cell.memory_mb and not shares[cell.number] and not cell.is_host_memory
    }
