"""`placement claim`: creates, lists, shows, renews, resizes and releases claims."""

import argparse
from typing import Any

from placement.cli.commands.actions import add_command, given, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.constraint_options import add_constraint_options, stated
from placement.cli.commands.durations import duration
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.job_options import add_job_options, add_renewal_options, job_fields
from placement.cli.output import claims, consumers, explanations, jobs, terminal
from placement.client import NoRoom
from placement.model.errors import NotFound
from placement.model.names import canonical_uuid
from placement.query.pasted import query_in

_DESCRIPTION = "Choose the best place in the whole fleet for one request, and claim it."
_EXAMPLES = """\
examples:
  placement claim create 'resources=VCPU:8&resources_GPU=PGPU:1' --prefer root_member_of=zone=a --ttl 600
  placement claim create 'resources=VCPU:2' --apart web --apart-by zone,rack --dry-run
  placement claim create 'resources=PGPU:1' --together job-7 --together-by rack --no-movable
  placement claim create 'resources=PGPU:1' --wait --duration 8h --preemptible
  placement claim renew "$CONSUMER" --ttl 600
  placement claim resize "$CONSUMER" 'resources=VCPU:4'
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "claim", "choose a host and claim room on it", _DESCRIPTION, _EXAMPLES)
    create = action("create", "claim the best candidate", _create)
    listing = action("list", "list the running claims; `placement queue` lists those that wait", _list)
    show = action("show", "show a claim", _show)
    renew = action("renew", "make a claim last longer", _renew)
    resize = action("resize", "change what a claim holds, on the same host", _resize)
    release = action("release", "release a claim, or withdraw it from the line", _release)
    _add_create_options(create)
    listing.add_argument("--project", dest="project_id", metavar="ID", help="only the claims of this project")
    add_renewal_options(renew, release)
    for one in show, renew, resize, release:
        one.add_argument("consumer_uuid", type=_uuid, metavar="UUID", help="the claim's consumer")
    resize.add_argument(
        "request", metavar="QUERY", help="everything that the claim needs from now on, not only the difference"
    )
    for one in create, listing, show, renew, resize:
        add_report_format_option(one)


def _uuid(text: str) -> str:
    if not canonical_uuid(text):  # No claim has such a consumer, and the server would only say that it may be gone.
        raise NotFound(f"No claim with uuid {text[:80]} found: that is not a whole UUID. See `placement claim list`.")
    return text


def _add_create_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("request", metavar="QUERY", help="what is needed, as a candidates query string, or a URL that contains a query")
    add("--ttl", type=duration, metavar="SECONDS", help="expire after this long unless renewed (default: never)")
    add(
        "--consumer",
        dest="consumer_uuid",
        metavar="UUID",
        help="the consumer's UUID; repeating the command with the same UUID claims nothing more (default: a new UUID)",
    )
    add("--type", dest="consumer_type", metavar="TYPE", help="the consumer's type (default: CLAIM)")
    add("--project", dest="project_id", metavar="ID", help="the project that owns the claim")
    add("--user", dest="user_id", metavar="ID", help="the user that owns the claim")
    add("--dry-run", action="store_true", help="show the chosen host and the next best hosts, and claim nothing")
    add_job_options(parser)
    add_constraint_options(parser)


def _create(args: argparse.Namespace) -> int:
    options = given(args, "ttl", "consumer_uuid", "consumer_type", "project_id", "user_id")
    options.update(stated(args), **job_fields(args))
    client, request = connect(args), query_in(args.request)
    try:
        if args.dry_run:
            return report(client.preview_claim(request, **options), claims.show_preview, args)
        claim = client.create_claim(request, **options)
    except NoRoom as error:
        if error.explanation and args.format == "json":
            terminal.write_json({"verdict": error.verdict, "explanation": error.explanation})
        elif error.explanation:
            explanations.show(error.explanation)
        raise
    jobs.note_if_waiting(claim)
    return report(claim, claims.show, args)


def _list(args: argparse.Namespace) -> int:
    found = {"consumers": list(connect(args).iter_claims(project_id=args.project_id))}
    return report(found, lambda page: consumers.show(page["consumers"]), args)


def _show(args: argparse.Namespace) -> int:
    return report(connect(args).get_claim(args.consumer_uuid), claims.show, args)


def _renew(args: argparse.Namespace) -> int:
    client, take_over = connect(args), args.take_over or None
    renewed = client.renew_claim(args.consumer_uuid, args.ttl, lease_id=args.lease_id, take_over=take_over)
    return report(renewed, claims.show, args)


def _resize(args: argparse.Namespace) -> int:
    return report(connect(args).resize_claim(args.consumer_uuid, query_in(args.request)), claims.show, args)


def _release(args: argparse.Namespace) -> int:
    connect(args).release_claim(args.consumer_uuid, lease_id=args.lease_id)
    terminal.say(f"released {args.consumer_uuid}")
    return 0
