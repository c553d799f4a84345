"""Wires the application together from its configuration."""

from wsgiref.types import WSGIApplication

from placement import config
from placement.wsgi.wiring import start


def init_application() -> WSGIApplication:
    """Reads placement.conf and makes this process a server. Distributions' `placement-api` scripts call it."""
    return start(config.load())
