"""`placement cordon`: closes hosts to new work, opens them again, and lists those that are closed."""

import argparse
from typing import Any

from placement.cli.commands.actions import add_command
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import find_hosts
from placement.cli.output import terminal
from placement.client import NotFound

_DESCRIPTION = "Keep new work off hosts. What they hold stays where it is."
_EXAMPLES = """\
examples:
  placement cordon add gpu-a01 gpu-a02 --reason 'new firmware'
  placement cordon remove gpu-a01
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "cordon", "keep new work off hosts", _DESCRIPTION, _EXAMPLES)
    add = action("add", "cordon hosts, or change the reason", _add)
    add.add_argument("--reason", required=True, metavar="TEXT", help="why, for whoever finds them cordoned")
    for one in add, action("remove", "let hosts take new work again", _remove):
        one.add_argument("hosts", nargs="+", metavar="HOST", help="its name or UUID")
    add_report_format_option(action("list", "list cordoned hosts", _list))


def _add(args: argparse.Namespace) -> int:
    client = connect(args)
    for uuid, name in find_hosts(client, args.hosts).items():
        client.add_cordon(uuid, args.reason)
        terminal.say(f"cordoned {name}")
    return 0


def _remove(args: argparse.Namespace) -> int:
    client = connect(args)
    for uuid, name in find_hosts(client, args.hosts).items():
        try:
            client.remove_cordon(uuid)
        except NotFound:
            terminal.say(f"{name} was not cordoned")
        else:
            terminal.say(f"uncordoned {name}")
    return 0


def _list(args: argparse.Namespace) -> int:
    cordons = connect(args).list_cordons()
    if args.format == "json":
        terminal.write_json({"cordons": cordons})
        return 0
    rows = [(one["root_provider_name"], one["created_at"], one["user_id"], one["reason"]) for one in cordons]
    terminal.table(("HOST", "SINCE", "USER", "REASON"), sorted(rows))
    return 0
