"""placement serve: runs the service under gunicorn."""

import argparse
import ipaddress
import socket
from typing import Any

from placement.cli.server.shared_metrics import share_between_workers
from placement.model.errors import Invalid

_EXAMPLES = """\
examples:
  placement serve --demo
  placement serve --config-file /etc/placement/placement.conf --host 0.0.0.0 --workers 4

With no configuration file it keeps an SQLite file in the current folder, believes what clients say about
themselves (noauth2), and listens on loopback only.
"""
_SOURCES = [("--config-file", "FILE", "a placement.conf"), ("--config-dir", "FOLDER", "a folder of *.conf files")]


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser("serve", help="run the service", description="Run the service.", epilog=_EXAMPLES)
    parser.add_argument("--demo", action="store_true", help="serve a sample fleet, ignoring any configuration")
    for flag, metavar, text in _SOURCES:
        # One list, since a later source overrides an earlier one of either kind.
        parser.add_argument(
            flag, dest="sources", action="append", type=f"{flag}={{}}".format, metavar=metavar, help=text
        )
    parser.add_argument("--database", metavar="URL", help="the database, instead of the configured one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8778, help="the port to listen on (default: %(default)s)")
    parser.add_argument("--workers", type=int, default=1, help="worker processes (default: %(default)s)")
    parser.add_argument("--allow-remote-noauth", action="store_true", help="allow noauth2 beyond loopback")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.workers < 1:
        raise Invalid("--workers must be at least 1.")
    if args.workers > 1:
        share_between_workers()
    from placement.cli.server import process

    conf = process.configure(args.sources or [], args.database, args.demo)
    family, address = _resolve(args.host, args.port)
    exposed = not ipaddress.ip_address(address[0]).is_loopback
    if exposed and conf.api.auth_strategy == "noauth2" and not args.allow_remote_noauth:
        raise Invalid(
            f"With noauth2 anyone who reaches {args.host} is an administrator. "
            "Set [api] auth_strategy to keystone or static, or pass --allow-remote-noauth."
        )
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise Invalid(f"Cannot listen on {args.host} port {args.port}: {error.strerror}") from None
    process.serve(conf, listener, args.workers, args.demo)
    return 0


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, Any]:
    if not 0 <= port < 2**16:
        raise Invalid("--port must be from 0 to 65535.")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError) as error:
        raise Invalid(f"Cannot listen on {host}: {error}") from None
    return family, address
