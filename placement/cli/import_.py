"""`placement import`: prints a fleet document for real hardware. It talks to no server."""

import argparse
from typing import Any

from placement.cli import terminal
from placement.cli.files import add_format_option, read_file
from placement.importers.machine import GIB, KIB, MAX_FILE_BYTES, MIB, Machine
from placement.model.errors import Invalid

_UNITS = {"B": 1, "KiB": KIB, "MiB": MIB, "GiB": GIB}

_HWLOC_EXAMPLES = """\
  lstopo --of xml - | placement import hwloc - --name node1 | placement apply -
  placement import hwloc node1.xml --name node1 --format json
"""
_DECORT_EXAMPLES = """\
  terraform show -json | placement import decort - | placement apply - --check --diff
  placement import decort state.json --memory-unit KiB --enabled-status ENABLED --enabled-status ONLINE
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "import",
        help="print a fleet file for real hardware",
        description="Print a fleet file for real hardware. Nothing changes until it is applied.",
        epilog=f"examples:\n{_HWLOC_EXAMPLES}{_DECORT_EXAMPLES}",
    )
    sources = parser.add_subparsers(title="sources", metavar="SOURCE", required=True)

    hwloc = _add_source(sources, "hwloc", "one machine, from `lstopo --of xml`", _HWLOC_EXAMPLES)
    hwloc.add_argument("--name", required=True, help="the host's provider name")
    hwloc.set_defaults(read=_read_hwloc)

    decort = _add_source(sources, "decort", "DECORT nodes, from `terraform show -json`", _DECORT_EXAMPLES)
    decort.add_argument("--memory-unit", choices=_UNITS, default="MiB", help="(default: %(default)s)")
    decort.add_argument("--hugepage-unit", choices=("pages", *_UNITS), default="pages", help="(default: %(default)s)")
    decort.add_argument(
        "--enabled-status",
        action="append",
        metavar="STATUS",
        help="means in service; may be repeated (default: ENABLED)",
    )
    decort.set_defaults(read=_read_decort)


def _add_source(sources: Any, name: str, what: str, examples: str) -> Any:
    description = f"Print a fleet file for {what}."
    parser = sources.add_parser(name, help=what, description=description, epilog=f"examples:\n{examples}")
    parser.add_argument("file", metavar="FILE", help="- is standard input")
    add_format_option(parser)
    parser.set_defaults(run=run)
    return parser


def _read_hwloc(data: bytes, args: argparse.Namespace) -> list[Machine]:
    from placement.importers.hwloc import read_hwloc

    return [read_hwloc(data, args.name)]


def _read_decort(data: bytes, args: argparse.Namespace) -> list[Machine]:
    from placement.importers.decort import Conventions, read_decort

    conventions = Conventions(_UNITS[args.memory_unit], _UNITS.get(args.hugepage_unit))
    if args.enabled_status:
        conventions = conventions._replace(enabled_statuses=args.enabled_status)
    return read_decort(data, conventions)


def run(args: argparse.Namespace) -> int:
    from placement.fleet import ProviderSpec, check_fleet, document_of, write_document
    from placement.importers.shape import providers_of

    source, data = read_file(args.file, MAX_FILE_BYTES)
    try:
        with terminal.progress(f"Importing {source}"):
            machines = args.read(data, args)
            specs = (ProviderSpec(**found._asdict()) for machine in machines for found in providers_of(machine))
            document = document_of(specs)
            check_fleet(document)
    except Invalid as error:
        raise Invalid(f"{source}: {error.detail}") from None
    for machine in machines:
        if not machine.cpus:
            terminal.note(f"placement: {source} lists no CPUs for {machine.name}.", "yellow")
    terminal.write(write_document(document, args.format))
    return 0
