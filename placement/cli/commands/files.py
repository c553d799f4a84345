"""Files named on the command line."""

import contextlib
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from placement.cli.output import terminal
from placement.client import ClusterSpec, Constraints
from placement.model.errors import TooLarge

if TYPE_CHECKING:
    from placement.fleet import Fleet

STANDARD_INPUT = "-"


def read_file(path: str, max_bytes: int) -> tuple[str, bytes]:
    """The name to use in messages, and the content."""
    source = "standard input" if path == STANDARD_INPUT else path
    with contextlib.nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else open(path, "rb") as stream:
        data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise TooLarge(f"{source}: The file is larger than {max_bytes:,} bytes.")
    return source, data


def read_fleet_files(paths: Sequence[str]) -> "Fleet":
    from placement.fleet import DEFAULT_LIMITS, read_fleet

    files = [read_file(path, DEFAULT_LIMITS.max_bytes) for path in paths]
    with terminal.progress("Reading"):
        return read_fleet(files)


def read_cluster_file(path: str) -> ClusterSpec:
    from placement.cli.commands.cluster_file import read_cluster
    from placement.cli.commands.shaped_file import LIMITS

    return read_cluster(*read_file(path, LIMITS.max_bytes))


def read_constraints_file(path: str) -> dict[str, Constraints]:
    from placement.cli.commands.constraints_file import read_constraints
    from placement.cli.commands.shaped_file import LIMITS

    return read_constraints(*read_file(path, LIMITS.max_bytes))
