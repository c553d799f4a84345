"""Finds this machine in the fleet, so that on one of its hosts `placement run` takes that host's room."""

import os
import re
import socket
from urllib.parse import parse_qsl, urlencode

from placement.cli.output import terminal
from placement.client import Claim, Client, Denied
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid

VARIABLE = "PLACEMENT_THIS_HOST"
_GROUP = "_THIS_HOST"
_OF_GROUP = re.compile("(?:resources|required|member_of|in_tree)(.+)")


def find(client: Client, typed: str | None) -> str | None:
    """Returns the UUID of this machine's root provider, or None if it is no host of the fleet, as a login node is."""
    typed, own = typed or os.environ.get(VARIABLE), socket.gethostname()
    if typed and (uuid := canonical_uuid(typed)):
        return uuid
    names = [typed] if typed else dict.fromkeys([own, own.partition(".")[0]])
    try:
        uuid = next(filter(None, map(client.find_host, names)), None)
    except Denied as error:  # With room on any host, the command might use devices here that it has not claimed.
        raise Invalid(
            f"{error} The token therefore cannot look this machine up in the fleet. "
            "To go without that, give --any-host, or give this host's UUID in --host."
        ) from None
    if typed and not uuid:
        raise Invalid(f"The fleet has no host named {typed!r}.")
    return uuid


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
    asked = _without_pin(request)
    suffixes = {found[1] for name, _ in asked if (found := _OF_GROUP.fullmatch(name))}
    policy = dict(asked).get("group_policy")
    if policy == "isolate" and len(suffixes) > 1:  # The new group must be free to share a provider.
        asked.append(("isolate", ",".join(sorted(suffixes))))
    if policy == "isolate" or (policy is None and len(suffixes) < 2):
        asked = [*(one for one in asked if one[0] != "group_policy"), ("group_policy", "none")]
    return urlencode([*asked, (f"in_tree{_GROUP}", uuid), ("same_subtree", _GROUP)], safe=":,=!")


def unpinned(request: str) -> str:
    """Returns a request without the group that `pinned` adds."""
    return urlencode(_without_pin(request), safe=":,=!")


def _without_pin(request: str) -> list[tuple[str, str]]:
    asked = parse_qsl(request, keep_blank_values=True)
    return [one for one in asked if one[0] != f"in_tree{_GROUP}" and one != ("same_subtree", _GROUP)]
