"""Finds the endpoint from the arguments, the environment and clouds.yaml."""

import os

from placement.client.endpoint import Endpoint, FixedToken, host_of, is_loopback
from placement.client.http import DEFAULT_URL, LOOPBACK_TOKEN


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
