"""`placement consumers`: lists who holds what."""

import argparse
from typing import Any

from placement.cli.commands.actions import report
from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.consumers_past import holders_at
from placement.cli.commands.durations import duration, moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import find_tree
from placement.cli.output import consumers
from placement.client import Client
from placement.client.keywords import ConsumerFilters
from placement.model.errors import Invalid

_EXAMPLES = """\
examples:
  placement consumers --host gpu-a01
  placement consumers --label rack=a1 --project web --older-than 30d
  placement consumers --host gpu-a01 --at 2h
"""


def register(subparsers: Any) -> None:
    description = "List consumers, oldest first, with their owners and what they hold of each provider."
    parser = subparsers.add_parser("consumers", help="list who holds what", description=description, epilog=_EXAMPLES)
    add_filter_options(parser)
    parser.add_argument(
        "--type", metavar="TYPE", help="only consumers of this type; unknown selects consumers without a type"
    )
    parser.add_argument(
        "--older-than", type=duration, metavar="AGE", help="only consumers older than this age, such as 12h or 30d"
    )
    parser.add_argument(
        "--at", type=moment, metavar="WHEN", help="list the consumers that --host had this long ago, or at this time"
    )
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=_run)


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--host", metavar="NAME", help="only on this host or pool, named by any of its providers' names or UUIDs")
    add("--label", action="append", default=[], metavar="KEY=VALUE", help="only on hosts with this label")
    add("--project", metavar="ID", help="only consumers of this project")


def filters(client: Client, args: argparse.Namespace) -> ConsumerFilters:
    return {"in_tree": find_tree(client, args.host), "label": args.label, "project_id": args.project}


def _run(args: argparse.Namespace) -> int:
    client = connect(args)
    if args.at:
        return report({"consumers": _past(client, args)}, lambda found: consumers.show_past(found["consumers"]), args)
    found = list(client.iter_consumers(consumer_type=args.type, older_than=args.older_than, **filters(client, args)))
    return report({"consumers": found}, lambda page: consumers.show(page["consumers"]), args)


def _past(client: Client, args: argparse.Namespace) -> list[dict[str, Any]]:
    tree = find_tree(client, args.host, may_be_gone=True)
    if args.label or args.project or args.type or args.older_than or not tree:
        raise Invalid("--at needs --host, and takes no other filter.")
    return holders_at(client, tree, args.at)
