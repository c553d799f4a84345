"""`placement group`: creates, lists, shows, scales, updates and deletes node groups."""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from placement.cli.commands.files import add_report_format_option
from placement.cli.commands.questions import query_in
from placement.cli.output import terminal
from placement.client.http import Client, add_connection_options, connect
from placement.model.errors import Invalid, NotFound
from placement.model.names import canonical_uuid

Group = Mapping[str, Any]

_PATH = "/node_groups"
_DESCRIPTION = "Place a number of alike members at once, evenly over failure domains, all or none."
_EXAMPLES = """\
examples:
  placement group create data 'resources=VCPU:8,MEMORY_MB:32768' --count 6 --spread zone --max-per-host 1
  placement group scale data 9 --dry-run
  placement group list --cluster search-prod
"""


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("group", help="manage node groups", description=_DESCRIPTION, epilog=_EXAMPLES)
    add_connection_options(parser)
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, summary: str, run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        one: argparse.ArgumentParser = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        one.set_defaults(run=run)
        one.add_argument("--cluster", help="the group's cluster")
        one.add_argument("--project", dest="project_id", metavar="ID", help="the project that owns the group")
        if run is not _delete:
            add_report_format_option(one)
        if run in (_create, _scale):
            one.add_argument("--dry-run", action="store_true", help="show the plan and claim nothing")
        if run in (_show, _scale, _update, _delete):
            one.add_argument("group", metavar="GROUP", help="its name or UUID")
        add_connection_options(one)
        return one

    _add_create_options(action("create", "place a new group", _create))
    action("list", "list groups", _list)
    action("show", "show a group and where its members are", _show)
    scale = action("scale", "grow or shrink a group, or replace its missing members", _scale)
    scale.add_argument("node_count", metavar="COUNT", type=int, help="the new number of members")
    scale.add_argument("--generation", type=int, metavar="N", help="refuse unless the group is at this generation")
    update = action("update", "change what may change of a group", _update)
    update.add_argument("--name", help="a new name")
    _add_changeable_options(update)
    action("delete", "delete a group and release its members", _delete)


def _add_create_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME")
    add("request", metavar="QUERY", help="what one member needs, as a candidates query string, or a URL that holds one")
    add("--count", dest="node_count", type=int, required=True, metavar="N", help="the number of members")
    add("--spread", metavar="LABEL[=VALUE,...]", help="the label whose values are the failure domains")
    add("--max-per-host", type=int, metavar="N", help="the most members on one host")
    add("--replication-factor", type=int, metavar="N", help="the least number of domains (default: 1)")
    add("--strategy", help="spread takes the emptiest hosts first, and pack the fullest (default: spread)")
    add("--user", dest="user_id", metavar="ID", help="the user that owns the group")
    _add_changeable_options(parser)


def _add_changeable_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-skew", type=int, metavar="N", help="by how many members two domains may differ (at first: 1)")
    add("--allow-shrink", action=argparse.BooleanOptionalAction, help="(at first: only if the factor is 1)")
    add("--description", metavar="TEXT")


def _create(args: argparse.Namespace) -> int:
    body = _given(args, "name", "node_count", "cluster", "description", "project_id", "user_id")
    body |= _given(args, "replication_factor", "allow_shrink", "strategy")
    body["request"] = query_in(args.request)
    body["spread"] = _given(args, "max_per_host", "max_skew")
    if args.spread is not None:
        label, equals, values = args.spread.partition("=")
        body["spread"]["label"] = label.strip()
        if equals:
            body["spread"]["values"] = [value.strip() for value in values.split(",")]
    return _post(connect(args), _PATH, body, args)


def _scale(args: argparse.Namespace) -> int:
    client = connect(args)
    group = _find(client, args)
    body = {"generation": group["generation"]} | _given(args, "node_count", "generation")
    return _post(client, f"{_PATH}/{group['uuid']}/scale", body, args)


def _update(args: argparse.Namespace) -> int:
    body = _given(args, "name", "description", "allow_shrink")
    if spread := _given(args, "max_skew"):
        body["spread"] = spread
    if not body:
        raise Invalid("Nothing to change: give --name, --description, --allow-shrink or --max-skew.")
    client = connect(args)
    _print_group(client.request("PATCH", f"{_PATH}/{_find(client, args)['uuid']}", body), args.format)
    return 0


def _show(args: argparse.Namespace) -> int:
    _print_group(_find(connect(args), args), args.format)
    return 0


