"""Shows a plan of moves, applies it if that was asked, and decides the exit status."""

import argparse
from collections.abc import Callable
from typing import TypeVar

from placement.cli.commands.actions import report
from placement.cli.commands.booking import book
from placement.cli.commands.plan_steps import Plan, batches_of
from placement.cli.output import terminal
from placement.client import Client
from placement.client.keywords import PlanOptions
from placement.model.errors import PlacementError

AnyPlan = TypeVar("AnyPlan", bound=Plan)

NO = 2
UNKNOWN = 3
UNFINISHED = 4
_STATUS_BY_VERDICT = {"complete": 0, "impossible": NO, "gave_up": UNKNOWN}


def finish(
    client: Client,
    plan: AnyPlan,
    show: Callable[[AnyPlan], None],
    plan_again: Callable[[], Plan],
    options: PlanOptions,
    args: argparse.Namespace,
) -> int:
    """Returns the exit status. After `--apply` it is 0 only if a new plan finds nothing left to do."""
    status = _STATUS_BY_VERDICT[plan["verdict"]]
    if not args.apply:
        report(plan, show, args)
        return status
    is_json, batches = args.format == "json", batches_of(plan)
    tell = terminal.note if is_json else terminal.say_now
    if not is_json:
        show(plan)
        terminal.say()
    outcome = book(client, batches, options.get("constraints"), tell)
    if is_json:
        terminal.write_json({**plan, "applied": outcome})
    if outcome["stopped"]:
        raise PlacementError(outcome["stopped"])
    if status or outcome["left"]:
        return status or UNFINISHED
    if batches and not _is_reached(plan_again()):
        tell("The fleet has changed since the plan was made, and more is left to do. Run this command again.")
        return UNFINISHED
    return 0


def _is_reached(plan: Plan) -> bool:
    return plan["complete"] and not batches_of(plan)
