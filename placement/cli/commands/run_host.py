"""Finds this machine in the fleet, so that on one of its hosts `placement run` takes that host's room."""

import os
import re
import socket
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from placement.cli.output import terminal
from placement.client import Claim, Client, Denied
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid

VARIABLE = "PLACEMENT_THIS_HOST"
_GROUP = "_THIS_HOST"
_OF_GROUP = re.compile("(?:resources|required|member_of|in_tree)(.+)")
_ANY_HOST = "If the command itself connects to $PLACEMENT_HOST, for example with ssh, give --any-host."
_BY_UUID = f"To ask for this machine alone, put its provider's UUID in --host or ${VARIABLE}."


class Machine(NamedTuple):
    names: tuple[str, ...]
    uuid: str | None
    """Its root provider's. None if the token may not look providers up, and no UUID was given."""

    def warn_if_unknown(self) -> None:
        if not self.uuid:
            terminal.warn(f"the line may choose another host, and the command will then not start. {_BY_UUID}")

    def check(self, claim: Claim) -> None:
        """Raises `Invalid` unless the claim is on this machine."""
        host = claim["root_provider_name"] or ""
        if claim["root_provider_uuid"] != self.uuid and (self.uuid or host.lower() not in map(str.lower, self.names)):
            raise Invalid(
                f"The command was not started: the room is on {host}, and this machine is {self.names[0]}. "
                f"The room was released. {_BY_UUID} {_ANY_HOST}"
            )


def find(client: Client, typed: str | None) -> Machine | None:
    """Returns None for a machine that is not known to be a host of the fleet, such as a login node."""
    typed, own = typed or os.environ.get(VARIABLE), socket.gethostname()
    if typed and (uuid := canonical_uuid(typed)):
        return Machine((typed,), uuid)
    names = (typed,) if typed else tuple(dict.fromkeys([own, own.partition(".")[0]]))
    try:
        for name in names:
            for provider in client.list_providers(name=name):
                return Machine(names, provider["root_provider_uuid"])
    except Denied:
        return Machine(names, None) if typed else None
    if typed:
        raise Invalid(f"The fleet has no host named {typed!r}.")
    return None


def note_if_elsewhere(claim: Claim) -> None:
    host, own = claim["root_provider_name"] or "", socket.gethostname()
    if host.lower().partition(".")[0] != own.lower().partition(".")[0]:
        terminal.note(
            f"placement: The room is on {host}. The command runs here, and must connect to $PLACEMENT_HOST itself."
        )


def pinned(request: str, uuid: str) -> str:
    """Returns the request for one host only.

    It adds a group that takes nothing. `in_tree` on the request's own groups would keep pools from serving the host.
    """
    asked = parse_qsl(request, keep_blank_values=True)
    suffixes = {found[1] for name, _ in asked if (found := _OF_GROUP.fullmatch(name))}
    policy = dict(asked).get("group_policy")
    if policy == "isolate" and len(suffixes) > 1:  # The new group must be free to share a provider.
        asked.append(("isolate", ",".join(sorted(suffixes))))
    if policy == "isolate" or (policy is None and len(suffixes) < 2):
        asked = [*(one for one in asked if one[0] != "group_policy"), ("group_policy", "none")]
    return urlencode([*asked, (f"in_tree{_GROUP}", uuid), ("same_subtree", _GROUP)], safe=":,=!")
