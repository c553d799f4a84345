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
    is_gpu: bool = False
    virtual_functions: int = 0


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
