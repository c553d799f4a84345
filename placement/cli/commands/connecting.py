"""The options that say where a command connects."""

import argparse
from http import HTTPStatus
from typing import TYPE_CHECKING

from placement.cli.output import terminal
from placement.client import Client, ClientError, Unavailable
from placement.client.discovery import cloud_in_use
from placement.client.http import DEFAULT_URL, LOOPBACK_TOKEN

if TYPE_CHECKING:
    from placement.nova.reading import Reader

_ANSWER_SECONDS = 900
"""Applying a vast fleet takes minutes."""
_RETRIES = 2


def add_connection_options(parser: argparse.ArgumentParser) -> None:
    """They have no defaults, so that a subcommand does not undo what was given before it."""
    group = parser.add_argument_group("connection", argument_default=argparse.SUPPRESS)
    group.add_argument("--url", help=f"the server (default: $PLACEMENT_URL, or {DEFAULT_URL})")
    group.add_argument("--token", help=f"the token (default: $PLACEMENT_TOKEN, or {LOOPBACK_TOKEN} on loopback)")
    group.add_argument("--os-cloud", metavar="NAME", help="a cloud of clouds.yaml to sign in to (default: $OS_CLOUD)")


def connect(args: argparse.Namespace) -> Client:
    url, token, cloud = (getattr(args, option, None) for option in ("url", "token", "os_cloud"))
    return Client(url, token, cloud=cloud, timeout=_ANSWER_SECONDS, retries=_RETRIES)


def read_nova(args: argparse.Namespace) -> "Reader | None":
    """Returns a reader of the cloud's Nova, or None without a cloud. Nova is not called until something is read."""
    if not (cloud := cloud_in_use(getattr(args, "url", None), getattr(args, "os_cloud", None))):
        return None
    from placement.nova.api import Api
    from placement.nova.reading import Reader

    return Reader(Api(cloud), terminal.note)


def with_advice(error: ClientError) -> str:
    """The error, and the option that may be its cause."""
    if "service" in error.error:  # It is not ours, so our options would not help.
        return str(error)
    if error.status == HTTPStatus.UNAUTHORIZED:
        return f"{error} Give a valid token with --token or $PLACEMENT_TOKEN, or name a cloud with --os-cloud."
    if isinstance(error, Unavailable) and error.status is None:
        return f"{error} Is the server running, and is --url right?"
    return str(error)
