"""The outcome of a move, and the pace of waiting for it."""

import threading
import time
from typing import Literal, NamedTuple

FIRST_PAUSE = 0.2
_LONGEST_PAUSE = 5
SETTLING_SECONDS = 60
"""For a migration's record to appear after Nova's answer, and for its allocations to go after it has ended."""


class Outcome(NamedTuple):
    result: Literal["moved", "failed", "changed", "unknown"]
    """`changed` means that the step no longer fits the consumer, and `unknown` that the move may still be under way."""
    detail: str = ""
    request_id: str | None = None
    """The ID under which Nova has logged a migration that failed."""


class Clock:
    """Paces one wait, with pauses that grow."""

    def __init__(self, seconds: float, abandoned: threading.Event) -> None:
        self._deadline, self._pause, self._abandoned = time.monotonic() + seconds, FIRST_PAUSE, abandoned

    def waits(self) -> bool:
        """Pauses, and returns whether the wait may go on."""
        is_abandoned = self._abandoned.wait(self._pause)
        self._pause = min(self._pause * 1.3, _LONGEST_PAUSE)
        return not is_abandoned and time.monotonic() < self._deadline
