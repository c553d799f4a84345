"""The options that say where a command connects."""

import argparse
from http import HTTPStatus

from placement.client import Client, ClientError, Unavailable
from placement.client.http import DEFAULT_URL, LOOPBACK_TOKEN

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


def with_advice(error: ClientError) -> str:
    """The error, and the option that may be its cause."""
    if error.status == HTTPStatus.UNAUTHORIZED:
        return f"{error} Give --token or --os-cloud."
    if isinstance(error, Unavailable) and error.status is None:
        return f"{error} Is the server running, and is --url right?"
    return str(error)
