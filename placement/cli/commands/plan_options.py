"""The options that every kind of plan shares."""

import argparse
from typing import Any

from placement.cli.commands.durations import duration
from placement.cli.commands.files import read_constraints_file, read_fleet_files
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.options import Once, add_list
from placement.cli.commands.plan_program import command_words
from placement.client.keywords import PlanOptions
from placement.model.errors import Invalid


def add_move_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("moves")
    group.add_argument(
        "--strategy", help="spread, pack or fit, for consumers that have no strategy of their own (default: spread)"
    )
    add_list(
        group,
        "--keep-label",
        "KEY",
        "move a consumer only to hosts that have the same value of this label, such as zone",
    )
    add_list(
        group,
        "--keep-trait",
        "TRAIT",
        "if a consumer's providers have this trait, its new providers must have the trait too",
    )
    add_list(group, "--drop-trait", "TRAIT", "do not assume that a consumer needs this trait of its host")
    add_list(
        group,
        "--drop-aggregate",
        "AGGREGATE",
        "do not assume that a consumer needs this aggregate of its host; give a UUID or KEY=VALUE",
    )
    add_list(group, "--immovable", "TYPE", "move no consumer of this type; unknown selects consumers without a type")
    group.add_argument(
        "--constraints", action=Once, metavar="FILE", help="constraints by consumer UUID, for this plan alone"
    )
    group.add_argument("--no-nova", action="store_true", help="do not read Nova's rules, although a cloud is given")


def add_mode_options(parser: argparse.ArgumentParser, can_be_applied: bool) -> None:
    # A plan for a fleet that is only assumed cannot be applied to the real one.
    mode = parser.add_mutually_exclusive_group()
    add_list(mode, "--assuming", "FILE", "answer as if this fleet file were applied; - is standard input")
    if can_be_applied:
        mode.add_argument("--apply", action="store_true", help="rewrite the allocations, except Nova's")
        mode.add_argument("--execute", action="store_true", help="move the workloads, through Nova or --run")
        _add_execution_options(parser)
    add_report_format_option(parser)


def _add_execution_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("executing").add_argument
    add("--parallel", type=count, default=4, metavar="N", help="run up to N moves at once (default: 4)")
    add(
        "--per-host",
        type=count,
        default=1,
        metavar="N",
        help="run up to N moves from one host at once; give Nova's max_concurrent_live_migrations (default: 1)",
    )
    add("--allow-reboot", action="store_true", help="a running server that cannot move live may be moved cold")
    add(
        "--timeout",
        type=duration,
        default="2h",
        metavar="TIME",
        help="stop waiting for a migration after this long (default: 2h)",
    )
    add(
        "--run",
        dest="run_command",
        action=Once,
        type=command_words,
        metavar="COMMAND",
        help="the program that moves or stops a consumer that is not Nova's; it reads the step as JSON",
    )


def count(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and 0 < len(text) < 5 and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 9999")
    return int(text)


def plan_options(args: argparse.Namespace) -> PlanOptions:
    if getattr(args, "run_command", None) and not args.execute:
        raise Invalid("--run needs --execute.")
    return {
        "assuming": assumed(args),
        "strategy": args.strategy,
        "keep_labels": args.keep_label,
        "keep_traits": args.keep_trait,
        "drop_traits": args.drop_trait,
        "drop_aggregates": args.drop_aggregate,
        "immovable": args.immovable,
        "constraints": None if args.constraints is None else read_constraints_file(args.constraints),
    }


def assumed(args: argparse.Namespace) -> dict[str, Any] | None:
    return read_fleet_files(args.assuming).document() if args.assuming else None
