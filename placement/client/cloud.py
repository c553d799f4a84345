"""Signs in to a cloud of clouds.yaml, through the optional openstacksdk."""

import contextlib
from collections.abc import Iterator
from typing import Any

from yaml import YAMLError

from placement.client.endpoint import Endpoint, FixedToken
from placement.client.errors import ClientError, Denied, Invalid, Unavailable, kind_of

try:
    from keystoneauth1 import exceptions as keystone_errors
    from openstack.config import OpenStackConfig
    from openstack.exceptions import SDKException
except ImportError:
    raise Invalid("A cloud of clouds.yaml needs openstacksdk: pip install 'placement-engine[openstack]'") from None


class _KeystoneTokens:
    """keystoneauth signs in again shortly before its token expires, under a lock of its own."""

    def __init__(self, cloud: str, session: Any) -> None:
        self._cloud = cloud
        self._session = session

    def current(self) -> str | None:
        with signing_in(self._cloud):
            token: str | None = self._session.get_token()
        return token

    def discard(self) -> bool:
        return bool(self._session.invalidate())


def sign_in(cloud: str, url: str | None, token: str | None, timeout: float) -> Endpoint:
    """The cloud's TLS settings, with its Placement endpoint and its tokens unless those are given."""
    with signing_in(cloud):
        region = region_of(cloud, timeout)
        session = region.get_session()
        url = url or region.get_session_endpoint("placement")
    if not url:
        raise Invalid(f"The cloud {cloud!r} lists no placement endpoint. Give the URL as well.")
    tokens = FixedToken(token) if token else _KeystoneTokens(cloud, session)
    return Endpoint(url, tokens, True if session.verify is None else session.verify, session.cert)


def region_of(cloud: str, timeout: float) -> Any:
    """Returns a cloud's settings. Its session waits for `timeout` seconds, unless the cloud says otherwise."""
    region = OpenStackConfig().get_one(cloud)
    session = region.get_session()
    session.timeout = session.timeout or timeout
    return region


@contextlib.contextmanager
def signing_in(cloud: str) -> Iterator[None]:
    try:
        yield
    except (keystone_errors.ClientException, SDKException, YAMLError) as error:
        raise _kind(error)(f"Cannot sign in to the cloud {cloud!r}: {' '.join(str(error).split())}") from None


def _kind(error: Exception) -> type[ClientError]:
    if isinstance(error, keystone_errors.HttpError):
        return kind if (kind := kind_of(error.http_status)) in (Denied, Unavailable) else ClientError
    no_answer = isinstance(error, keystone_errors.ConnectionError | keystone_errors.DiscoveryFailure)
    return Unavailable if no_answer else Invalid
