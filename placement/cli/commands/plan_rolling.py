"""`placement plan rolling`: shows the waves in which every host is empty once, or takes them."""

import argparse

from placement.cli.commands.actions import AddAction, report
from placement.cli.commands.booking import book
from placement.cli.commands.connecting import connect
from placement.cli.commands.hosts import find_providers
from placement.cli.commands.options import Once, add_list
from placement.cli.commands.plan_options import add_mode_options, add_move_options, count
from placement.cli.commands.plan_outcome import STATUS_BY_VERDICT, UNFINISHED, teller
from placement.cli.commands.plan_program import command_words
from placement.cli.commands.plan_question import Question
from placement.cli.commands.plan_steps import batches_of
from placement.cli.commands.roll_execution import RollExecution, as_drain
from placement.cli.commands.roll_progress import Progress
from placement.cli.output import plans, terminal
from placement.client import RollingPlan
from placement.client.keywords import PlanOptions
from placement.model.errors import Invalid, PlacementError


def register(action: AddAction) -> None:
    parser = action("rolling", "empty every host once, in waves, as for an upgrade", _rolling)
    parser.add_argument("--max-hosts", type=count, default=1, metavar="N", help="hosts in one wave (default: 1)")
    parser.add_argument("--label", action=Once, metavar="KEY=VALUE", help="only the hosts with this label take part")
    parser.add_argument(
        "--each-host",
        action=Once,
        type=command_words,
        metavar="COMMAND",
        help="with --execute: the program that upgrades an empty host; its last argument is the host's name",
    )
    add_list(parser, "--done", "HOST", "skip this host, for example because it is already upgraded")
    parser.add_argument(
        "--restart",
        action="store_true",
        help="start again from the first host, although an earlier rolling run has not ended",
    )
    add_move_options(parser)
    add_mode_options(parser, can_be_applied=True)


def _rolling(args: argparse.Namespace) -> int:
    if args.execute != bool(args.each_host):
        raise Invalid(
            "--execute and --each-host COMMAND must be given together. "
            "COMMAND is run for each host once the host is empty."
        )
    client, is_real = connect(args), args.apply or args.execute
    progress, tell = Progress(client, args.label), teller(args)
    given = {one["uuid"]: one["name"] for one in find_providers(client, args.done)}
    if strangers := sorted(name for uuid, name in given.items() if uuid not in progress.names):
        raise Invalid(f"--done: {strangers[0]} is not one of the hosts that take part.")
    done = set(given) if args.restart else {*progress.done, *given}

    def make(options: PlanOptions) -> RollingPlan:
        return client.plan_rolling(max_hosts=args.max_hosts, label=args.label, done=sorted(done), **options)

    question = Question(client, args, make)
    if progress.done and not args.restart:
        tell(
            f"An earlier rolling run has not ended. Hosts that are done: {len(progress.done):,}. "
            "To start again from the first host, give --restart."
        )
    if is_real:
        if args.restart:
            progress.forget()
        progress.finish(given)
    plan = question.ask()
    is_announced = args.execute and args.format != "json" and plan["waves"]
    if is_announced:
        plans.before_execution()
    if args.format != "json" or not is_real:
        report(plan, lambda found: plans.show_roll(found, len(done), with_moves=not is_real), args)
    if is_announced:
        plans.execution_begins(plan["complete"])
    if not is_real:
        return STATUS_BY_VERDICT[plan["verdict"]]
    if args.execute:
        return RollExecution(question, progress, args, tell).run()
    return _apply_first_wave(question, plan, progress, args)


def _apply_first_wave(
    question: Question[RollingPlan], plan: RollingPlan, progress: Progress, args: argparse.Namespace
) -> int:
    """Later waves count on these hosts being back in service, so only one wave can be written at a time."""
    tell, wave = teller(args), as_drain(plan)
    outcome = None
    if plan["waves"] and wave["complete"]:
        progress.cordon(plan["waves"][0]["hosts"])
        outcome = book(question, batches_of(wave), tell)
    if args.format == "json":
        terminal.write_json({**plan, "applied": outcome})
    if not plan["waves"]:
        progress.forget()
        return 0
    if not outcome:
        return STATUS_BY_VERDICT[plan["verdict"]]
    if outcome["stopped"]:
        raise PlacementError(outcome["stopped"])
    tell(plans.after_a_wave(plan["waves"][0]["host_names"]))
    return UNFINISHED
