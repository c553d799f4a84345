"""`placement import`: prints a fleet document for real hardware. It talks to no server."""

import argparse
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from placement.cli.commands import import_nova
from placement.cli.commands.files import read_file
from placement.cli.commands.formats import add_format_option
from placement.cli.output import terminal
from placement.importers.machine import GIB, KIB, MAX_FILE_BYTES, MIB, Machine, Pages
from placement.model.errors import Invalid
from placement.model.provider_spec import Importer

_UNITS = {"B": 1, "KiB": KIB, "MiB": MIB, "GiB": GIB}
_PAGE_UNITS = {"k": KIB, "m": MIB, "g": GIB}
_HUGEPAGES = re.compile(r"([0-9]{1,9}):([1-9][0-9]{0,8})([kmg])(?:i?b)?=([0-9]{1,9})")
_PCI_IDS = re.compile("[0-9a-f]{4}:[0-9a-f]{4}")
_HOSTS_NAMED = 3

_HWLOC_EXAMPLES = """\
  lstopo --of xml - | placement import hwloc - --name node1 | placement apply -
  placement import hwloc node1.xml --name node1 --format json
  placement import hwloc node1.xml --name node1 --hugepages 0:1G=16 --hugepages 1:1G=16
"""
_DECORT_EXAMPLES = """\
  terraform show -json | placement import decort - | placement apply - --check --diff
  placement import decort state.json --memory-unit KiB --enabled-status ENABLED --enabled-status ONLINE
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "import",
        help="print a fleet file for real hardware, or for Nova's provider.yaml",
        description="Print a fleet file for real hardware, or for Nova's provider.yaml.\n"
        "Nothing changes until it is applied.",
        epilog=f"examples:\n{_HWLOC_EXAMPLES}{_DECORT_EXAMPLES}{import_nova.EXAMPLES}",
    )
    sources = parser.add_subparsers(title="sources", metavar="SOURCE", required=True)

    hwloc = _add_source(sources, "hwloc", "one machine, from `lstopo --of xml`", _HWLOC_EXAMPLES)
    hwloc.add_argument("--name", required=True, help="the host's provider name")
    hwloc.add_argument(
        "--hugepages",
        action="append",
        default=[],
        type=_hugepages,
        metavar="CELL:SIZE=COUNT",
        help="a cell's hugepages, which hwloc 3 does not count; may be repeated",
    )
    hwloc.add_argument(
        "--skip-cell",
        action="append",
        default=[],
        type=int,
        metavar="CELL",
        help="leave out a cell whose memory is not the host's; may be repeated",
    )
    hwloc.set_defaults(read=_read_hwloc)

    decort = _add_source(sources, "decort", "DECORT nodes, from `terraform show -json`", _DECORT_EXAMPLES)
    decort.add_argument("--memory-unit", choices=_UNITS, default="MiB", help="(default: %(default)s)")
    decort.add_argument("--hugepage-unit", choices=("pages", *_UNITS), default="pages", help="(default: %(default)s)")
    decort.add_argument(
        "--enabled-status",
        action="append",
        metavar="STATUS",
        help="a node status that means in service; may be repeated (default: ENABLED)",
    )
    decort.set_defaults(read=_read_decort)

    import_nova.register(sources)


def _add_source(sources: Any, name: str, what: str, examples: str) -> Any:
    description = f"Print a fleet file for {what}."
    parser = sources.add_parser(name, help=what, description=description, epilog=f"examples:\n{examples}")
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    add_format_option(parser)
    for option, meaning in ("--gpu", "is a GPU"), ("--not-gpu", "is no GPU"):
        parser.add_argument(
            option,
            action="append",
            default=[],
            type=_pci_ids,
            metavar="VENDOR:PRODUCT",
            help=f"a PCI device that {meaning}, whatever the file suggests; may be repeated",
        )
    parser.set_defaults(run=run, importer=name)
    return parser


def _pci_ids(text: str) -> str:
    if not _PCI_IDS.fullmatch(text.lower()):
        raise argparse.ArgumentTypeError(f"{text!r} is not VENDOR:PRODUCT as `lspci -nn` shows it, such as 10de:2335")
    return text.lower()


def _hugepages(text: str) -> tuple[int, Pages]:
    if not (found := _HUGEPAGES.fullmatch(text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not CELL:SIZE=COUNT, such as 0:2M=512 or 1:1G=16")
    cell, size, unit, count = found.groups()
    return int(cell), Pages(int(size) * _PAGE_UNITS[unit], int(count))


def _gpu_verdicts(args: argparse.Namespace) -> dict[str, bool]:
    if both := set(args.gpu).intersection(args.not_gpu):
        raise Invalid(f"{min(both)} is given to both --gpu and --not-gpu.")
    return dict.fromkeys(args.gpu, True) | dict.fromkeys(args.not_gpu, False)


def _read_hwloc(data: bytes, args: argparse.Namespace) -> list[Machine]:
    from placement.importers.hwloc import Corrections, read_hwloc

    return [read_hwloc(data, args.name, Corrections(_gpu_verdicts(args), args.skip_cell, args.hugepages))]


def _read_decort(data: bytes, args: argparse.Namespace) -> list[Machine]:
    from placement.importers.decort import Conventions, read_decort

    conventions = Conventions(_UNITS[args.memory_unit], _UNITS.get(args.hugepage_unit), gpus=_gpu_verdicts(args))
    if args.enabled_status:
        conventions = conventions._replace(enabled_statuses=args.enabled_status)
    return read_decort(data, conventions)


def fleet_document(machines: Sequence[Machine], importer: Importer) -> dict[str, Any]:
    """Checked, so that what is printed can be applied."""
    from placement.fleet import DEFAULT_LIMITS, check_fleet, document_of
    from placement.importers.provider_tree import providers_of

    specs = (spec for machine in machines for spec in providers_of(machine))
    source: Importer = importer if all(machine.counts_hugepages for machine in machines) else "hwloc3"
    document = document_of(spec if spec.parent else spec._replace(imported=source) for spec in specs)
    check_fleet(document, DEFAULT_LIMITS)
    return document


def run(args: argparse.Namespace) -> int:
    from placement.fleet import write_document

    source, data = read_file(args.file, MAX_FILE_BYTES)
    try:
        with terminal.progress(f"Importing {source}"):
            machines = args.read(data, args)
            document = fleet_document(machines, args.importer)
    except Invalid as error:
        raise Invalid(f"{source}: {error.detail}") from None
    for machine in machines:
        if not machine.cpus:
            terminal.note(f"placement: {source} lists no CPUs for {machine.name}.", "yellow")
    _warn(machines)
    terminal.write(write_document(document, args.format))
    return 0


def _warn(machines: Sequence[Machine]) -> None:
    """Hosts that are alike share a line."""
    hosts = defaultdict(list)
    for machine in machines:
        for warning in machine.warnings:
            hosts[warning].append(machine.name)
    for warning, names in hosts.items():
        others = f" and {len(names) - _HOSTS_NAMED:,} more" if len(names) > _HOSTS_NAMED else ""
        terminal.warn(f"{', '.join(names[:_HOSTS_NAMED])}{others}: {warning}")
