"""`placement leaks`: finds the consumers whose servers are gone, and releases them."""

import argparse
from collections import defaultdict
from datetime import datetime
from typing import Any

from placement.cli.commands import consumers
from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect, read_nova
from placement.cli.commands.durations import duration, moment
from placement.cli.commands.files import STANDARD_INPUT
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.uuid_list import read_statuses, read_uuids
from placement.cli.output import terminal
from placement.cli.output.consumers import show, show_leaks
from placement.client import Client, Leaks
from placement.client.client import judge_leaks
from placement.model.errors import Invalid, PlacementError

FOUND = 2
DOUBTFUL = 3

_DESCRIPTION = "Compare Nova's consumers with its servers, which are read through --os-cloud or from lists."
_EXAMPLES = """\
examples:
  placement --os-cloud production leaks find
  placement --os-cloud production leaks release
  openstack server list --all-projects -n -f value -c ID > live.txt
  openstack server list --all-projects -n -f value -c ID -c Status --deleted > deleted.txt
  placement leaks find live.txt --deleted deleted.txt
  placement leaks release live.txt --deleted deleted.txt
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "leaks", "find allocations whose servers are gone", _DESCRIPTION, _EXAMPLES)
    find = action(
        "find",
        "list leaked consumers; exit with 2 if there are any, or with 3 if there are only doubtful consumers",
        _find,
    )
    release = action("release", "release leaked consumers; exit with 3 if doubtful consumers are left", _release)
    for one in find, release:
        add = one.add_argument
        add("live", nargs="?", metavar="FILE", help="the live UUIDs, one a line, or - (default: ask Nova)")
        add("--deleted", metavar="FILE", help="the servers that Nova lists as deleted, each with its status")
        add("--gone", action="append", default=[], metavar="UUID", help="a doubtful consumer that you know is gone")
        add(
            "--trust-list",
            action="store_true",
            help="trust that Nova, or the lists, have every untyped consumer that is still in use",
        )
        add("--listed-at", type=moment, metavar="WHEN", help="when the lists were made, such as 10m (ago)")
        add("--migrations", metavar="FILE", help="the UUIDs of the migrations under way, which may be none")
        add(
            "--older-than",
            type=duration,
            default="1h",
            metavar="AGE",
            help="ignore consumers that are younger than this age (default: 1h)",
        )
        add("--type", metavar="TYPE", help="the list names consumers of this type, and not Nova's servers")
        consumers.add_filter_options(one)
    add_report_format_option(find)
    release.add_argument("--force", action="store_true", help="release even if the list looks incomplete or old")


def _find(args: argparse.Namespace) -> int:
    leaks = _compare(connect(args), args)
    report(leaks, _show, args)
    if leaks["doubt"]:
        terminal.warn(f"A release would be refused. {leaks['doubt']}")
    if leaks["leaked"]:
        return FOUND
    return DOUBTFUL if leaks["doubtful"] else 0


def _release(args: argparse.Namespace) -> int:
    client = connect(args)
    leaks = _compare(client, args)
    _show(leaks)
    released = client.release_leaks(leaks, force=args.force, tell=lambda uuid: terminal.say_now(f"released {uuid}"))
    if left := len(leaks["leaked"]) - len(released):
        raise PlacementError(
            f"Consumers that changed in the meantime were not released: {left}. Make a new list, and look again."
        )
    return DOUBTFUL if leaks["doubtful"] else 0


def _compare(client: Client, args: argparse.Namespace) -> Leaks:
    return _compare_with_nova(client, args) if args.live is None else _compare_with_lists(client, args)


def _compare_with_nova(client: Client, args: argparse.Namespace) -> Leaks:
    if not (nova := read_nova(args)):
        raise Invalid("Give --os-cloud, so that Nova can be asked, or a file that lists the live servers.")
    for option in "deleted", "migrations", "listed_at", "type":
        if getattr(args, option) is not None:
            raise Invalid(f"--{option.replace('_', '-')} goes with a list of live UUIDs, and no list is given.")
    from placement.nova.leaks import evidence_for

    with terminal.progress("Asking Nova"):
        return judge_leaks(
            client,
            lambda compared: evidence_for(compared, nova, args.gone, args.trust_list),
            older_than=args.older_than,
            **consumers.filters(client, args),
        )


def _compare_with_lists(client: Client, args: argparse.Namespace) -> Leaks:
    if [args.live, args.deleted, args.migrations].count(STANDARD_INPUT) > 1:
        raise Invalid("Only one of the lists can come from standard input.")
    live = read_uuids(args.live)
    migrations = None if args.migrations is None else read_uuids(args.migrations)
    # What began after either of these lists was made cannot be in it. A deleted server stays deleted.
    lists = [live, migrations] if migrations else [live]
    stated = [one.listed_at for one in lists if one.listed_at]
    if args.listed_at:
        stated.append(datetime.fromisoformat(args.listed_at))
    is_time_known = args.listed_at or len(stated) == len(lists)
    bounds = [*stated, *(one.written_at for one in lists if one.written_at)]
    return client.find_leaks(
        live.uuids,
        deleted=None if args.deleted is None else read_statuses(args.deleted),
        gone=args.gone,
        migrations=migrations.uuids if migrations else None,
        trust_list=args.trust_list,
        listed_at=min(stated) if is_time_known else None,
        written_at=min(bounds) if live.written_at or live.listed_at else None,
        older_than=args.older_than,
        consumer_type=args.type,
        **consumers.filters(client, args),
    )


def _show(leaks: Leaks) -> None:
    show_leaks(leaks)
    by_reason = defaultdict(list)
    for one in leaks["doubtful"]:
        by_reason[one["reason"]].append(one["consumer"])
    for reason, doubtful in by_reason.items():
        terminal.say()
        terminal.say(f"doubtful: {len(doubtful)} ({reason})", "yellow")
        show(doubtful)
    if by_reason:
        terminal.note("Doubtful consumers are never released. If you know that a consumer is gone, give --gone UUID.")
