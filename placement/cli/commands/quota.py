"""`placement quota`: sets, shows and deletes projects' quotas."""

import argparse
import re
from typing import Any

from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import jobs, terminal
from placement.client import Quota
from placement.model.errors import Invalid

_DESCRIPTION = "Say how much each project may hold, and how much of that is guaranteed."
_EXAMPLES = """\
examples:
  placement quota set vision --limit PGPU:256,VCPU:4096 --guaranteed PGPU:128 --max-priority 10
  placement quota list
"""
_AMOUNT = re.compile(r"\s*(\w+)\s*[:=]\s*([0-9]{1,30})\s*")


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "quota", "limit what projects may hold", _DESCRIPTION, _EXAMPLES)
    put = action("set", "replace a project's whole quota", _set)
    show = action("show", "show a project's quota and what it holds", _show)
    listing = action("list", "list the quotas that you may see", _list)
    delete = action("delete", "take a project's quota away", _delete)
    amounts: dict[str, Any] = {"action": "extend", "type": _amounts, "metavar": "CLASS:N[,...]"}
    put.add_argument(
        "--limit",
        required=True,
        help="the most that the project may hold; members may ask only for these resource classes",
        **amounts,
    )
    put.add_argument(
        "--guaranteed",
        help="the most that the project may hold for work that is not preemptible (default: the limit)",
        **amounts,
    )
    put.add_argument(
        "--max-priority",
        type=int,
        metavar="N",
        help="the highest priority that the project's work may have (default: 0, for members)",
    )
    for one in put, show, delete:
        one.add_argument("project_id", metavar="PROJECT", help="the project's id")
    for one in put, show, listing:
        add_report_format_option(one)


def _amounts(text: str) -> list[tuple[str, int]]:
    found = [_AMOUNT.fullmatch(part) for part in text.split(",")]
    if not all(found):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of amounts such as PGPU:8,VCPU:64")
    return [(one[1], int(one[2])) for one in found if one]


def _by_class(amounts: list[tuple[str, int]], flag: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for name, amount in amounts:
        if found.setdefault(name, amount) != amount:
            raise Invalid(f"{flag} gives {name} two amounts.")
    return found


def _set(args: argparse.Namespace) -> int:
    limit, guaranteed = _by_class(args.limit, "--limit"), _by_class(args.guaranteed or [], "--guaranteed")
    quota = connect(args).set_quota(args.project_id, limit, guaranteed=guaranteed, max_priority=args.max_priority)
    return report(quota, _show_one, args)


def _show(args: argparse.Namespace) -> int:
    return report(connect(args).get_quota(args.project_id), _show_one, args)


def _show_one(quota: Quota) -> None:
    jobs.show_quotas([quota])


def _list(args: argparse.Namespace) -> int:
    return report({"quotas": connect(args).list_quotas()}, lambda found: jobs.show_quotas(found["quotas"]), args)


def _delete(args: argparse.Namespace) -> int:
    connect(args).delete_quota(args.project_id)
    terminal.say(f"deleted the quota of {args.project_id}")
    return 0
