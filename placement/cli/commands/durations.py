"""Lengths of time and moments, as options take them."""

import argparse
import re
from datetime import UTC, date, datetime, timedelta

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = re.compile("([0-9]{1,9})([smhd]?)")
_DAYS_AGO = {"today": 0, "yesterday": 1}
_MAX_SECONDS = 100 * 366 * 86400


def duration(text: str) -> int:
    """In seconds."""
    if not (found := _DURATION.fullmatch(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length of time such as 90s, 15m, 12h or 7d")
    return min(int(found[1]) * _SECONDS[found[2]], _MAX_SECONDS)


def moment(text: str) -> str:
    """Reads so long ago, the start of today or yesterday, or a date and time, which is local unless it names a zone."""
    if text in _DAYS_AGO:
        text = (date.today() - timedelta(_DAYS_AGO[text])).isoformat()
    return _moment(text, -1, "a time ago such as 12h, nor today, nor a date and time such as 2026-05-01T22:00")


def later_moment(text: str) -> str:
    """So long from now, or a date and time, which is local unless it names a zone."""
    return _moment(text, 1, "a time from now such as 12h nor a date and time such as 2027-01-05T09:00+01:00")


def _moment(text: str, direction: int, forms: str) -> str:
    try:
        if _DURATION.fullmatch(text) and not text.isdecimal():
            return (datetime.now(UTC) + timedelta(seconds=direction * duration(text))).isoformat()
        return datetime.fromisoformat(text).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is neither {forms}") from None
