"""What the commands that have actions, such as `group create`, share."""

import argparse
from collections.abc import Callable
from typing import Any, TypeVar

from placement.cli.commands.connecting import add_connection_options
from placement.cli.output import terminal

Answer = TypeVar("Answer")
Run = Callable[[argparse.Namespace], int]
AddAction = Callable[[str, str, Run], argparse.ArgumentParser]
"""Takes an action's name, its summary and what runs it."""


def add_command(subparsers: Any, command: str, summary: str, description: str, examples: str) -> AddAction:
    parser = subparsers.add_parser(command, help=summary, description=description, epilog=examples)
    add_connection_options(parser)
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add_action(name: str, summary: str, run: Run) -> argparse.ArgumentParser:
        one: argparse.ArgumentParser = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        one.set_defaults(run=run)
        add_connection_options(one)
        return one

    return add_action


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def report(answer: Answer, show: Callable[[Answer], None], args: argparse.Namespace) -> int:
    """Prints the answer in the format that was asked for, and returns the exit status."""
    if args.format == "json":
        terminal.write_json(answer)
    else:
        show(answer)
    if getattr(args, "dry_run", False):
        terminal.note("This is a plan; nothing was changed.")
    return 0
