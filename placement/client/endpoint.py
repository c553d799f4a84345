"""Where the client connects, and as whom."""

import ipaddress
import os
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from placement.client.errors import Invalid
from placement.client.http import DEFAULT_URL, LOOPBACK_TOKEN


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


def find_endpoint(url: str | None, token: str | None, cloud: str | None, timeout: float) -> Endpoint:
    """Arguments win over the environment, and there PLACEMENT_URL wins over OS_CLOUD."""
    if not cloud:
        url = url or os.environ.get("PLACEMENT_URL")
        cloud = None if url else os.environ.get("OS_CLOUD")
    if cloud:
        from placement.client.cloud import sign_in

        return sign_in(cloud, url, token, timeout)
    url = url or DEFAULT_URL
    token = token or os.environ.get("PLACEMENT_TOKEN")
    return Endpoint(url, FixedToken(token or (LOOPBACK_TOKEN if is_loopback(host_of(url)) else None)))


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
