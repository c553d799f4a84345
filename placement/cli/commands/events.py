"""`placement events`: shows what changed, and follows what changes."""

import argparse
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.durations import moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import find_tree
from placement.cli.output import terminal
from placement.cli.output.times import in_utc
from placement.client import Client, Event
from placement.client.keywords import EventFilters
from placement.model.errors import Invalid

_LAST, _MAX_LAST = 50, 1000
_DESCRIPTION = f"""\
Show what changed, oldest first: the last {_LAST} events, or all from --since or --after.
Renewals of leases are left out, unless --kind or --consumer is given. Times are printed in UTC."""
_EXAMPLES = """\
examples:
  placement events --since 12h --kind provider
  placement events --host gpu-a01 --follow
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("events", help="show what changed", description=_DESCRIPTION, epilog=_EXAMPLES)
    add = parser.add_argument
    add(
        "--host",
        metavar="NAME",
        help="only events of this host or pool, by name or UUID; name a deleted host by its UUID",
    )
    add("--consumer", metavar="UUID", help="only events of this consumer")
    add("--project", metavar="ID", help="only events of this project's consumers and groups")
    add(
        "--kind",
        action="append",
        default=[],
        help="only events of this kind, such as provider or consumer.expired; !KIND leaves that kind out",
    )
    start = parser.add_mutually_exclusive_group().add_argument
    start(
        "--since",
        type=moment,
        metavar="WHEN",
        help="start this long ago, such as 12h, or at a local time such as 2026-05-01T22:00",
    )
    start("--after", metavar="CURSOR", help="continue after the event whose cursor --format json printed")
    start(
        "--last",
        type=int,
        default=_LAST,
        metavar="N",
        help=f"show the last N events, up to {_MAX_LAST} (default: %(default)s)",
    )
    end = parser.add_mutually_exclusive_group().add_argument
    end("--until", type=moment, metavar="WHEN", help="with --since or --after, stop before this time")
    end("--follow", "-f", action="store_true", help="keep printing new events, until interrupted")
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if not 0 <= args.last <= _MAX_LAST:
        raise Invalid(f"--last takes 0 to {_MAX_LAST}. For more, give --since.")
    if args.until and not (args.since or args.after):
        raise Invalid("--until needs --since or --after.")
    for event in _events(connect(args), args):
        # Events are not strictly in the order of their times, so a later one does not end the list.
        if args.until and datetime.fromisoformat(event["time"]) >= datetime.fromisoformat(args.until):
            continue
        who = f" (by {event['user_id']})" if event["user_id"] else ""
        line = f"{in_utc(event['time'])}  {event['text']}{who}"
        terminal.say_now(json.dumps(event) if args.format == "json" else line)
    return 0


def _events(client: Client, args: argparse.Namespace) -> Iterator[Event]:
    filters: EventFilters = {
        "since": args.since,
        "in_tree": find_tree(client, args.host, may_be_gone=True),
        "consumer_uuid": args.consumer,
        "project_id": args.project,
        "kind": args.kind or ([] if args.consumer else ["!consumer.renewed"]),
    }
    after = args.after
    if args.since is None and after is None:
        page = client.list_events(latest=True, limit=args.last or 1, **filters)
        yield from page["events"] if args.last else ()
        if not args.follow:
            return
        after = page["next"]
    yield from client.iter_events(after=after, follow=args.follow, **filters)
