"""Bars and lines are plain ASCII unless a terminal can show more."""

import sys
from collections.abc import Mapping
from typing import Any

Document = Mapping[str, Any]

_BAR_WIDTH = 20


def ascii_only() -> bool:
    return not (sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8")


def bar(part: int, whole: int) -> str:
    """Empty only for nothing, and full only for all."""
    cells = 0 if part <= 0 else _BAR_WIDTH if part >= whole else max(1, part * _BAR_WIDTH // whole)
    filled, empty = ("#", ".") if ascii_only() else ("█", "░")
    return filled * cells + empty * (_BAR_WIDTH - cells)
