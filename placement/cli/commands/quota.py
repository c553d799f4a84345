"""`placement quota`: sets, shows and deletes projects' quotas."""

import argparse
import contextlib
import re
from collections import Counter
from collections.abc import Collection
from typing import Any

from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import jobs, terminal
from placement.client import Client, ClientError, Denied, Quota
from placement.model.errors import Invalid
from placement.model.phrases import listed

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
    client = connect(args)
    before: dict[str, Quota] = {}
    with contextlib.suppress(Denied):
        before = {one["project_id"]: one for one in client.list_quotas()}
    quota = client.set_quota(args.project_id, limit, guaranteed=guaranteed, max_priority=args.max_priority)
    if old := before.pop(args.project_id, None):
        _warn_of_dropped(old, quota)
    with contextlib.suppress(ClientError):  # The quota has been set, so the command must not fail now.
        _warn_of_overbooking(client, quota, before.values())
    return report(quota, _show_one, args)


def _lends(quota: Quota, name: str) -> bool:
    """Returns whether the project may borrow a class beyond its guarantee."""
    return quota["guaranteed"][name] < quota["limit"][name]


def _warn_of_dropped(old: Quota, new: Quota) -> None:
    dropped = sorted(old["limit"].keys() - new["limit"].keys())
    kept = sorted(old["limit"].keys() & new["limit"].keys())
    dropped += [
        f"a guarantee of {name} below its limit" for name in kept if _lends(old, name) and not _lends(new, name)
    ]
    if old["max_priority"] is not None and new["max_priority"] is None:
        dropped.append("a highest priority")
    if dropped:
        terminal.warn(f"`quota set` replaces the whole quota, so it no longer has {listed(dropped)}.")


def _warn_of_overbooking(client: Client, quota: Quota, others: Collection[Quota]) -> None:
    """Warns of each class of which the projects are guaranteed more than the fleet has.

    A guarantee that equals its limit is the default, and may be meant only as a limit.
    """
    if not (classes := [name for name in quota["limit"] if _lends(quota, name)]):
        return
    capacity = Counter[str]()
    for tree in client.iter_light_trees():
        capacity.update({name: room["capacity"] for name, room in tree["resources"].items()})
    for name in classes:
        if (promised := sum(one["guaranteed"].get(name, 0) for one in [quota, *others])) > capacity[name]:
            terminal.warn(f"the projects are guaranteed {name}:{promised} in all, and the fleet has {capacity[name]}.")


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
