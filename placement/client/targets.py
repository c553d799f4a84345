"""Writes a path and its query, so that whatever text goes into them stays text."""

from urllib.parse import quote, urlencode

from placement.client.errors import Invalid

_QUERY_SYNTAX = "%&=+:,!"


def target(*segments: str, query: str = "", **parameters: object) -> str:
    """`query` is a query string as a user writes it. Parameters that are None are left out, and lists repeat."""
    for segment in segments:
        # No escape helps: servers and HTTP libraries decode these before they route.
        if segment in ("", ".", "..") or "/" in segment:
            raise Invalid(f"{segment!r} cannot be a name or UUID in a URL.")
    given = {name: _spelt(value) for name, value in parameters.items() if value is not None}
    try:
        path = "".join(f"/{quote(segment, safe='')}" for segment in segments)
        tail = "&".join(filter(None, [urlencode(given, doseq=True), quote(query, safe=_QUERY_SYNTAX)]))
    except UnicodeEncodeError as error:
        raise Invalid(f"Text may not contain a lone surrogate: {error.object[:80]!a}") from None
    return f"{path}?{tail}" if tail else path


def _spelt(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
