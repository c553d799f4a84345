"""`placement leaks`: finds the consumers whose servers are gone, and releases them."""

import argparse
from typing import Any

from placement.cli.commands import consumers
from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.durations import duration
from placement.cli.commands.files import STANDARD_INPUT
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.uuid_list import read_uuids
from placement.cli.output import terminal
from placement.cli.output.consumers import show_leaks
from placement.client import Client, Leaks
from placement.model.errors import Invalid, PlacementError

FOUND = 2

_DESCRIPTION = "Compare Nova's consumers with the servers that exist. Young consumers and migrations are spared."
_EXAMPLES = """\
examples:
  openstack server list --all-projects --limit -1 -f value -c ID > live.txt
  placement leaks find live.txt
  placement leaks release live.txt
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "leaks", "find allocations whose servers are gone", _DESCRIPTION, _EXAMPLES)
    find = action("find", "list leaked consumers, and exit with 2 if there are any", _find)
    release = action("release", "release leaked consumers", _release)
    for one in find, release:
        add = one.add_argument
        add("live", metavar="FILE", help="the live UUIDs, one a line; - is standard input")
        add("--migrations", metavar="FILE", help="the UUIDs of the migrations under way, which may be none")
        add("--older-than", type=duration, default="1h", metavar="AGE", help="spare younger ones (default: 1h)")
        add("--type", metavar="TYPE", help="the list is of this type of consumer, and not of Nova's")
        consumers.add_filter_options(one)
    add_report_format_option(find)
    release.add_argument("--force", action="store_true", help="even if the list looks incomplete")


def _find(args: argparse.Namespace) -> int:
    leaks = _compare(connect(args), args)
    report(leaks, show_leaks, args)
    return FOUND if leaks["leaked"] else 0


def _release(args: argparse.Namespace) -> int:
    client = connect(args)
    leaks = _compare(client, args)
    show_leaks(leaks)
    released = client.release_leaks(leaks, force=args.force, tell=lambda uuid: terminal.say_now(f"released {uuid}"))
    if left := len(leaks["leaked"]) - len(released):
        raise PlacementError(f"Consumers that changed meanwhile were left: {left}. Make a new list, and look again.")
    return 0


def _compare(client: Client, args: argparse.Namespace) -> Leaks:
    if args.live == args.migrations == STANDARD_INPUT:
        raise Invalid("Only one of the two lists can come from standard input.")
    live = read_uuids(args.live)
    migrations = None if args.migrations is None else read_uuids(args.migrations)
    return client.find_leaks(
        live.uuids,
        migrations=migrations and migrations.uuids,
        # What was claimed after a list was written cannot be in it.
        older_than=args.older_than + max(live.age, migrations.age if migrations else 0),
        consumer_type=args.type,
        **consumers.filters(client, args),
    )
