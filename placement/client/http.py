"""What a request carries, and where it goes unless told otherwise."""

from placement import __version__

DEFAULT_URL = "http://127.0.0.1:8778"
LOOPBACK_TOKEN = "admin"
MICROVERSION = "1.39"
HEADERS = {
    "Accept": "application/json",
    "OpenStack-API-Version": f"placement {MICROVERSION}",
    "User-Agent": f"placement/{__version__}",
}
