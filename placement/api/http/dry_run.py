"""Keeps a route that has no preview from writing when it is asked for one."""

import re
from urllib.parse import unquote_plus

from placement.api.http.routing import Route
from placement.model import schema
from placement.model.errors import Invalid

_SEPARATOR = re.compile("[&;?]")
_NOT_A_LETTER = re.compile("[^a-z]")


def refuse_if_unsupported(route: Route, version: int, query_string: str) -> None:
    """Placement's writing routes ignore their query string, so nothing else would notice."""
    if route.method == "GET" or not _asks_for_preview(query_string):
        return
    if not schema.has_key((route.query and route.query(version)) or {}, "dry_run"):
        raise Invalid(
            f"{route.method} {route.path} has no dry run, so nothing was done. "
            "To make the change, send the request without dry_run."
        )


def _asks_for_preview(query_string: str) -> bool:
    """Errs towards yes: any spelling of the name counts, with any value but false."""
    pairs = (pair.partition("=") for pair in _SEPARATOR.split(unquote_plus(query_string).lower()))
    return any("dryrun" in _NOT_A_LETTER.sub("", name) and value != "false" for name, _, value in pairs)