def _delete(args: argparse.Namespace) -> int:
    client = connect(args)
    group = _find(client, args)
    client.request("DELETE", f"{_PATH}/{group['uuid']}")
    terminal.say(f"deleted {group['name']}; members released: {len(group['members'])}")
    return 0


def _list(args: argparse.Namespace) -> int:
    listing = _listing(connect(args), _given(args, "cluster", "project_id"))
    if args.format == "json":
        terminal.write_json(listing)
        return 0
    rows = [
        (one["name"], one["cluster"], one["project_id"], _size(one) + _broken(one), _by_domain(one), one["uuid"])
        for one in listing["node_groups"]
    ]
    terminal.table(("NAME", "CLUSTER", "PROJECT", "MEMBERS", "DOMAINS", "UUID"), rows)
    totals = listing["totals"]
    held = f"; {_amounts(totals['resources'])}" if totals["resources"] else ""
    terminal.note(f"groups: {totals['node_groups']}; members: {totals['members']} of {totals['node_count']}{held}")
    return 0


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _post(client: Client, path: str, body: Mapping[str, Any], args: argparse.Namespace) -> int:
    with terminal.progress("Placing"):
        group = client.post(path, body, {"dry_run": "true"} if args.dry_run else None)
    _print_group(group, args.format)
    if args.dry_run:
        terminal.note("This is a plan; nothing was changed.")
    return 0


def _listing(client: Client, filters: Mapping[str, str]) -> dict[str, Any]:
    pages = list(client.pages(_PATH, filters))
    groups = [group for page in pages for group in page["node_groups"]]
    groups.sort(key=lambda group: (group["project_id"], group["cluster"], group["name"]))
    return {"node_groups": groups, "totals": pages[-1]["totals"]}


def _find(client: Client, args: argparse.Namespace) -> Group:
    """A name may look like a UUID, so names are tried first."""
    found: list[Group] = _listing(client, {"name": args.group, **_given(args, "cluster", "project_id")})["node_groups"]
    if not found and (uuid := canonical_uuid(args.group)):
        found = [client.get(f"{_PATH}/{uuid}")]
    if not found:
        raise NotFound(f"No node group is named {args.group!r}. See placement group list.")
    if len(found) > 1:
        raise Invalid(f"{len(found)} node groups are named {args.group!r}: give --cluster, --project or the UUID.")
    return found[0]


def _print_group(group: Group, form: str) -> None:
    if form == "json":
        terminal.write_json(group)
        return
    facts = {name: group[name] for name in ("name", "cluster", "description", "uuid", "generation", "project_id")}
    facts |= {
        "members": _size(group),
        "domains": _by_domain(group),
        "max_per_host": group["spread"].get("max_per_host"),
        "max_skew": group["spread"].get("max_skew"),
    }
    facts |= {name: group[name] for name in ("request", "replication_factor", "allow_shrink", "strategy")}
    for name, value in facts.items():
        if value not in (None, ""):
            terminal.say(f"{name + ':':<20}{str(value).lower() if isinstance(value, bool) else value}")
    for violation in group["violations"]:
        terminal.say(f"{'violation:':<20}{violation['rule']}: {violation['detail']}", "red")
    terminal.say()
    rows = [
        (one["root_provider_name"], one["domain"] or "-", _amounts(_held_by(one)), one["consumer_uuid"] or "(new)")
        for one in group["members"]
    ]
    terminal.table(("HOST", "DOMAIN", "RESOURCES", "CONSUMER"), rows)


def _size(group: Group) -> str:
    return f"{len(group['members'])} of {group['node_count']}" if group["missing"] else str(group["node_count"])


def _broken(group: Group) -> str:
    rules = ", ".join(violation["rule"] for violation in group["violations"])
    return rules and f" (violates {rules})"


def _by_domain(group: Group) -> str:
    if not (label := group["spread"].get("label")):
        return ""
    counts = Counter(dict.fromkeys(group["domains"], 0))
    counts.update(member["domain"] or "(none)" for member in group["members"])
    return f"{label} " + ", ".join(f"{domain}: {count}" for domain, count in counts.items())


def _held_by(member: Mapping[str, Any]) -> Counter[str]:
    return sum((Counter(entry["resources"]) for entry in member["allocations"].values()), Counter())


def _amounts(amounts: Mapping[str, int]) -> str:
    return ",".join(f"{name}:{amount}" for name, amount in sorted(amounts.items()))
