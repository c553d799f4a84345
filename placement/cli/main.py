"""The `placement` command.

A command is a module with `register(subparsers)`, which adds a parser and sets `run(args) -> int` as its default.
Every command is imported at each start, so it imports what is slow to load inside `run`.
"""

import argparse
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from placement import __version__
from placement.cli.commands import (
    apply,
    claim,
    cluster,
    constraints,
    consumers,
    cordon,
    events,
    export,
    group,
    import_,
    leaks,
    move,
    plan,
    questions,
    queue,
    quota,
    refusals,
    reservation,
    run,
    serve,
    tree,
    usage,
)
from placement.cli.commands.connecting import add_connection_options, with_advice
from placement.cli.output import terminal
from placement.client import ClientError
from placement.model.errors import PlacementError
from placement.model.phrases import printable

COMMANDS = (
    serve,
    apply,
    export,
    import_,
    questions,
    refusals,
    tree,
    consumers,
    events,
    usage,
    leaks,
    claim,
    constraints,
    group,
    cluster,
    quota,
    queue,
    reservation,
    run,
    cordon,
    plan,
    move,
)

FAILED = 1
BAD_USAGE = 64
"""Not argparse's 2, which `apply --check` and `plan` use for an answer."""
_SIGNALLED = 128
_INVALID_COMMAND = re.compile(r"argument COMMAND: invalid choice: '([\w-]+)'")
_ELSEWHERE = {
    **{name: f"plan {name}" for name in ("drain", "make-room", "rebalance", "rolling", "survive")},
    "uncordon": "cordon remove",
}
"""The words that people try as commands, as kubectl has them, and where we have them."""

_EXAMPLES = """\
examples:
  placement apply fleet.yaml --check --diff
  placement --os-cloud production export > fleet.yaml
  lstopo --of xml - | placement import hwloc - --name node1 | placement apply -
"""


class _Parser(argparse.ArgumentParser):
    """Subcommands are parsed by this class too."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"formatter_class": argparse.RawDescriptionHelpFormatter, **options})

    def error(self, message: str) -> NoReturn:
        if (found := _INVALID_COMMAND.match(message)) and (meant := _ELSEWHERE.get(found[1])):
            message = f"There is no command {found[1]}. Did you mean `placement {meant}`?"
        self.print_usage(sys.stderr)
        self.exit(BAD_USAGE, f"{self.prog}: error: {printable(message)}\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="placement",
        description="Finds room for workloads, decides where they go, and plans moves.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    add_connection_options(parser)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        command.register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = build_parser().parse_args(argv)
        status: int = args.run(args)
        sys.stdout.flush()
    except PlacementError as error:
        return _failed(error.detail)
    except ClientError as error:
        return _failed(with_advice(error))
    except KeyboardInterrupt:
        return _failed("Interrupted.", _SIGNALLED + signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        return _failed("The output was closed before all of it was written.", _SIGNALLED + signal.SIGPIPE)
    except OSError as error:
        return _failed(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    return status


def _failed(message: str, status: int = FAILED) -> int:
    terminal.note(f"placement: {message}", "red")
    return status


def _discard_output() -> None:
    """Otherwise Python reports the broken pipe again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
