"""Times as text. Every command prints UTC, as the server's own messages do."""

from datetime import UTC, datetime


def in_utc(time: str) -> str:
    """Returns a time of the server's to the second, with its zone."""
    return datetime.fromisoformat(time).astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
