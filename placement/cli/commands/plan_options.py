"""The options that every kind of plan shares."""

import argparse
from typing import Any

from placement.cli.commands.files import read_constraints_file, read_fleet_files
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.options import Once, add_list
from placement.client.keywords import PlanOptions


def add_move_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("moves")
    group.add_argument("--strategy", help="spread, pack or fit, for consumers without their own (default: spread)")
    add_list(group, "--keep-label", "KEY", "a consumer stays within its value of this label, such as zone")
    add_list(group, "--keep-trait", "TRAIT", "a consumer that has this trait keeps it")
    add_list(group, "--drop-trait", "TRAIT", "do not assume that a consumer needs this trait of its host")
    add_list(group, "--drop-aggregate", "AGGREGATE", "the same for an aggregate, given by its UUID or as KEY=VALUE")
    add_list(group, "--immovable", "TYPE", "move no consumer of this type; unknown means those without one")
    group.add_argument(
        "--constraints", action=Once, metavar="FILE", help="constraints by consumer UUID, for this plan alone"
    )


def add_mode_options(parser: argparse.ArgumentParser, can_be_applied: bool) -> None:
    # A plan for a fleet that is only assumed cannot be applied to the real one.
    mode = parser.add_mutually_exclusive_group()
    add_list(mode, "--assuming", "FILE", "answer as if this fleet file were applied; - is standard input")
    if can_be_applied:
        mode.add_argument("--apply", action="store_true", help="rewrite the allocations, except Nova's")
    add_report_format_option(parser)


def plan_options(args: argparse.Namespace) -> PlanOptions:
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
