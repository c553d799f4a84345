"""The HTTP client that all commands share, and the options that say where it connects."""

import argparse
import ipaddress
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from placement import __version__
from placement.model.errors import Invalid, PlacementError, Unauthorized, Unavailable

if TYPE_CHECKING:
    import requests

DEFAULT_URL = "http://127.0.0.1:8778"
LOOPBACK_TOKEN = "admin"
MICROVERSION = "1.39"

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 900


class ApiError(PlacementError):
    """The server refused. `error` is its error object, whole."""

    def __init__(self, status: int, error: Mapping[str, Any]) -> None:
        lines = (line.strip() for line in str(error.get("detail", "")).splitlines())
        hint = " Give --token or --os-cloud." if status == Unauthorized.status else ""
        super().__init__(f"{' '.join(filter(None, lines))} (HTTP {status}){hint}", error.get("code"))
        self.status = status
        self.error = error


class Yaml(str):
    """A request body that is already written."""


class Client:
    def __init__(self, url: str, token: str | None, session: "requests.Session | None" = None) -> None:
        import requests

        host = _host(url)
        token = token.strip() if token else LOOPBACK_TOKEN if _is_loopback(host) else None
        if token and not (token.isascii() and token.isprintable()):
            raise Invalid("The token holds characters that an HTTP header cannot carry.")
        self.url = url.rstrip("/")
        self.last_headers: Mapping[str, str] = {}
        self._session = session or requests.Session()
        self._proxies = {"no_proxy": host} if _is_loopback(host) else {}
        self._headers = {
            "Accept": "application/json",
            "OpenStack-API-Version": f"placement {MICROVERSION}",
            "User-Agent": f"placement/{__version__}",
            **({"X-Auth-Token": token} if token else {}),
        }

    def get(self, path: str, params: Any = None) -> Any:
        return self.request("GET", path, params=params)

    def pages(self, path: str, filters: Mapping[str, Any]) -> Iterator[Any]:
        page = self.get(path, filters)
        yield page
        while page["next_marker"]:
            page = self.get(path, {**filters, "marker": page["next_marker"]})
            yield page

    def post(self, path: str, body: Any, params: Any = None) -> Any:
        return self.request("POST", path, body, params)

    def request(self, method: str, path: str, body: Any = None, params: Any = None) -> Any:
        """The answer's JSON, or None when it has no body. `body` is sent as JSON, unless it is `Yaml`."""
        import requests

        is_yaml = isinstance(body, Yaml)
        try:
            response = self._session.request(
                method,
                self.url + path,
                params=params,
                json=None if is_yaml else body,
                data=body.encode() if is_yaml else None,
                headers=self._headers | ({"Content-Type": "application/yaml"} if is_yaml else {}),
                proxies=dict(self._proxies),
                timeout=(_CONNECT_SECONDS, _ANSWER_SECONDS),
                # A redirect would carry the token to another host.
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise Unavailable(
                f"No answer from {self.url}: {_root_cause(error)}. Is the server running, and is --url right?"
            ) from None
        self.last_headers = response.headers
        if response.status_code >= 300:
            raise ApiError(response.status_code, _error_object(response))
        try:
            return response.json() if response.content else None
        except ValueError:
            raise Unavailable(f"{self.url} did not answer with JSON. Is --url right?") from None


def add_connection_options(parser: argparse.ArgumentParser) -> None:
    """They have no defaults, so that a subcommand does not undo what was given before it."""
    group = parser.add_argument_group("connection", argument_default=argparse.SUPPRESS)
    group.add_argument("--url", help=f"the server (default: $PLACEMENT_URL, or {DEFAULT_URL})")
    group.add_argument("--token", help=f"the token (default: $PLACEMENT_TOKEN, or {LOOPBACK_TOKEN} on loopback)")
    group.add_argument("--os-cloud", metavar="NAME", help="a cloud of clouds.yaml to sign in to (default: $OS_CLOUD)")


def connect(args: argparse.Namespace) -> Client:
    """Options win over the environment, and there PLACEMENT_URL wins over OS_CLOUD."""
    url, token, cloud = (getattr(args, option, None) for option in ("url", "token", "os_cloud"))
    if not cloud:
        url = url or os.environ.get("PLACEMENT_URL")
        cloud = None if url else os.environ.get("OS_CLOUD")
    if not cloud:
        return Client(url or DEFAULT_URL, token or os.environ.get("PLACEMENT_TOKEN"))
    from placement.client.cloud import sign_in

    return Client(*sign_in(cloud, url, token))


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Invalid(f"{url!r} is not a URL: {error}.") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Invalid(f"{url!r} is not a URL such as {DEFAULT_URL}.")
    return parts.hostname


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)


def _error_object(response: "requests.Response") -> Mapping[str, Any]:
    """Proxies and Keystone's middleware answer in formats of their own."""
    try:
        return dict(response.json()["errors"][0])
    except (ValueError, LookupError, TypeError):
        moved = f" to {response.headers['Location']}" if response.is_redirect else ""
        return {"status": response.status_code, "detail": f"{response.url} answered {response.reason}{moved}."}
