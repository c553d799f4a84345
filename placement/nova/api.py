"""Calls the APIs of Nova, Glance and Cinder through openstacksdk's session. Every failure is a `ClientError`."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1.adapter import Adapter

from placement.client import cloud as clouds
from placement.client.errors import ClientError, Denied, Invalid, NotFound, Unavailable, kind_of

Document = dict[str, Any]

_OLDEST = (2, 84)
"""From this microversion, an action's events say why it failed."""
_NEWEST = (2, 96)
"""From this microversion, a server shows whether its zone is pinned."""
_ANSWER_SECONDS = 300
_RETRIES = 2
PAGE = 1000


class NoNova(Invalid):
    """The cloud's catalog has no compute service."""


class Api:
    """One cloud of clouds.yaml. Threads may share it."""

    def __init__(self, cloud: str) -> None:
        """Signs in only when it is first used."""
        self._cloud = cloud

    @functools.cached_property
    def user_id(self) -> str | None:
        with clouds.signing_in(self._cloud):
            user: str | None = self._region.get_session().get_user_id()
        return user

    def get(self, path: str, version: str | None = None, **parameters: object) -> Document:
        headers = {"OpenStack-API-Version": f"compute {version or self._version}"}
        return _json(_send("Nova", self._compute, "GET", path, headers=headers, params=parameters))

    def find(self, path: str, version: str | None = None) -> Document | None:
        """Returns None in place of a 404."""
        with contextlib.suppress(NotFound):
            return self.get(path, version)
        return None

    def pages(self, path: str, key: str, marker: str, version: str | None = None, **filters: object) -> list[Document]:
        """Returns the entries of all pages. `marker` is the field of an entry that the next page starts after."""
        page = self.get(path, version, limit=PAGE, **filters)
        entries = list(page[key])
        while page[key] and page.get(f"{key}_links"):
            page = self.get(path, version, limit=PAGE, marker=entries[-1][marker], **filters)
            entries += page[key]
        return entries

    def act(self, server: str, action: str, body: Document | None = None) -> str | None:
        """Asks once for an action on a server, and returns the request's id."""
        headers, path = {"OpenStack-API-Version": f"compute {self._version}"}, f"/servers/{server}/action"
        response = _send("Nova", self._compute, "POST", path, headers=headers, json={action: body})
        request_id: str | None = response.headers.get("X-OpenStack-Request-ID")
        return request_id

    def image(self, uuid: str) -> Document | None:
        """Returns None if the image is deleted or hidden, or the cloud has no Glance."""
        return self._beside("Glance", self._glance, f"/images/{uuid}")

    def volume(self, uuid: str) -> Document | None:
        return (self._beside("Cinder", self._cinder, f"/volumes/{uuid}") or {}).get("volume")

    @staticmethod
    def _beside(name: str, adapter: Any, path: str) -> Document | None:
        with contextlib.suppress(NotFound, Denied):
            return _json(_send(name, adapter, "GET", path)) if adapter else None
        return None

    @functools.cached_property
    def _region(self) -> Any:
        with clouds.signing_in(self._cloud):
            return clouds.region_of(self._cloud, _ANSWER_SECONDS)

    @functools.cached_property
    def _compute(self) -> Any:
        adapter = self._adapter("compute", "2")
        # A cloud without Keystone has one `endpoint` for all services, and that is Placement's.
        if adapter and adapter.get_endpoint() != self._region.auth.get("endpoint"):
            return adapter
        raise NoNova(f"The cloud {self._cloud!r} lists no compute endpoint.")

    @functools.cached_property
    def _glance(self) -> Any:
        return self._adapter("image", "2")

    @functools.cached_property
    def _cinder(self) -> Any:
        return self._adapter("block-storage", "3")

    def _adapter(self, service: str, version: str) -> Any:
        with clouds.signing_in(self._cloud), contextlib.suppress(keystone_errors.EndpointNotFound):
            region = self._region
            adapter = Adapter(
                region.get_session(),
                service_type=region.get_service_type(service),
                interface=region.get_interface(service),
                region_name=region.get_region_name(service),
                endpoint_override=region.get_endpoint(service),
                version=version,
            )
            return adapter if adapter.get_endpoint() else None
        return None

    @functools.cached_property
    def _version(self) -> str:
        with clouds.signing_in(self._cloud):
            newest = self._compute.get_endpoint_data().max_microversion
        if not newest:
            raise Unavailable(f"Nova does not say at {self._compute.get_endpoint()} which microversions it has.")
        if newest < _OLDEST:
            raise Invalid(f"Nova has the microversion {_dotted(newest)}, and {_dotted(_OLDEST)} is needed.")
        return _dotted(min(newest, _NEWEST))


def _send(name: str, adapter: Any, method: str, path: str, **options: Any) -> Any:
    retries = _RETRIES if method == "GET" else 0
    with _answering(name):
        response = adapter.request(
            path, method, raise_exc=False, connect_retries=retries, status_code_retries=retries, **options
        )
    if not response.ok:
        raise kind_of(response.status_code)(
            f"{name} refused {method} {path}: {_message(response)}", response.status_code, {"service": name}
        )
    return response


@contextlib.contextmanager
def _answering(name: str) -> Iterator[None]:
    try:
        yield
    except keystone_errors.ClientException as error:
        raise Unavailable(f"{name} did not answer: {' '.join(str(error).split())}", None, {"service": name}) from None


def _json(response: Any) -> Document:
    try:
        return dict(response.json())
    except ValueError:
        raise ClientError(f"The answer from {response.url} is not JSON.") from None


def _message(response: Any) -> str:
    """Returns the sentence in an error such as {"badRequest": {"message": ...}}."""
    try:
        [fault] = response.json().values()
        return " ".join(fault["message"].split())
    except (ValueError, TypeError, KeyError, AttributeError):
        return str(response.reason)


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
