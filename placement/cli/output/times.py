"""Times as text. Every command prints UTC, as the server's own messages do."""

from datetime import UTC, datetime

_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def in_utc(time: str) -> str:
    """Returns a time of the server's to the second, with its zone."""
    return datetime.fromisoformat(time).astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def span(start: datetime, end: datetime) -> str:
    """Returns the time between two moments, rounded down to one unit, such as 90s or 3h."""
    seconds = max(0, int((end - start).total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")
