"""`placement plan`: asks what a drain, a large request, a rebalance, a failure or new hardware would mean."""

import argparse
import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from placement.cli.commands import plan_rebalance, plan_rolling
from placement.cli.commands.actions import add_command, report
from placement.cli.commands.booking import Tell
from placement.cli.commands.connecting import connect
from placement.cli.commands.files import read_cluster_file
from placement.cli.commands.hosts import find_providers
from placement.cli.commands.nova_steps import unaccounted
from placement.cli.commands.options import Once, add_label_keys, add_list
from placement.cli.commands.plan_options import add_mode_options, add_move_options, assumed
from placement.cli.commands.plan_outcome import NO, UNKNOWN, finish
from placement.cli.commands.plan_question import Question
from placement.cli.output import capacity, plans, terminal
from placement.client import Client, Denied, RoomPlan, Survival
from placement.client.documents import Provider
from placement.client.keywords import PlanOptions
from placement.query.pasted import query_in

_DESCRIPTION = """\
Plan moves, or ask what the fleet could take. With --os-cloud, a plan keeps to Nova's rules.
Nothing changes without --apply, which only rewrites allocations, or --execute, which moves the workloads.
The exit status is 2 if a plan is impossible or a domain would not survive, and 3 if that is not known.
It is 4 if --apply or --execute leaves steps to you, and 1 if a move has failed and the goal is not reached."""
_EXAMPLES = """\
examples:
  placement plan drain gpu-a01 gpu-a02_NUMA1_GPU0
  placement plan drain --label rack=r1 --keep-label zone --drop-trait CUSTOM_RACK_1 --apply
  placement --os-cloud production plan drain compute-7.example.org --execute
  placement plan drain gpu-a01 --execute --run ./move-task
  placement plan make-room 'resources=VCPU:64,PGPU:8' --evictable BATCH
  placement plan make-room --cluster train.yaml --immovable unknown
  placement plan rebalance defragment --request 'resources=VCPU:64' --max-moves 20
  placement --os-cloud production plan rolling --max-hosts 3 --execute --each-host ./upgrade
  placement plan survive --label zone,rack
  placement plan capacity 'resources=VCPU:8' --by zone --assuming new-rack.yaml
"""
_QUERY_HELP = "a candidates query string, or a URL that contains a query"


def register(subparsers: Any) -> None:
    action = add_command(
        subparsers, "plan", "plan drains, room, rebalancing, upgrades and failures", _DESCRIPTION, _EXAMPLES
    )

    drain = action("drain", "find the moves that empty some hosts, cells or devices", _drain)
    which = drain.add_mutually_exclusive_group(required=True)
    which.add_argument(
        "hosts", nargs="*", default=[], metavar="HOST", help="the name or UUID of a host, cell or device"
    )
    which.add_argument("--label", action=Once, metavar="KEY=VALUE", help="every host with this label")

    room = action("make-room", "find the moves after which a request or a cluster fits", _make_room)
    what = room.add_mutually_exclusive_group(required=True)
    what.add_argument("request", nargs="?", metavar="QUERY", help=_QUERY_HELP)
    what.add_argument("--cluster", action=Once, metavar="FILE", help="a cluster file, as for placement cluster create")
    add_list(
        room,
        "--evictable",
        "TYPE",
        "if moves are not enough, evict consumers of this type; unknown selects consumers without a type",
    )

    plan_rebalance.register(action)
    plan_rolling.register(action)

    survive = action("survive", "check that the fleet could lose any one host, rack or zone", _survive)
    add_label_keys(
        survive,
        "--label",
        "check the loss of each domain of these label keys, from wide to narrow, "
        "such as zone or zone,rack (default: each host)",
    )

    count = action("capacity", "count how many more such requests would fit", _capacity)
    count.add_argument("request", metavar="QUERY", help=_QUERY_HELP)
    count.add_argument("--by", metavar="KEY", help="break the count down by this label, such as zone")

    for one in drain, room, survive:
        add_move_options(one)
    for one in drain, room, survive, count:
        add_mode_options(one, can_be_applied=one in (drain, room))


