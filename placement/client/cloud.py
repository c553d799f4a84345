"""Signs in to a cloud of clouds.yaml, through the optional openstacksdk."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from yaml import YAMLError

from placement.client.endpoint import Endpoint, FixedToken
from placement.client.errors import ClientError, Denied, Invalid, Unavailable, kind_of

try:
    from keystoneauth1 import exceptions as keystone_errors
    from openstack.config import OpenStackConfig
    from openstack.exceptions import ConfigException, SDKException
except ImportError:
    raise Invalid("A cloud of clouds.yaml needs openstacksdk. To install it: pip install openstacksdk") from None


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
    config = OpenStackConfig()
    if cloud not in config.get_cloud_names():
        raise ConfigException(_why_unknown(config))
    region = config.get_one(cloud)
    session = region.get_session()
    session.timeout = session.timeout or timeout
    return region


def _why_unknown(config: Any) -> str:
    """Returns sentences that say which clouds there are, or that no file of clouds was found."""
    named = os.environ.get("OS_CLIENT_CONFIG_FILE")
    missing = (
        f" OS_CLIENT_CONFIG_FILE names {named}, which does not exist." if named and not os.path.exists(named) else ""
    )
    if not config.config_filename:
        return (
            f"No clouds.yaml was found.{missing} Put the file in the current directory, "
            "~/.config/openstack or /etc/openstack, or give its path in OS_CLIENT_CONFIG_FILE."
        )
    # openstacksdk makes up the cloud "defaults" when a file has none.
    names = sorted(str(name) for name in config.get_cloud_names() if name != "defaults")
    known = f"The known clouds are: {', '.join(names)}." if names else "The file has no clouds."
    return f"{config.config_filename} has no cloud of that name. {known}{missing}"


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
