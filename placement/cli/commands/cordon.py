"""`placement cordon`: closes providers to new work, opens them again, and lists those that are closed."""

import argparse
import contextlib
import shlex
from typing import Any

from placement.cli.commands.actions import add_command
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.hosts import find_providers
from placement.cli.output import terminal
from placement.client import Client, Cordon, Denied, NotFound
from placement.model.names import DISABLED_TRAIT

_DESCRIPTION = "Keep new work off hosts, cells or devices. Their present consumers are not moved."
_EXAMPLES = """\
examples:
  placement cordon add gpu-a01 gpu-a02 --reason 'new firmware'
  placement cordon add gpu-a03-gpu0 --reason 'ECC errors'
  placement cordon remove gpu-a01
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "cordon", "keep new work off hosts or devices", _DESCRIPTION, _EXAMPLES)
    add = action("add", "cordon providers, or change the reason", _add)
    add.add_argument(
        "--reason", required=True, metavar="TEXT", help="the reason for the cordon, which other operators will see"
    )
    for one in add, action("remove", "let providers take new work again", _remove):
        one.add_argument("providers", nargs="+", metavar="PROVIDER", help="the name or UUID of a host, cell or device")
    add_report_format_option(action("list", "list cordons", _list))


def _add(args: argparse.Namespace) -> int:
    client = connect(args)
    held = []
    for provider in find_providers(client, args.providers):
        name, cordon = provider["name"], client.add_cordon(provider["uuid"], args.reason)
        terminal.say(f"cordoned {name}")
        if count := cordon["consumer_count"]:
            held.append(name)
            for consumer in cordon["consumers"]:
                terminal.say(f"  held by {consumer}")
            if more := count - len(cordon["consumers"]):
                terminal.say(f"  and by {more:,} more")
    if held:
        command = shlex.join(["placement", "plan", "drain", *held])
        terminal.note(f"These consumers stay where they are. To plan their moves: {command}", "yellow")
    return 0


def _remove(args: argparse.Namespace) -> int:
    client = connect(args)
    providers = find_providers(client, args.providers)
    for provider in providers:
        try:
            client.remove_cordon(provider["uuid"])
        except NotFound:
            terminal.say(f"{provider['name']} was not cordoned")
        else:
            terminal.say(f"uncordoned {provider['name']}")
    for host in dict.fromkeys(one["root_provider_uuid"] for one in providers):
        _note_if_disabled(client, host)
    return 0


def _note_if_disabled(client: Client, host: str) -> None:
    with contextlib.suppress(Denied, NotFound):  # Whoever may remove a cordon need not be allowed to read trees.
        if (tree := client.get_tree(host))["disabled"]:
            terminal.note(
                f"{tree['name']} still takes no new work, because it has the trait {DISABLED_TRAIT}. "
                "Nova sets that trait while the host's compute service is disabled. "
                "To enable the service: openstack compute service set --enable SERVICE_HOST nova-compute",
                "yellow",
            )


def _list(args: argparse.Namespace) -> int:
    cordons = connect(args).list_cordons()
    if args.format == "json":
        terminal.write_json({"cordons": cordons})
        return 0
    terminal.table(("HOST", "PART", "CONSUMERS", "SINCE", "USER", "REASON"), sorted(map(_row, cordons)))
    return 0


def _row(cordon: Cordon) -> tuple[str, ...]:
    part = "-" if cordon["provider_uuid"] == cordon["root_provider_uuid"] else cordon["provider_name"]
    count = "-" if cordon["consumer_count"] is None else str(cordon["consumer_count"])
    return cordon["root_provider_name"], part, count, cordon["created_at"], cordon["user_id"], cordon["reason"]
