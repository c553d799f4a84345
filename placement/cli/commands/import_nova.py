"""`placement import nova`: prints Nova's provider.yaml files as a fleet document of edits."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from placement.cli.commands.files import STANDARD_INPUT, read_file
from placement.cli.commands.formats import add_format_option
from placement.cli.output import terminal
from placement.model.errors import Invalid

EXAMPLES = """\
  placement import nova provider.yaml | placement apply - --check --diff
  placement import nova /etc/nova/provider_config --compute-node cmp7 --compute-node cmp8
"""


def register(sources: Any) -> None:
    parser = sources.add_parser(
        "nova",
        help="custom inventories and traits, from Nova's provider.yaml",
        description="Print a fleet file of edits for Nova's provider.yaml files.",
        epilog=f"examples:\n{EXAMPLES}",
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a directory of *.yaml files, or -")
    parser.add_argument(
        "--compute-node",
        action="append",
        default=[],
        metavar="NODE",
        help="the name or UUID of a provider that $COMPUTE_NODE stands for; may be repeated",
    )
    add_format_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from placement.fleet import DEFAULT_LIMITS, document_of_edits, write_document
    from placement.fleet.nova import read_nova

    files = [read_file(path, DEFAULT_LIMITS.max_bytes) for path in _files(args.paths)]
    edits, warnings = read_nova(files, args.compute_node)
    for warning in warnings:
        terminal.warn(warning)
    terminal.write(write_document(document_of_edits(edits), args.format))
    return 0


def _files(paths: Sequence[str]) -> Iterator[str]:
    for path in paths:
        if path == STANDARD_INPUT or not Path(path).is_dir():
            yield path
        elif found := sorted(map(str, Path(path).glob("[!.]*.yaml"))):
            yield from found
        else:
            raise Invalid(f"{path}: The directory has no *.yaml file, and Nova reads no others.")
