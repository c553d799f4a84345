"""`placement apply`: makes the fleet what files say it should be."""

import argparse
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.files import read_fleet_files
from placement.cli.output import terminal
from placement.cli.output.changes import change_lines, summary, warning_lines

WOULD_CHANGE = 2

_DESCRIPTION = """\
Create and change providers to match fleet files, in one transaction.
What the files do not mention is left alone. Entries under edits change single
traits, labels and inventory fields, and rename. What an agent such as Nova has
set is kept, and an export undoes nothing that changed after it was made."""
_EXAMPLES = """\
examples:
  placement apply fleet.yaml --check --diff    show what would change
  placement apply hosts.yaml pools.yaml        apply both, or neither
  placement import hwloc node1.xml --name node1 | placement apply -
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("apply", help="apply fleet files", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser.add_argument("files", nargs="+", metavar="FILE", help="YAML or JSON; - is standard input")
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 2 if something would change")
    parser.add_argument("--diff", action="store_true", help="show every change, field by field")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="apply the files as written, even if that undoes what an agent set or what changed after an export",
    )
    add_connection_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from placement.fleet import compact_yaml

    fleet = read_fleet_files(args.files)
    if args.overwrite:
        fleet = fleet._replace(overwrite=True)
    with terminal.progress(
        f"{'Checking' if args.check else 'Applying'} {len(fleet.providers) + len(fleet.edits):,} providers"
    ):
        answer = connect(args).apply_fleet(compact_yaml(fleet.document()), dry_run=args.check)
    for line, style in change_lines(answer["changes"], with_fields=args.diff):
        terminal.say(line, style)
    for line in warning_lines(answer.get("warnings", ()), show_all=args.diff):
        terminal.warn(line)
    terminal.say(summary(answer["changes"], is_preview=args.check), "bold")
    return WOULD_CHANGE if args.check and answer["changed"] else 0
