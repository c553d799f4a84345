"""The options that state a consumer's constraints, for `claim create` and `constraints set`."""

import argparse
from typing import Any, cast

from placement.cli.commands.actions import given
from placement.cli.commands.options import Once, add_label_keys
from placement.client import Constraints
from placement.model.errors import Invalid


def add_constraint_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("constraints", "Every later plan also follows these constraints.")
    add = group.add_argument
    add(
        "--requires",
        action=Once,
        metavar="FRAGMENT",
        help="a part of a query that the host must meet; join several with &",
    )
    add(
        "--prefer",
        action="append",
        metavar="FRAGMENT",
        help="a part of a query to meet if possible; an earlier --prefer counts more than a later one",
    )
    add(
        "--strategy",
        help="fit leaves the least capacity unusable (a claim's default), pack takes the fullest host, "
        "and spread takes the emptiest host",
    )
    add("--apart", action=Once, metavar="KEY", help="share no host with the project's consumers that have this key")
    add_label_keys(
        group, "--apart-by", "with --apart, share no domain of these label keys, from wide to narrow, such as zone,rack"
    )
    add(
        "--apart-most",
        type=int,
        metavar="N",
        help="with --apart, let up to N consumers share a host or domain (default: 1)",
    )
    add(
        "--apart-soft",
        action="store_true",
        default=None,
        help="with --apart, allow sharing when no other host has room",
    )
    add("--together", action=Once, metavar="KEY", help="share a host with the project's consumers that have this key")
    add_label_keys(
        group,
        "--together-by",
        "with --together, share a domain instead of a host; give label keys from wide to narrow, such as zone,rack",
    )
    add("--movable", action=argparse.BooleanOptionalAction, help="whether a plan may move the consumer")


def stated(args: argparse.Namespace) -> Constraints:
    """Returns the constraints that the command line gives, and no others."""
    fields = given(args, "requires", "prefer", "strategy", "movable")
    fields |= _keyed(args, "apart", by="label", most="most", soft="soft")
    return cast(Constraints, fields | _keyed(args, "together", by="label"))


def _keyed(args: argparse.Namespace, name: str, **field_of_option: str) -> dict[str, Any]:
    """Returns the constraint that `--NAME KEY` and its `--NAME-...` options state."""
    values = {option: value for option in field_of_option if (value := getattr(args, f"{name}_{option}")) is not None}
    if (key := getattr(args, name)) is not None:
        return {name: {"key": key} | {field_of_option[option]: value for option, value in values.items()}}
    if values:
        raise Invalid(f"--{name}-{next(iter(values))} needs --{name} KEY, which says which consumers to keep {name}.")
    return {}
