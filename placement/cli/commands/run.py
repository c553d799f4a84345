"""`placement run`: waits for room, runs a command while it holds that room, and releases it."""

import argparse
import contextlib
import json
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from placement.cli.commands import run_host
from placement.cli.commands.actions import given
from placement.cli.commands.connecting import add_connection_options, connect
from placement.cli.commands.constraint_options import add_constraint_options, stated
from placement.cli.commands.durations import duration
from placement.cli.commands.job_options import add_job_options, job_fields
from placement.cli.commands.run_process import Supervisor
from placement.cli.output import jobs, terminal
from placement.client import Claim, Cluster, LeaseLost, NoRoom
from placement.model.errors import Invalid
from placement.model.jobs import DEFAULT_GRACE
from placement.model.phrases import instead
from placement.query.pasted import query_in

_DESCRIPTION = """\
Wait for room, run a command on this machine, and release the room when the command ends.

The command gets SIGTERM when it is preempted, or shortly before its duration or its lease ends. It gets SIGKILL before
its room is given away. Nothing is started on another machine, and nothing confines the command to its room."""
_EXAMPLES = """\
examples:
  placement run 'resources=PGPU:1' --duration 8h -- sh -c 'CUDA_VISIBLE_DEVICES=$PLACEMENT_PGPU_INDEX python train.py'
  placement run 'resources=VCPU:8' --any-host -- sh -c 'ssh -tt "$PLACEMENT_HOST" make -j8'

The command's environment has PLACEMENT_HOST, PLACEMENT_CONSUMER, the claim as JSON in PLACEMENT_CLAIM, and
PLACEMENT_<CLASS>_<ATTRIBUTE> for the attributes of the providers that give each class.
"""
_TTL = 300
_NOTICE = 30
_CANNOT_RUN, _NOT_FOUND = 126, 127


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="wait for room, and run a command in it",
        usage="%(prog)s [OPTION...] QUERY [OPTION...] -- COMMAND [ARGUMENT...]",
        description=_DESCRIPTION,
        epilog=_EXAMPLES,
    )
    add = parser.add_argument
    add("request", metavar="QUERY", help="what is needed, as a candidates query string")
    # Unlike "+", this keeps a later -- for the command.
    add("command", nargs=argparse.PARSER, metavar="COMMAND", help="the program and its arguments; no shell reads them")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--host", help=f"this machine's name or UUID in the fleet (default: ${run_host.VARIABLE}, or its host name)")
    where("--any-host", action="store_true", help="take room on any host, even if this machine is a host of the fleet")
    add("--wait", action=argparse.BooleanOptionalAction, help="wait in the line if there is no room (default: yes)")
    add("--timeout", type=duration, metavar="TIME", help="leave the line after this long (default: never)")
    lease = (
        "the length of the lease, which is renewed while the command runs (default: "
        f"{_TTL}s, or {DEFAULT_GRACE}s if preemptible)"
    )
    add("--ttl", type=duration, metavar="TIME", help=lease)
    add("--type", dest="consumer_type", metavar="TYPE", help="the consumer's type (default: CLAIM)")
    add("--project", dest="project_id", metavar="ID", help="the project that owns the claim")
    add("--user", dest="user_id", metavar="ID", help="the user that owns the claim")
    add_job_options(parser, wait=False)
    add_constraint_options(parser)
    add_connection_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    command = args.command[args.command[0] == "--" :]
    if not command:
        raise Invalid("Give a command after --.")
    if not shutil.which(command[0]):  # Better now than after hours in the line.
        terminal.note(f"placement: There is no executable program named {command[0]!r}.", "red")
        return _CANNOT_RUN if os.path.exists(command[0]) else _NOT_FOUND
    client, request = connect(args), query_in(args.request)
    this_host = None if args.any_host else run_host.find(client, args.host)
    # A holder that is cut off cannot learn of a preemption, so its lease must not outlast the grace.
    ttl = args.ttl if args.ttl is not None else DEFAULT_GRACE if args.preemptible else _TTL
    # A plan can move a claim, but not the process.
    options: dict[str, Any] = {"movable": False, "wait": not args.reservation, **stated(args), **job_fields(args)}
    options |= given(args, "consumer_type", "project_id", "user_id")
    if this_host:
        request = run_host.pinned(request, this_host)
    status = None
    with Supervisor() as supervisor, _telling_of_the_wait() as tell:
        try:
            with client.lease(request, ttl=ttl, wait_timeout=args.timeout, on_wait=tell, **options) as lease:
                if not (this_host or args.any_host):
                    run_host.note_if_elsewhere(lease.claim)
                lease.check()
                notice = min(_NOTICE, ttl / 3, (args.duration or float("inf")) / 10)
                status = supervisor.run(command, os.environ | variables_of(lease.claim), lease, notice)
        except LeaseLost as error:
            if status is None:
                raise
            with contextlib.suppress(OSError):
                terminal.note(f"placement: {error}", "yellow")
    return status


@contextlib.contextmanager
def _telling_of_the_wait() -> Iterator[Callable[[Claim | Cluster], None]]:
    """Gives a function that prints a job's place in the line. If the job does not start, it says what it can."""
    has_waited = False

    def tell(work: Claim | Cluster) -> None:
        nonlocal has_waited
        has_waited = True
        jobs.note_standing(work)

    try:
        yield tell
    except NoRoom as error:
        for one in error.explanation["suggestions"][:1] if error.explanation else ():
            better = shlex.quote(run_host.unpinned(one["query"]))
            terminal.note(f"placement: {one['why']} {instead(better, one['verdict'])}")
        raise
    except SystemExit:
        if has_waited:
            with contextlib.suppress(OSError):  # After SIGHUP the terminal is gone.
                terminal.note("placement: The job has left the line, and the command was not started.")
        raise


def variables_of(claim: Claim) -> dict[str, str]:
    """Returns what a command is told of its claim. Several providers' values are joined by commas, in name order."""
    values = defaultdict(list)
    for uuid in sorted(claim["allocations"], key=lambda one: claim["provider_names"].get(one, one)):
        for resource_class in claim["allocations"][uuid]["resources"]:
            for key, value in claim["provider_attributes"].get(uuid, {}).items():
                values[re.sub("[^A-Z0-9]", "_", f"PLACEMENT_{resource_class}_{key}".upper())].append(value)
    return {name: ",".join(some) for name, some in values.items()} | {
        "PLACEMENT_HOST": claim["root_provider_name"] or "",
        "PLACEMENT_CONSUMER": claim["consumer_uuid"],
        "PLACEMENT_CLAIM": json.dumps(claim),
    }
