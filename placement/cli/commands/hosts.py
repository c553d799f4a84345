"""Finds the hosts that a command line names."""

import contextlib

from placement.client import Client, ClientError, Denied, NotFound
from placement.client.documents import Provider
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid


def find_providers(client: Client, typed: list[str]) -> list[Provider]:
    """Returns hosts or their parts, each once. All are looked up first, so that a misspelt one changes nothing."""
    providers = [_provider(client, text, "provider") for text in typed]
    return list({provider["uuid"]: provider for provider in providers}.values())


def find_tree(client: Client, text: str | None, may_be_gone: bool = False) -> str | None:
    """The UUID for `in_tree`."""
    if text is None:
        return None
    try:
        return _provider(client, text)["uuid"]
    except (NotFound, Denied) as error:  # a project's reader may not look providers up
        if (uuid := canonical_uuid(text)) and (may_be_gone or isinstance(error, Denied)):
            return uuid
        raise


def _provider(client: Client, text: str, noun: str = "host") -> Provider:
    """A name may look like a UUID, so names are tried first."""
    if text and (named := client.list_providers(name=text)):  # an empty name would match every provider
        return named[0]
    if uuid := canonical_uuid(text):
        return client.get_provider(uuid)
    raise Invalid(f"No {noun} is named {text!r}.{_with_domain(client, text)}")


def _with_domain(client: Client, text: str) -> str:
    """Returns a hint if a host has this name and a domain. Nova's compute services often lack the domain."""
    with contextlib.suppress(ClientError):
        for match in client.search(f"{text}.", kind="root")["matches"] if text else ():
            if (match["name"] or "").startswith(f"{text}."):
                return f" Did you mean {match['name']!r}?"
    return ""
