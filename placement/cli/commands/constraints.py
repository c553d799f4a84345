"""`placement constraints`: shows, sets and clears what any consumer needs of its host."""

import argparse
from typing import Any, cast

from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.constraint_options import add_constraint_options, stated
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import constraints, terminal
from placement.client import Client, Constraints
from placement.model.errors import Invalid

_FIELDS = tuple(Constraints.__annotations__)
_DESCRIPTION = (
    "Say what a consumer needs of its host. Nothing is moved, but every later plan follows these constraints."
)
_EXAMPLES = """\
examples:
  placement constraints set "$CONSUMER" --apart db --apart-by zone,rack --requires root_required=HW_CPU_X86_AVX2
  placement constraints set "$CONSUMER" --no-movable
  placement constraints clear "$CONSUMER" --only movable
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "constraints", "say what a consumer needs of its host", _DESCRIPTION, _EXAMPLES)
    show = action("show", "show a consumer's constraints, and those that are broken now", _show)
    set_ = action("set", "set the constraints that are given, and keep the others", _set)
    clear = action("clear", "take away all of a consumer's constraints, or some", _clear)
    for one in show, set_, clear:
        one.add_argument("consumer_uuid", metavar="UUID", help="any consumer: a claim, a group's member or a server")
    add_constraint_options(set_)
    clear.add_argument("--only", action="append", choices=_FIELDS, help="take away only this constraint (repeatable)")
    for one in show, set_:
        add_report_format_option(one)


def _show(args: argparse.Namespace) -> int:
    return report(connect(args).get_constraints(args.consumer_uuid), constraints.show, args)


def _set(args: argparse.Namespace) -> int:
    if not (changes := stated(args)):
        raise Invalid("Nothing to set: give a constraint, such as --apart KEY or --no-movable.")
    client = connect(args)
    merged = cast(Constraints, _stored(client, args.consumer_uuid) | changes)
    return report(client.set_constraints(args.consumer_uuid, merged), constraints.show, args)


def _clear(args: argparse.Namespace) -> int:
    client, uuid = connect(args), args.consumer_uuid
    if args.only:
        kept = {name: value for name, value in _stored(client, uuid).items() if name not in args.only}
        client.set_constraints(uuid, cast(Constraints, kept))
    else:
        client.clear_constraints(uuid)
    terminal.say(f"cleared {', '.join(args.only or ['the constraints'])} of {uuid}")
    return 0


def _stored(client: Client, uuid: str) -> dict[str, object]:
    return {name: value for name, value in client.get_constraints(uuid).items() if name in _FIELDS}
