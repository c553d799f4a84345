"""Finds the hosts that a command line names."""

from placement.client import Client, Denied, NotFound
from placement.client.documents import Provider
from placement.model.errors import Invalid
from placement.model.names import canonical_uuid


def find_hosts(client: Client, typed: list[str]) -> dict[str, str]:
    """Names by UUID. All are looked up first, so that a misspelt one changes nothing."""
    providers = [_provider(client, text) for text in typed]
    for provider in providers:
        if provider["parent_provider_uuid"]:
            host = client.get_provider(provider["root_provider_uuid"])
            raise Invalid(f"{provider['name']!r} is not a host, but a part of {host['name']!r}.")
    return {provider["uuid"]: provider["name"] for provider in providers}


def find_providers(client: Client, typed: list[str]) -> dict[str, str]:
    """Returns names by UUID, of hosts or of their parts. All are looked up first, as in `find_hosts`."""
    providers = [_provider(client, text, "provider") for text in typed]
    return {provider["uuid"]: provider["name"] for provider in providers}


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
    raise Invalid(f"No {noun} is named {text!r}.")
