"""Signs in to a cloud of clouds.yaml, through the optional openstacksdk."""

import requests

from placement.model.errors import Unavailable


def sign_in(name: str, url: str | None, token: str | None) -> tuple[str, str | None, requests.Session]:
    """The cloud's Placement endpoint and a token, unless they are given, and a session with its TLS settings."""
    try:
        from keystoneauth1.exceptions import ClientException
        from openstack.config import OpenStackConfig
        from openstack.exceptions import SDKException
        from yaml import YAMLError
    except ImportError:
        raise Unavailable("--os-cloud needs openstacksdk: pip install 'placement-engine[openstack]'") from None
    try:
        region = OpenStackConfig().get_one(name)
        keystone = region.get_session()
        url = url or region.get_session_endpoint("placement")
        token = token or keystone.get_token()
    except (ClientException, SDKException, YAMLError) as error:
        raise Unavailable(f"Cannot sign in to the cloud {name!r}: {' '.join(str(error).split())}") from None
    if not url:
        raise Unavailable(f"The cloud {name!r} lists no placement endpoint. Give --url as well.")
    session = requests.Session()
    session.verify = True if keystone.verify is None else keystone.verify
    session.cert = keystone.cert
    return url, token, session
