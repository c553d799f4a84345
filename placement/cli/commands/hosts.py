"""Finds the hosts that a command line names."""

import contextlib
import difflib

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
    raise Invalid(f"No {noun} is named {text!r}.{name_hint(client, text)}")


def name_hint(client: Client, text: str) -> str:
    """Returns sentences to append to an error about an unknown name: a similar name, and how to list the hosts."""
    similar = None
    with contextlib.suppress(ClientError):
        similar = _most_similar(text, [one["name"] for one in client.list_providers()])
    guess = f" Did you mean {similar!r}?" if similar else ""
    return f"{guess} To list the hosts: placement tree --summary"


def _most_similar(text: str, names: list[str]) -> str | None:
    """Returns the name that was probably meant.

    Domains only break ties: Nova's compute services often lack the domain, and a shared one makes all names alike.
    """

    def short(name: str) -> str:
        return name.partition(".")[0].lower()

    close = difflib.get_close_matches(short(text), set(map(short, names)), n=1, cutoff=0.75)
    alike = [name for name in names if short(name) in close]
    return next(iter(difflib.get_close_matches(text, alike, n=1, cutoff=0)), None)
