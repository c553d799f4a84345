"""Which consumers are Nova's, and how an operator asks Nova for a step of a plan."""

import shlex
from typing import cast

from placement.client.documents import Eviction, Move
from placement.client.leaks import NOVA_TYPES

_MIGRATE = ("openstack", "server", "migrate", "--os-compute-api-version", "2.30", "--live-migration", "--wait")
"""From 2.30 a live migration may name its host, and Nova's scheduler still checks it."""


def owns(step: Eviction) -> bool:
    return step["consumer_type"] in NOVA_TYPES


def line_for(step: Eviction) -> str:
    """Returns a shell command, or a comment where the command would destroy a server."""
    consumer = step["consumer_uuid"]
    if "to" not in step:
        return f"# shelve or delete the server {consumer}"
    return shlex.join([*_MIGRATE, "--host", cast(Move, step)["to_name"], consumer])
