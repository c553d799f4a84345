"""`placement queue`: lists the claims and clusters that wait."""

import argparse
from typing import Any

from placement.cli.commands.actions import given, report
from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import jobs

_DESCRIPTION = "List the claims and clusters that wait, in the order of the line, each with the reason."
_EXAMPLES = """\
examples:
  placement queue --project vision

To leave the line, use `placement claim release` or `placement cluster delete`.
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("queue", help="list the jobs that wait", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser.add_argument("--project", dest="project_id", metavar="ID", help="only this project's jobs")
    parser.add_argument(
        "--limit", type=int, default=100, metavar="N", help="list at most N jobs (default: %(default)s)"
    )
    parser.add_argument("--offset", type=int, metavar="N", help="skip the first N jobs")
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    return report(connect(args).list_queue(**given(args, "project_id", "limit", "offset")), jobs.show_queue, args)
