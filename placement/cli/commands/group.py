"""`placement group`: creates, lists, shows, scales, updates and deletes node groups."""

import argparse
from typing import Any, cast

from placement.cli.commands.actions import Run, add_command, given, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.options import LABEL_KEYS, Once, label_keys
from placement.cli.output import groups, terminal
from placement.client import Client, NodeGroup, NodeGroupSpec
from placement.model.errors import Invalid, NotFound
from placement.model.names import canonical_uuid
from placement.query.pasted import query_in

_DESCRIPTION = "Place a number of identical members at once, evenly over failure domains, all or none."
_EXAMPLES = """\
examples:
  placement group create data 'resources=VCPU:8,MEMORY_MB:32768' --count 6 --spread zone --max-per-host 1
  placement group scale data 9 --dry-run
  placement group list --cluster search-prod
"""


def register(subparsers: Any) -> None:
    add_action = add_command(subparsers, "group", "manage node groups", _DESCRIPTION, _EXAMPLES)

    def action(name: str, summary: str, run: Run) -> argparse.ArgumentParser:
        one = add_action(name, summary, run)
        one.add_argument("--cluster", help="the group's cluster")
        one.add_argument("--project", dest="project_id", metavar="ID", help="the project that owns the group")
        if run is not _delete:
            add_report_format_option(one)
        if run in (_create, _scale):
            one.add_argument("--dry-run", action="store_true", help="show the plan and claim nothing")
        if run in (_show, _scale, _update, _delete):
            one.add_argument("group", metavar="GROUP", help="its name or UUID")
        return one

    _add_create_options(action("create", "place a new group", _create))
    action("list", "list groups", _list)
    action("show", "show a group and where its members are", _show)
    scale = action("scale", "grow or shrink a group, or replace its missing members", _scale)
    scale.add_argument("node_count", metavar="COUNT", type=int, help="the new number of members")
    scale.add_argument("--generation", type=int, metavar="N", help="refuse unless the group is at this generation")
    update = action("update", "change a group's name, description, allow_shrink or max_skew", _update)
    update.add_argument("--name", help="a new name")
    _add_changeable_options(update)
    action("delete", "delete a group and release its members", _delete)


def _add_create_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    add(
        "request",
        metavar="QUERY",
        help="what one member needs, as a candidates query string, or a URL that contains a query",
    )
    add("--count", dest="node_count", type=int, required=True, metavar="N", help="the number of members")
    spread_help = (
        "the failure domains: zone or zone=a,b; "
        "several label keys go from wide to narrow, as in zone,rack or zone,rack=a/r1,b/r1"
    )
    add("--spread", action=Once, metavar=f"{LABEL_KEYS}[=VALUE,...]", help=spread_help)
    add("--max-per-host", type=int, metavar="N", help="the most members on one host")
    add("--replication-factor", type=int, metavar="N", help="the least number of domains (default: 1)")
    add(
        "--strategy",
        help="spread takes the emptiest hosts, pack takes the fullest hosts, "
        "and fit leaves the least capacity unusable (default: spread)",
    )
    add("--user", dest="user_id", metavar="ID", help="the user that owns the group")
    _add_changeable_options(parser)


def _add_changeable_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--max-skew",
        type=int,
        metavar="N",
        help="by how many members two domains may differ (default for a new group: 1)",
    )
    add(
        "--allow-shrink",
        action=argparse.BooleanOptionalAction,
        help="whether the group may shrink (default for a new group: only if its replication factor is 1)",
    )
    add("--description", metavar="TEXT")


def _create(args: argparse.Namespace) -> int:
    spec = given(args, "name", "node_count", "cluster", "description", "project_id", "user_id")
    spec |= given(args, "replication_factor", "allow_shrink", "strategy")
    spec["request"] = query_in(args.request)
    spec["spread"] = given(args, "max_per_host", "max_skew")
    if args.spread is not None:
        label, equals, values = args.spread.partition("=")
        spec["spread"]["label"] = label_keys(label)
        if equals:
            spec["spread"]["values"] = [value.strip() for value in values.split(",")]
    with terminal.progress("Placing"):
        group = connect(args).create_node_group(cast(NodeGroupSpec, spec), dry_run=args.dry_run)
    return report(group, groups.show, args)


def _scale(args: argparse.Namespace) -> int:
    client = connect(args)
    group = _find(client, args)
    generation = group["generation"] if args.generation is None else args.generation
    with terminal.progress("Placing"):
        group = client.scale_node_group(group["uuid"], args.node_count, generation=generation, dry_run=args.dry_run)
    return report(group, groups.show, args)


def _update(args: argparse.Namespace) -> int:
    changes = given(args, "name", "description", "allow_shrink", "max_skew")
    if not changes:
        raise Invalid("Nothing to change: give --name, --description, --allow-shrink or --max-skew.")
    client = connect(args)
    return report(client.update_node_group(_find(client, args)["uuid"], **changes), groups.show, args)


def _show(args: argparse.Namespace) -> int:
    return report(_find(connect(args), args), groups.show, args)


def _delete(args: argparse.Namespace) -> int:
    client = connect(args)
    group = _find(client, args)
    client.delete_node_group(group["uuid"])
    terminal.say(f"deleted {group['name']}; members released: {len(group['members'])}")
    return 0


def _list(args: argparse.Namespace) -> int:
    listing = connect(args).list_node_groups(cluster=args.cluster, project_id=args.project_id)
    listing["node_groups"].sort(key=lambda group: (group["project_id"], group["cluster"], group["name"]))
    return report(listing, groups.show_listing, args)


def _find(client: Client, args: argparse.Namespace) -> NodeGroup:
    """A name may look like a UUID, so names are tried first."""
    found = client.list_node_groups(name=args.group, cluster=args.cluster, project_id=args.project_id)["node_groups"]
    if not found and (uuid := canonical_uuid(args.group)):
        found = [client.get_node_group(uuid)]
    if not found:
        raise NotFound(f"No node group is named {args.group!r}. See placement group list.")
    if len(found) > 1:
        raise Invalid(f"{len(found)} node groups are named {args.group!r}: give --cluster, --project or the UUID.")
    return found[0]
