"""Finds the endpoint from the arguments, the environment and clouds.yaml."""

import os

from placement.client.endpoint import Endpoint, FixedToken, host_of, is_loopback
from placement.client.http import DEFAULT_URL, LOOPBACK_TOKEN


def cloud_in_use(url: str | None, cloud: str | None) -> str | None:
    """Arguments win over the environment, and there PLACEMENT_URL wins over OS_CLOUD."""
    return cloud or (None if url or os.environ.get("PLACEMENT_URL") else os.environ.get("OS_CLOUD"))


def find_endpoint(url: str | None, token: str | None, cloud: str | None, timeout: float) -> Endpoint:
    if cloud := cloud_in_use(url, cloud):
        from placement.client.cloud import sign_in

        return sign_in(cloud, url, token, timeout)
    url = url or os.environ.get("PLACEMENT_URL") or DEFAULT_URL
    token = token or os.environ.get("PLACEMENT_TOKEN")
    return Endpoint(url, FixedToken(token or (LOOPBACK_TOKEN if is_loopback(host_of(url)) else None)))
