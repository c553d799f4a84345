"""The line that each request leaves in the log."""

import logging
from urllib.parse import quote

from placement.api.telemetry.observation import REQUEST_ID, Exchange, callers_request_id

LOG = logging.getLogger("placement.requests")

_MAX_LOGGED_URL = 32 * 2**10


def log_request(exchange: Exchange) -> None:
    """One line, with the caller's request id beside ours. It holds no other header, so no token."""
    environ = exchange.environ
    url = environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")
    if query := environ.get("QUERY_STRING"):
        url += f"?{query}"
    LOG.info(
        '%s %s %s "%s %s" %d %d bytes %.1f ms',
        environ[REQUEST_ID],
        callers_request_id(environ) or "-",
        _escaped(environ.get("REMOTE_ADDR") or "-"),  # a proxy header can set it
        environ["REQUEST_METHOD"],
        _escaped(url[:_MAX_LOGGED_URL]),
        exchange.status,
        exchange.size,
        exchange.seconds * 1000,
    )


def _escaped(text: str) -> str:
    return quote(text, safe="/?&=:,!%+[]", encoding="latin-1", errors="replace")
