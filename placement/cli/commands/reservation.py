"""`placement reservation`: books room for a window of time, and shows or gives up what is booked."""

import argparse
import contextlib
import functools
from typing import Any
from uuid import UUID

from placement.cli.commands.actions import add_command, given, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.durations import duration, later_moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import reservations, terminal
from placement.client import Client, Denied, NoRoom, NotFound, OverQuota, Reservation
from placement.model.errors import Invalid
from placement.query.pasted import query_in

_DESCRIPTION = (
    "Book room on the ordinary fleet for a window of time. "
    "Before the window, the room can serve work that will end in time."
)
_EXAMPLES = """\
examples:
  placement reservation create 'resources=PGPU:8' --count 4 --within rack --start 2027-01-05T09:00+01:00 --for 8h
  placement reservation create 'resources=PGPU:8' --count 4 --for 8h --earliest --dry-run
  placement claim create 'resources=PGPU:8' --reservation "$RESERVATION"

A time without a zone is read as local time, and 2h means two hours from now. Times are printed in UTC.
"""
_ATTEMPTS = 8
_MAX_NAME_CALLS = 20


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "reservation", "book room for a window of time", _DESCRIPTION, _EXAMPLES)
    create = action("create", "book room, if enough room will be free", _create)
    show = action("show", "show a reservation and its hosts", _show)
    listing = action("list", "list the reservations that have not ended", _list)
    delete = action("delete", "give a reservation up, and end the work that runs in it", _delete)
    add = create.add_argument
    add("request", metavar="QUERY", help="what one claim needs, as a candidates query string")
    add("--count", type=int, metavar="N", help="book room for N such claims (default: 1)")
    add(
        "--within",
        action="extend",
        type=_keys,
        metavar="KEY[,...]",
        help="book all the room in one domain; the label keys are tried from narrow to wide, such as rack,zone",
    )
    add("--start", type=later_moment, metavar="TIME", help="when the window opens (default: now)")
    length = create.add_mutually_exclusive_group(required=True).add_argument
    length(
        "--for", dest="duration", type=duration, metavar="LENGTH", help="how long the window lasts, such as 90m or 8h"
    )
    length("--end", type=later_moment, metavar="TIME", help="when the window closes")
    add(
        "--earliest",
        action="store_true",
        help="if there is no room at that start, book the earliest later window that has room",
    )
    add("--name", help="a name for the reservation")
    add("--project", dest="project_id", metavar="ID", help="the project that may claim the room")
    add("--user", dest="user_id", metavar="ID", help="the user that owns the reservation")
    add("--dry-run", action="store_true", help="show what would be booked, and book nothing")
    listing.add_argument("--project", dest="project_id", metavar="ID", help="only this project's reservations")
    listing.add_argument(
        "--limit", type=int, default=100, metavar="N", help="list at most N reservations (default: %(default)s)"
    )
    listing.add_argument("--offset", type=int, metavar="N", help="skip the first N reservations")
    for one in show, delete:
        one.add_argument(
            "reservation", metavar="RESERVATION", help="the reservation's UUID, or its name if the name is unique"
        )
    for one in create, show, listing:
        add_report_format_option(one)


def _keys(text: str) -> list[str]:
    return [key.strip() for key in text.split(",")]


def _create(args: argparse.Namespace) -> int:
    if args.earliest and args.end:
        raise Invalid("--earliest moves the window, so give its length with --for in place of --end.")
    options = given(args, "count", "within", "start", "end", "duration", "name", "project_id", "user_id", "dry_run")
    client, retries = connect(args), _ATTEMPTS if args.earliest else 0
    while True:
        try:
            made = client.create_reservation(query_in(args.request), **options)
        except (NoRoom, OverQuota) as error:
            if not (retries and error.earliest_start):
                if error.earliest_start:
                    terminal.note("With --for and --earliest, the first window that has room is booked.")
                raise
            # Another project may book that start first, and the answer then has the next.
            options["start"], retries = error.earliest_start, retries - 1
        else:
            return report(made, functools.partial(_show_one, client), args)


def _show(args: argparse.Namespace) -> int:
    client = connect(args)
    return report(
        client.get_reservation(_uuid_of(client, args.reservation)), functools.partial(_show_one, client), args
    )


def _show_one(client: Client, reservation: Reservation) -> None:
    names = {}
    with contextlib.suppress(Denied, NotFound):  # A member sees the UUIDs of its hosts, and not their names.
        for uuid in reservation["hosts"][:_MAX_NAME_CALLS]:
            names[uuid] = client.get_tree(uuid)["name"]
    reservations.show(reservation, names)


def _list(args: argparse.Namespace) -> int:
    page = connect(args).list_reservations(**given(args, "project_id", "limit", "offset"))
    return report(page, reservations.show_page, args)


def _delete(args: argparse.Namespace) -> int:
    client = connect(args)
    client.delete_reservation(uuid := _uuid_of(client, args.reservation))
    terminal.say(f"deleted {uuid}")
    return 0


def _uuid_of(client: Client, text: str) -> str:
    with contextlib.suppress(ValueError):
        return str(UUID(text))
    listed: list[Reservation] = []
    while page := client.list_reservations(offset=len(listed))["reservations"]:
        listed += page
    named = sorted({str(one["uuid"]) for one in listed if text and one["name"] == text})
    if len(named) != 1:
        raise Invalid(
            f"{len(named) or 'No'} reservations are named {text!r}. `placement reservation list` has the UUIDs."
        )
    return named[0]
