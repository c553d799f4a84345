"""Lets pages from the origins in [cors] call the API."""

from typing import Any

from oslo_config import cfg
from oslo_middleware import cors

_BOTH_WAYS = ["OpenStack-API-Version", "X-Auth-Token", "X-OpenStack-Request-ID", "X-Service-Token"]
# Those that we read, and those that OpenStack Placement admits: a browser drops a request with any other.
_REQUEST_HEADERS = [
    *_BOTH_WAYS,
    "Content-Type",
    "OpenStack-System-Scope",
    "X-Identity-Status",
    "X-Project-Id",
    "X-Roles",
    "X-Service-Catalog",
    "X-Tenant-Id",
    "X-User-Id",
]
_ANSWER_HEADERS = [
    *_BOTH_WAYS,
    "Allow",
    "Location",
    "Placement-Truncated",
    "Retry-After",
    "WWW-Authenticate",
    "X-Subject-Token",
]


def admit_origins(application: Any, conf: cfg.ConfigOpts) -> cors.CORS:
    conf.set_default("allow_headers", _REQUEST_HEADERS, "cors")
    conf.set_default("expose_headers", _ANSWER_HEADERS, "cors")
    return cors.CORS(application, conf)
