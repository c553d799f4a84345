"""`placement cluster`: creates, lists, shows, renews and deletes sets of node groups."""

import argparse
from typing import Any, cast

from placement.cli.commands.actions import add_command, given, report
from placement.cli.commands.connecting import connect
from placement.cli.commands.durations import duration
from placement.cli.commands.files import read_cluster_file
from placement.cli.commands.formats import add_report_format_option
from placement.cli.commands.job_options import add_job_options, add_renewal_options, job_fields
from placement.cli.output import groups, jobs, terminal
from placement.client import ClusterSpec
from placement.client.documents import ClusterSummary

_PAGE = 1000
_DESCRIPTION = "Place several node groups at once, all or none, and as close together as they fit."
_EXAMPLES = """\
examples:
  placement cluster create train.yaml --dry-run
  placement cluster create train.yaml --wait --duration 8h --ttl 600
  placement cluster renew train --ttl 600
  placement cluster delete train

train.yaml:
  name: train
  within: [rack, zone]  # label keys, tried from narrow to wide
  node_groups:
    - {name: masters, node_count: 3, request: "resources=VCPU:4", spread: {max_per_host: 1}}
    - {name: workers, node_count: 2, request: "resources=VCPU:8,PGPU:1"}
"""


def register(subparsers: Any) -> None:
    action = add_command(subparsers, "cluster", "manage clusters of node groups", _DESCRIPTION, _EXAMPLES)
    create = action("create", "place the node groups of a cluster file", _create)
    listing = action("list", "list the running clusters; `placement queue` lists those that wait", _list)
    show = action("show", "show a cluster and where its members are", _show)
    renew = action("renew", "make a cluster last longer", _renew)
    delete = action("delete", "release a cluster's members, or withdraw it from the line", _delete)
    create.add_argument("file", metavar="FILE", help="YAML or JSON; - is standard input")
    create.add_argument("--dry-run", action="store_true", help="show the plan and claim nothing")
    create.add_argument("--ttl", type=duration, metavar="SECONDS", help="expire after this long unless renewed")
    create.add_argument("--project", dest="project_id", metavar="ID", help="the project that owns the cluster")
    add_job_options(create)
    listing.add_argument("--project", dest="project_id", metavar="ID", help="only the clusters of this project")
    add_renewal_options(renew, delete)
    for one in show, renew, delete:
        one.add_argument("name", metavar="NAME")
        one.add_argument(
            "--project", dest="project_id", metavar="ID", help="the project that owns the cluster (default: yours)"
        )
    for one in create, listing, show, renew:
        add_report_format_option(one)


def _create(args: argparse.Namespace) -> int:
    spec = cast(ClusterSpec, {**read_cluster_file(args.file), **given(args, "ttl", "project_id"), **job_fields(args)})
    with terminal.progress("Placing"):
        cluster = connect(args).create_cluster(spec, dry_run=args.dry_run)
    jobs.note_if_waiting(cluster)
    return report(cluster, groups.show_cluster, args)


def _list(args: argparse.Namespace) -> int:
    client, found = connect(args), list[ClusterSummary]()
    while True:
        page = client.summarize_clusters(project_id=args.project_id, limit=_PAGE, offset=len(found))
        found += page["clusters"]
        if len(page["clusters"]) < _PAGE:
            return report({"clusters": found}, lambda listing: groups.show_clusters(listing["clusters"]), args)


def _show(args: argparse.Namespace) -> int:
    return report(connect(args).get_cluster(args.name, project_id=args.project_id), groups.show_cluster, args)


def _renew(args: argparse.Namespace) -> int:
    options = given(args, "project_id", "lease_id")
    renewed = connect(args).renew_cluster(args.name, args.ttl, take_over=args.take_over or None, **options)
    return report(renewed, groups.show_cluster, args)


def _delete(args: argparse.Namespace) -> int:
    client = connect(args)
    cluster = client.get_cluster(args.name, project_id=args.project_id)
    client.delete_cluster(args.name, project_id=args.project_id, lease_id=args.lease_id)
    if cluster["state"] == "waiting":
        terminal.say(f"withdrew {args.name} from the line")
        return 0
    held = cluster["node_groups"]
    members = sum(len(group["members"]) for group in held)
    terminal.say(f"deleted {args.name}; groups: {len(held)}; members released: {members}")
    return 0
