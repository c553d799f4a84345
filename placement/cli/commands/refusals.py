"""`placement refusals`: lists the requests that found no room, and explains one as the fleet was then."""

import argparse
import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from placement.cli.commands.connecting import add_connection_options, connect, read_nova
from placement.cli.commands.durations import moment
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import refusals, terminal
from placement.cli.output.times import in_utc
from placement.client import Client, ClientError, Explanation, RefusalPage
from placement.model.errors import Invalid, NotFound
from placement.model.names import canonical_uuid
from placement.model.phrases import listed

_LAST, _MAX_LAST = 50, 1000
REQUEST_ID = re.compile(r"req-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OTHER_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_DESCRIPTION = """\
List the queries, claims, groups and clusters that found no room, newest first.
With a request id, explain that request as the fleet was then."""
_EXAMPLES = """\
examples:
  placement refusals --since 12h
  placement refusals req-0b0c7a3e-63d1-4bb0-9a6c-3f2b1f0e5d11
  placement --os-cloud production refusals web-17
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
        metavar="REQUEST_ID|SERVER",
        help="a request id of this server or of Nova, or a log line that contains the id; "
        "with a cloud, also the name or UUID of a Nova server",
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
        page = client.list_refusals(limit=args.last, **filters)
    else:
        page = _of_request(client, args, limit=args.last, **filters)
    if args.format == "json":
        terminal.write_json(page)
        return 0
    if not page["refusals"]:
        _note_none(client, args)
    elif args.request_id is None:
        refusals.show_list(page["refusals"])
    else:
        refusals.show_each(page["refusals"], functools.cache(functools.partial(_explain_now, client)))
    if page["more"]:
        terminal.note(f"These are the last {args.last}. For older refusals, raise --last or give --until.")
    return 0


def _note_none(client: Client, args: argparse.Namespace) -> None:
    """Says which times were searched, and whether the filter by project has hidden a refusal."""
    bounds = [f" {word} {in_utc(time)}" for word, time in (("since", args.since), ("until", args.until)) if time]
    terminal.note(f"No refusals{''.join(bounds)}.")
    if args.project and client.list_refusals(since=args.since, until=args.until, limit=1)["refusals"]:
        terminal.note("Other projects have refusals. Nova asks as its own service project, so try without --project.")


def _explain_now(client: Client, request: str) -> Explanation | None:
    try:
        return client.explain(request)
    except ClientError:  # The token may not ask, or the request names something that no longer exists.
        return None


def _of_request(client: Client, args: argparse.Namespace, **filters: Any) -> RefusalPage:
    """Returns the refusals of the first request id that has any."""
    text, tried = args.request_id.strip(), []
    for request_id in _ids_for(text, args):
        if (page := client.list_refusals(request_id=request_id, **filters))["refusals"]:
            return page
        tried.append(request_id)
    if not (is_id := REQUEST_ID.search(text)) and len(tried) <= len(_spellings(text)):
        opening = f"No refusal with the request id {text!r} is recorded" if tried else "No request id found"
        raise NotFound(
            f"{opening}. Give a whole id such as req-0b0c7a3e-..., or a log line that has "
            "one. For a Nova server, `openstack server event list SERVER` shows the ids. With a cloud in --os-cloud or "
            "$OS_CLOUD, you can also give the exact name or the UUID of the server."
        )
    raise NotFound(
        f"No refusal of {' or '.join(tried) if is_id else f'the server {text}'} is recorded. If Nova found no valid "
        "host, its own filters may have dropped every candidate: see the log of nova-scheduler. "
        "`placement refusals` lists what is recorded."
    )


def _ids_for(text: str, args: argparse.Namespace) -> Iterator[str]:
    """Yields the request ids that a text may stand for. Nova is asked only if the text is no recorded id itself."""
    yield from _spellings(text)
    if not REQUEST_ID.search(text) and (nova := read_nova(args)):
        from placement.nova import request_ids
        from placement.nova.api import NoNova

        with contextlib.suppress(NoNova):
            servers = [uuid] if (uuid := canonical_uuid(text)) else request_ids.servers_called(nova.api, text)
            if len(servers) > 1:
                raise Invalid(f"Several servers are named {text!r}. Give the UUID of one: {listed(servers)}.")
            yield from (one for server in servers for one in request_ids.of_server(nova.api, server))


def _spellings(text: str) -> list[str]:
    """Returns the request ids in a pasted text. A line of Nova's log has up to two, and Nova sends us the first."""
    if _OTHER_ID.fullmatch(text):
        return [text, f"req-{text}"] if canonical_uuid(text) else [text]
    return list(dict.fromkeys(REQUEST_ID.findall(text)))
