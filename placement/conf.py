"""The name under which other projects' tests register our options on a ConfigOpts of their own."""

from placement.config import register_opts

__all__ = ["register_opts"]
