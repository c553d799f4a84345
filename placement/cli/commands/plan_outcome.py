"""Shows a plan of moves, applies or executes it if that was asked, and decides the exit status."""

import argparse
import signal
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from placement.cli.commands.actions import report
from placement.cli.commands.booking import Tell, book
from placement.cli.commands.plan_execution import Execution, reboots
from placement.cli.commands.plan_question import Question
from placement.cli.commands.plan_steps import Plan, batches_of
from placement.cli.output import plans, terminal
from placement.model.errors import PlacementError

AnyPlan = TypeVar("AnyPlan", bound=Plan)

FAILED = 1
NO = 2
UNKNOWN = 3
UNFINISHED = 4
INTERRUPTED = 128 + signal.SIGINT
STATUS_BY_VERDICT = {"complete": 0, "impossible": NO, "gave_up": UNKNOWN}


def finish(
    question: Question[AnyPlan],
    show: Callable[[AnyPlan], None],
    args: argparse.Namespace,
    prepare: Callable[[Tell], None] = lambda tell: None,
    verify: Callable[[], list[str]] = list,
    gain: Callable[[AnyPlan, AnyPlan], str] | None = None,
    conclude: Callable[[Tell], None] = lambda tell: None,
) -> int:
    """Returns the exit status. After `--apply` or `--execute` it is 0 only if a new plan finds nothing left to do.

    `prepare` is called between the first plan and the first step, so a plan that is refused changes nothing.
    `verify` is called when `--execute` has no step left, and returns a sentence for each thing that no plan can see.
    `gain` is for a plan that only improves things. It says what lies between a run's first plan and its last.
    `conclude` is called last, if `--execute` has reached the goal.
    """
    tell = teller(args)
    if args.execute:
        return _execute(question, show, args, prepare, verify, gain, conclude)
    plan = question.ask()
    prepare(tell)
    if args.apply:
        return _apply(question, plan, show, args, tell)
    report(plan, show, args)
    return STATUS_BY_VERDICT[plan["verdict"]]


def teller(args: argparse.Namespace) -> Tell:
    """Returns the function that prints progress, which must stay out of JSON."""
    return terminal.note if args.format == "json" else terminal.say_now


def _apply(
    question: Question[AnyPlan], plan: AnyPlan, show: Callable[[AnyPlan], None], args: argparse.Namespace, tell: Tell
) -> int:
    status, is_json, batches = STATUS_BY_VERDICT[plan["verdict"]], args.format == "json", batches_of(plan)
    if not is_json:
        show(plan)
        terminal.say()
    outcome = book(question, batches, tell)
    if is_json:
        terminal.write_json({**plan, "applied": outcome})
    if outcome["stopped"]:
        raise PlacementError(outcome["stopped"])
    if status or outcome["left"]:
        return status or UNFINISHED
    if batches and not _is_reached(question.ask()):
        tell("The fleet has changed since the plan was made, and more is left to do. Run this command again.")
        return UNFINISHED
    return 0


def _execute(
    question: Question[AnyPlan],
    show: Callable[[AnyPlan], None],
    args: argparse.Namespace,
    prepare: Callable[[Tell], None],
    verify: Callable[[], list[str]],
    gain: Callable[[AnyPlan, AnyPlan], str] | None,
    conclude: Callable[[Tell], None],
) -> int:
    tell = teller(args)
    execution, is_json = Execution(question, args, tell), args.format == "json"
    first = execution.plan()
    prepare(tell)
    if not is_json and batches_of(first):
        plans.before_execution()
        show(first)
        if not execution.barred_evictions(first):
            plans.execution_begins(first["complete"])
        terminal.say()
    # New work may have arrived before `prepare` closed the hosts, so a plan without steps is made again.
    last = execution.carry_out(first if batches_of(first) else execution.plan())
    unsettled, unseen = list(execution.unsettled()), verify() if _is_reached(last) else []
    last["notes"].extend(unseen)
    # A plan that only improves things goes around what cannot move, and so it does not show that anything is left.
    passed_over = execution.pinned_types if gain else {}
    is_reached = _is_reached(last) and not (unseen or passed_over or (gain and execution.has_failed))
    if is_json:
        terminal.write_json({**last, "executed": execution.taken, "unsettled": unsettled})
    elif unseen or not _is_reached(last):
        terminal.say("This is left:")
        for sentence in unseen:
            terminal.say(sentence)
        if not unseen:
            show(last)
    for reason in execution.barred_evictions(last):
        tell(reason)
    for name, reason in passed_over.items():
        tell(
            f"No consumer of the type {name} was moved: {reason}. To leave these consumers out of the plan: "
            f"--immovable {name}"
        )
    if gain:
        tell(gain(first, last))
    for line in reboots(execution.taken):
        tell(line)
    counts = Counter(one["result"] for one in execution.taken)
    evicted = f"; evicted: {counts['evicted']:,}" if counts["evicted"] else ""
    goal = "the goal is reached" if is_reached else "the goal is NOT reached"
    tell(f"moved: {counts['moved']:,}{evicted}; failed tries: {counts['failed'] + counts['unknown']:,}; {goal}")
    for sentence in unsettled:
        terminal.warn(sentence)
    if is_reached:
        conclude(tell)
        return 0
    if execution.is_interrupted:
        tell("The run was interrupted. Run this command again to go on.")
        return INTERRUPTED
    return FAILED if execution.has_failed else STATUS_BY_VERDICT[last["verdict"]] or UNFINISHED


def _is_reached(plan: Plan) -> bool:
    return plan["complete"] and not batches_of(plan)
