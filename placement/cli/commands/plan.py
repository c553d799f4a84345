"""`placement plan`: asks what a drain, a large request, a failure or new hardware would mean."""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

from placement.cli.commands.actions import add_command, report
from placement.cli.commands.booking import book
from placement.cli.commands.connecting import connect
from placement.cli.commands.files import read_fleet_files
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import find_hosts
from placement.cli.output import capacity, plans, terminal
from placement.client import Client, Denied, DrainPlan, RoomPlan
from placement.client.keywords import PlanOptions
from placement.model.errors import Invalid, PlacementError
from placement.query.pasted import query_in

AnyPlan = TypeVar("AnyPlan", DrainPlan, RoomPlan)

NO = 2
UNKNOWN = 3
_STATUS_BY_VERDICT = {"complete": 0, "impossible": NO, "gave_up": UNKNOWN}

_DESCRIPTION = """\
Plan moves, or ask what the fleet could take. Nothing changes without --apply, and no workload is ever moved.
The exit status is 2 if a plan is impossible or a domain would not survive, and 3 if that is not known."""
_EXAMPLES = """\
examples:
  placement plan drain gpu-a01 gpu-a02
  placement plan drain --label rack=r1 --keep-label zone --apply
  placement plan make-room 'resources=VCPU:64,PGPU:8' --evictable BATCH
  placement plan survive --label rack
  placement plan capacity 'resources=VCPU:8' --by zone --assuming new-rack.yaml
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "plan", "plan drains, room, failures and purchases", _DESCRIPTION, _EXAMPLES)
    drain = action("drain", "find the moves that empty some hosts", _drain)
    room = action("make-room", "find the moves after which a request fits", _make_room)
    survive = action("survive", "check that the fleet could lose any one host, rack or zone", _survive)
    count = action("capacity", "count how many more such requests would fit", _capacity)

    which = drain.add_mutually_exclusive_group(required=True)
    which.add_argument("hosts", nargs="*", default=[], metavar="HOST", help="its name or UUID")
    which.add_argument("--label", action=_Once, metavar="KEY=VALUE", help="every host with this label")
    for one in room, count:
        one.add_argument("request", metavar="QUERY", help="a candidates query string, or a URL that holds one")
    _add_list(room, "--evictable", "TYPE", "if no moves would do, consumers of this type may be evicted")
    survive.add_argument("--label", action=_Once, metavar="KEY", help="lose each value of it (default: each host)")
    count.add_argument("--by", metavar="KEY", help="break the count down by this label, such as zone")
    for one in drain, room, survive:
        _add_list(one, "--keep-label", "KEY", "a consumer stays within its value of this label, such as zone")
        _add_list(one, "--keep-trait", "TRAIT", "a consumer that has this trait keeps it")
    for one in drain, room, survive, count:
        # A plan for a fleet that is only assumed cannot be applied to the real one.
        mode = one.add_mutually_exclusive_group()
        _add_list(mode, "--assuming", "FILE", "answer as if this fleet file were applied; - is standard input")
        if one in (drain, room):
            mode.add_argument("--apply", action="store_true", help="rewrite the allocations, except Nova's")
        add_report_format_option(one)


class _Once(argparse.Action):
    """Otherwise a second label would silently replace the first, and the answer would seem to cover both."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, value: Any, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{flag} may be given only once")
        setattr(namespace, self.dest, value)


def _add_list(parser: Any, flag: str, metavar: str, meaning: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=f"{meaning} (repeatable)")


def _drain(args: argparse.Namespace) -> int:
    client, options = connect(args), _options(args)
    hosts = find_hosts(client, args.hosts)
    with terminal.progress("Planning"):
        plan = client.plan_drain(list(hosts) or None, label=args.label, **options)
    with contextlib.suppress(Denied):  # whoever may plan need not be allowed to list cordons
        plans.suggest_cordon(_uncordoned(client, hosts, args.label))
    return _finish(client, plan, plans.show_drain, args)


def _uncordoned(client: Client, hosts: dict[str, str], label: str | None) -> list[str]:
    if label is not None:
        trees = client.iter_light_trees(root_labels=[label])
        return [tree["name"] for tree in trees if tree["cordon"] is None and not tree["is_pool"]]
    cordoned = {cordon["provider_uuid"] for cordon in client.list_cordons()}
    return [name for uuid, name in hosts.items() if uuid not in cordoned]


def _make_room(args: argparse.Namespace) -> int:
    client, options = connect(args), _options(args)
    with terminal.progress("Planning"):
        plan = client.plan_make_room(query_in(args.request), evictable=args.evictable, **options)
    return _finish(client, plan, plans.show_room, args)


def _finish(client: Client, plan: AnyPlan, show: Callable[[AnyPlan], None], args: argparse.Namespace) -> int:
    if not args.apply:
        report(plan, show, args)
        return _STATUS_BY_VERDICT[plan["verdict"]]
    if args.format == "json":
        outcome = book(client, plan, terminal.note)
        terminal.write_json({**plan, "applied": outcome})
    else:
        show(plan)
        terminal.say()
        outcome = book(client, plan, terminal.say_now)
    if outcome["stopped"]:
        raise PlacementError(outcome["stopped"])
    return _STATUS_BY_VERDICT[plan["verdict"]]


def _survive(args: argparse.Namespace) -> int:
    client, options = connect(args), _options(args)
    with terminal.progress("Planning"):
        survival = client.plan_survive(label=args.label, **options)
    if args.label is not None and not survival["domains"]:  # only pools have it, and status 0 would silence the alarm
        raise Invalid(f"No host has the label {args.label!r}.")
    report(survival, lambda answer: plans.show_survival(answer, args.label), args)
    verdicts = {domain["survives"] for domain in survival["domains"]}
    return NO if False in verdicts else UNKNOWN if None in verdicts else 0


def _capacity(args: argparse.Namespace) -> int:
    client, assuming = connect(args), _assumed(args)
    with terminal.progress("Counting"):
        count = client.plan_capacity(query_in(args.request), by=args.by, assuming=assuming)
    return report(count, lambda answer: capacity.show(answer, args.by), args)


def _options(args: argparse.Namespace) -> PlanOptions:
    return {"assuming": _assumed(args), "keep_labels": args.keep_label, "keep_traits": args.keep_trait}


def _assumed(args: argparse.Namespace) -> dict[str, Any] | None:
    return read_fleet_files(args.assuming).document() if args.assuming else None