def _drain(args: argparse.Namespace) -> int:
    client = connect(args)
    providers = find_providers(client, args.hosts)
    uuids = [one["uuid"] for one in providers] or None

    def cordon(tell: Tell) -> None:
        if not args.execute:
            with contextlib.suppress(Denied):  # whoever may plan need not be allowed to list cordons
                plans.suggest_cordon(list(_uncordoned(client, providers, args.label).values()))
        elif names := _uncordoned(client, providers, args.label):
            for uuid in names:
                client.add_cordon(uuid, "drain")
            undo = plans.uncordon_command(names.values())
            tell(f"cordoned {', '.join(names.values())}; when the work is done: {undo}")

    question = Question(client, args, lambda options: client.plan_drain(uuids, label=args.label, **options))

    def verify() -> list[str]:
        hosts = {one["uuid"] for one in providers}
        if question.nova and args.label is not None:
            hosts = {one["root_provider_uuid"] for one in client.iter_light_trees(root_labels=[args.label])}
        return unaccounted(question.nova, hosts)

    def conclude(tell: Tell) -> None:
        if drained := _cordons_over(client, providers, args.label):
            cordoned = dict.fromkeys(name for one in drained.values() for name in one.cordoned)
            tell(plans.still_cordoned([one.name for one in drained.values()], list(cordoned)))

    return finish(question, plans.show_drain, args, cordon, verify, conclude=conclude)


class _Drained(NamedTuple):
    name: str
    cordoned: list[str]
    """The names of the providers whose cordons close it, which are itself or those above it."""


def _uncordoned(client: Client, providers: Sequence[Provider], label: str | None) -> dict[str, str]:
    """Returns the names of what is drained and still open, by UUID."""
    return {uuid: one.name for uuid, one in _cordons_over(client, providers, label).items() if not one.cordoned}


def _cordons_over(client: Client, providers: Sequence[Provider], label: str | None) -> dict[str, _Drained]:
    """Returns each drained provider with its cordons, by UUID."""
    if label is not None:
        return {
            one["root_provider_uuid"]: _Drained(one["name"], [] if one["cordon"] is None else [one["name"]])
            for one in client.iter_light_trees(root_labels=[label])
            if not one["is_pool"]
        }
    cordoned = {cordon["provider_uuid"]: cordon["provider_name"] for cordon in client.list_cordons()}
    found = {}
    for one in providers:
        above = one["uuid"], one["parent_provider_uuid"], one["root_provider_uuid"]
        found[one["uuid"]] = _Drained(one["name"], [cordoned[uuid] for uuid in above if uuid in cordoned])
    return found


def _make_room(args: argparse.Namespace) -> int:
    client = connect(args)
    request = None if args.request is None else query_in(args.request)
    cluster = None if args.cluster is None else read_cluster_file(args.cluster)

    def make(options: PlanOptions) -> RoomPlan:
        return client.plan_make_room(request, cluster=cluster, evictable=args.evictable, **options)

    return finish(Question(client, args, make), plans.show_room, args)


def _survive(args: argparse.Namespace) -> int:
    client = connect(args)

    def make(options: PlanOptions) -> Survival:
        return client.plan_survive(label=args.label, **options)

    survival = Question(client, args, make, after_failure=True).ask()
    report(survival, lambda answer: plans.show_survival(answer, args.label), args)
    verdicts = {domain["survives"] for domain in survival["domains"]}
    return NO if False in verdicts else UNKNOWN if None in verdicts else 0


def _capacity(args: argparse.Namespace) -> int:
    client, assuming = connect(args), assumed(args)
    with terminal.progress("Counting"):
        count = client.plan_capacity(query_in(args.request), by=args.by, assuming=assuming)
    return report(count, lambda answer: capacity.show(answer, args.by), args)
