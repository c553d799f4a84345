"""`placement export`: prints the whole fleet as a document."""

import argparse
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.formats import add_format_option
from placement.cli.output import terminal

_DESCRIPTION = """\
Print every provider as a fleet file that rebuilds them on an empty server.
Allocations and cordons are left out. Applied later, the file makes the changes
that you wrote into it, and undoes nothing that has changed on the server."""
_EXAMPLES = """\
examples:
  placement export > fleet.yaml
  placement export | placement apply - --overwrite --url http://staging:8778 --token "$TOKEN"
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("export", help="print the fleet", description=_DESCRIPTION, epilog=_EXAMPLES)
    add_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from placement.fleet import write_document

    with terminal.progress("Exporting"):
        text = write_document(connect(args).export_fleet(), args.format)
    terminal.write(text)
    return 0
