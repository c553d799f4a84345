"""`placement cluster`: creates, shows and deletes sets of node groups."""

import argparse
from typing import Any

from placement.cli.commands.actions import add_command, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.files import read_cluster_file
from placement.cli.commands.formats import add_report_format_option
from placement.cli.output import groups, terminal

_DESCRIPTION = "Place several node groups at once, all or none, and as close together as they fit."
_EXAMPLES = """\
examples:
  placement cluster create train.yaml --dry-run
  placement cluster delete train

train.yaml:
  name: train
  within: [rack, zone]
  node_groups:
    - {name: masters, node_count: 3, request: "resources=VCPU:4", spread: {max_per_host: 1}}
    - {name: workers, node_count: 2, request: "resources=VCPU:8,PGPU:1"}
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "cluster", "manage clusters of node groups", _DESCRIPTION, _EXAMPLES)
    create = action("create", "place the node groups of a cluster file", _create)
    show = action("show", "show a cluster and where its members are", _show)
    delete = action("delete", "delete a cluster's groups and release their members", _delete)
    create.add_argument("file", metavar="FILE", help="YAML or JSON; - is standard input")
    create.add_argument("--dry-run", action="store_true", help="show the plan and claim nothing")
    for one in show, delete:
        one.add_argument("name", metavar="NAME")
        one.add_argument("--project", dest="project_id", metavar="ID", help="the project that owns it (default: yours)")
    for one in create, show:
        add_report_format_option(one)


def _create(args: argparse.Namespace) -> int:
    spec = read_cluster_file(args.file)
    with terminal.progress("Placing"):
        cluster = connect(args).create_cluster(spec, dry_run=args.dry_run)
    return report(cluster, groups.show_cluster, args)


def _show(args: argparse.Namespace) -> int:
    return report(connect(args).get_cluster(args.name, project_id=args.project_id), groups.show_cluster, args)


def _delete(args: argparse.Namespace) -> int:
    client = connect(args)
    held = client.get_cluster(args.name, project_id=args.project_id)["node_groups"]
    client.delete_cluster(args.name, project_id=args.project_id)
    members = sum(len(group["members"]) for group in held)
    terminal.say(f"deleted {args.name}; groups: {len(held)}; members released: {members}")
    return 0
