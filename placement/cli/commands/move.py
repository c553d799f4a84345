"""`placement move`: lists and settles the moves that hold room on both the source and the target."""

import argparse
from typing import Any

from placement.cli.commands.actions import add_command
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import terminal

_DESCRIPTION = """\
While the program of placement plan --execute --run moves a consumer, the consumer holds its old room and its new room.
If that run is killed, look where the workload is. Then confirm the move if it has arrived, or else revert the move."""
_EXAMPLES = """\
examples:
  placement move list
  placement move confirm 7d1e6a52-0c1f-4b7e-9a55-3f1f0c2b8e01
"""


def register(subparsers: Any) -> None:
    action = add_command(
        subparsers,
        "move",
        "confirm or revert the moves that an interrupted plan --execute has left",
        _DESCRIPTION,
        _EXAMPLES,
    )
    add_report_format_option(action("list", "list the moves that hold room on both the source and the target", _list))
    for one in (
        action("confirm", "finish a move, and free its room on the source", _confirm),
        action("revert", "undo a move, and free its room on the target", _revert),
    ):
        one.add_argument("consumer", metavar="UUID", help="the consumer that was being moved")


def _list(args: argparse.Namespace) -> int:
    moves = connect(args).list_held_moves()
    if args.format == "json":
        terminal.write_json({"moves": moves})
    else:
        rows = ((one["consumer_uuid"], one["consumer_type"] or "-", one["from_name"], one["to_name"]) for one in moves)
        terminal.table(("CONSUMER", "TYPE", "FROM", "TO"), rows)
    return 0


def _confirm(args: argparse.Namespace) -> int:
    connect(args).confirm_move(args.consumer)
    terminal.say(f"confirmed the move of {args.consumer}")
    return 0


def _revert(args: argparse.Namespace) -> int:
    connect(args).revert_move(args.consumer)
    terminal.say(f"reverted the move of {args.consumer}")
    return 0
