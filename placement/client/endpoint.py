"""Where the client connects, and as whom."""

import ipaddress
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from placement.client.errors import Invalid
from placement.client.http import DEFAULT_URL


class Tokens(Protocol):
    def current(self) -> str | None: ...

    def discard(self) -> bool:
        """Forgets a token that was refused, and says whether another can be had."""


class FixedToken:
    def __init__(self, token: str | None) -> None:
        self._token = token and token.strip()
        if self._token and not (self._token.isascii() and self._token.isprintable()):
            raise Invalid("The token holds characters that an HTTP header cannot carry.")

    def current(self) -> str | None:
        return self._token

    def discard(self) -> bool:
        return False


class Endpoint(NamedTuple):
    url: str
    tokens: Tokens
    verify: bool | str = True
    cert: str | tuple[str, str] | None = None


def host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError as error:
        raise Invalid(f"{url!r} is not a URL: {error}.") from None
    if parts.scheme not in ("http", "https") or not host:
        raise Invalid(f"{url!r} is not a URL such as {DEFAULT_URL}.")
    return host


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
