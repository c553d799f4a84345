"""`placement refusals`: lists the requests that found no room, and explains one as the fleet was then."""

import argparse
import re
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.durations import moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import refusals, terminal
from placement.client import Client, RefusalPage
from placement.model.errors import Invalid, NotFound

_LAST, _MAX_LAST = 50, 1000
_REQUEST_ID = re.compile(r"req-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OTHER_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_DESCRIPTION = """\
List the queries, claims, groups and clusters that found no room, newest first.
With a request id, explain that request as the fleet was then."""
_EXAMPLES = """\
examples:
  placement refusals --since 12h
  placement refusals req-0b0c7a3e-63d1-4bb0-9a6c-3f2b1f0e5d11
  placement refusals "$(grep 'Got no allocation candidates' nova-scheduler.log | tail -1)"
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "refusals", help="show what found no room, and why", description=_DESCRIPTION, epilog=_EXAMPLES
    )
    add = parser.add_argument
    add(
        "request_id",
        nargs="?",
        metavar="REQUEST_ID",
        help="a request id of this server or of Nova, or a log line that contains the id",
    )
    add(
        "--since",
        type=moment,
        metavar="WHEN",
        help="start this long ago, such as 12h, or at a local time such as 2026-05-01T22:00",
    )
    add("--until", type=moment, metavar="WHEN", help="only before this time")
    add("--project", metavar="ID", help="only refusals of this project; Nova asks as its service project")
    add(
        "--last",
        type=int,
        default=_LAST,
        metavar="N",
        help=f"show the last N refusals, up to {_MAX_LAST} (default: %(default)s)",
    )
    add_report_format_option(parser)
    add_connection_options(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if not 1 <= args.last <= _MAX_LAST:
        raise Invalid(f"--last takes 1 to {_MAX_LAST}. For older refusals, give --until.")
    client, filters = connect(args), {"since": args.since, "until": args.until, "project_id": args.project}
    if args.request_id is None:
        page, show = client.list_refusals(limit=args.last, **filters), refusals.show_list
    else:
        page, show = _of_request(client, _ids_in(args.request_id), limit=args.last, **filters), refusals.show_each
    if args.format == "json":
        terminal.write_json(page)
    else:
        show(page["refusals"])
        if page["more"]:
            terminal.note(f"These are the last {args.last}. For older refusals, raise --last or give --until.")
    return 0


def _ids_in(text: str) -> list[str]:
    """Returns the request ids in a pasted text. A line of Nova's log has up to two, and Nova sends us the first."""
    if _OTHER_ID.fullmatch(text := text.strip()):
        return [text]
    if found := _REQUEST_ID.findall(text):
        return list(dict.fromkeys(found))
    raise Invalid("No request id found. Give an id such as req-0b0c7a3e-..., or a log line that contains an id.")


def _of_request(client: Client, ids: list[str], **filters: Any) -> RefusalPage:
    """Returns the refusals of the first id that has any."""
    for request_id in ids:
        if (page := client.list_refusals(request_id=request_id, **filters))["refusals"]:
            return page
    raise NotFound(
        f"No refusal of {' or '.join(ids)} is recorded. If Nova found no valid host, its own filters may have dropped "
        "every candidate: see the log of nova-scheduler. `placement refusals` lists what is recorded."
    )
