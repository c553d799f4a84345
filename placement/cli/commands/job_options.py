"""The options by which a claim or a cluster shares the fleet."""

import argparse
from typing import Any

from placement.cli.commands.actions import given
from placement.cli.commands.durations import duration


def add_job_options(parser: argparse.ArgumentParser, *, wait: bool = True) -> None:
    add = parser.add_argument_group("sharing the fleet").add_argument
    switch = argparse.BooleanOptionalAction
    if wait:
        add("--wait", action=switch, help="join the line if it cannot start now; the command returns at once")
    add(
        "--priority",
        type=int,
        metavar="N",
        help="a job with a higher priority starts first, and may preempt jobs with a lower priority (default: 0)",
    )
    add("--duration", type=duration, metavar="TIME", help="end this long after the start, such as 90m or 8h")
    add(
        "--preemptible",
        action=switch,
        help="let other work preempt this job; the job may then use more than the project's guarantee",
    )
    add("--reservation", metavar="UUID", help="take the room of this reservation, and end when the reservation ends")


def job_fields(args: argparse.Namespace) -> dict[str, Any]:
    """Returns the fields that the command line gives, and no others."""
    return given(args, "wait", "priority", "duration", "preemptible", "reservation")


def add_renewal_options(renew: argparse.ArgumentParser, release: argparse.ArgumentParser) -> None:
    renew.add_argument(
        "--ttl", type=duration, required=True, metavar="SECONDS", help="how long the lease lasts from now"
    )
    holder = renew.add_mutually_exclusive_group()
    for add in holder.add_argument, release.add_argument:
        add("--lease-id", metavar="UUID", help="only if the lease still has this id, and so has no other holder")
    holder.add_argument(
        "--take-over", action="store_true", help="give the lease a new id, so that its earlier holder loses the lease"
    )
