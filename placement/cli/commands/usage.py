"""`placement usage`: shows what projects have held over time."""

import argparse
from datetime import datetime
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.durations import moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import terminal
from placement.cli.output.times import in_utc
from placement.client import UsageHistory

_DESCRIPTION = """\
Show the unit-hours that each project has held of each class: 8 GPUs for 3 hours are 24.
A time without a zone is read as local time, and times are printed in UTC. --format json gives unit-seconds."""
_EXAMPLES = """\
examples:
  placement usage --since 7d
  placement usage --since 2026-05-01 --until 2026-06-01 --project vision
"""


def register(subparsers: Any) -> None:
    summary = "show what projects have held over time"
    parser = subparsers.add_parser("usage", help=summary, description=_DESCRIPTION, epilog=_EXAMPLES)
    add = parser.add_argument
    add(
        "--since",
        type=moment,
        metavar="WHEN",
        help="from this moment, such as 30d (ago) or 2026-05-01T00:00+02:00 (default: all on record)",
    )
    add("--until", type=moment, metavar="WHEN", help="up to this moment; a date means its start (default: now)")
    add("--project", metavar="ID", help="only this project")
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    found = connect(args).usage_history(since=args.since, until=args.until, project_id=args.project)
    if args.format == "json":
        terminal.write_json(found)
    else:
        _show(found)
    if args.since and datetime.fromisoformat(args.since) < datetime.fromisoformat(found["recorded_since"]):
        terminal.warn(f"Usage is on record only since {in_utc(found['recorded_since'])}.")
    if found["gaps"]:
        terminal.warn(
            "Another program or a restore changed allocations. Those changes count from when they were noticed: "
            f"{', '.join(map(in_utc, found['gaps']))}."
        )
    return 0


def _show(found: UsageHistory) -> None:
    terminal.say(f"From {in_utc(found['since'])} to {in_utc(found['until'])}")
    held = [(project, *pair) for project, by_class in found["projects"].items() for pair in by_class.items()]
    terminal.table(("PROJECT", "CLASS", "UNIT-HOURS"), [(*names, f"{seconds / 3600:.2f}") for *names, seconds in held])
