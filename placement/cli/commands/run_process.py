"""Runs a command in a process group of its own, and sees to it that the group does not outlast a lease."""

import contextlib
import math
import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from placement.cli.output import terminal
from placement.client import Lease

_PASSED_ON = signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2
_SIGNALLED = 128
_TICK = 0.05
_KILL_AHEAD = 1.0
_AFTER_LOSS = 2.0
"""The seconds between SIGTERM and SIGKILL when the room is found to be gone already."""
_WATCHDOG = ["/bin/sh", "-c", 'read group && { read done || kill -s KILL -- "-$group"; }']
"""Kills the group if its input ends early, which it does when this process is killed and so renews no more."""


class Supervisor:
    """In its block, a signal ends this process in good order until the command starts, and then goes to the command."""

    def __init__(self) -> None:
        self._signals: list[int] | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in _PASSED_ON:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._handle(number, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def run(self, command: Sequence[str], environment: Mapping[str, str], lease: Lease, notice: float) -> int:
        """Returns the command's exit status, as a shell would. `notice` is the seconds from SIGTERM to a known end."""
        self._signals = []
        # The command inherits this. Suspended work would keep its room, and a suspended holder would not renew.
        self._handle(signal.SIGTSTP, signal.SIG_IGN)
        with subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as watchdog:
            assert watchdog.stdin
            process = subprocess.Popen(command, env=environment, process_group=0)
            watchdog.stdin.write(b"%d\n" % process.pid)
            with self._terminal_given_to(process.pid):
                self._watch(process, lease, notice, self._signals)
            status = process.wait()
            with contextlib.suppress(BrokenPipeError):
                watchdog.stdin.write(b"done\n")
        return status if status >= 0 else _SIGNALLED - status

    def _watch(self, process: "subprocess.Popen[bytes]", lease: Lease, notice: float, signals: list[int]) -> None:
        """Returns once the whole group has ended or been killed. A wrapper often ends before its children."""
        group, told, kill_at, spared_until = process.pid, None, math.inf, 0.0
        while process.poll() is None or _send(group, 0):
            while signals:
                _send(group, signals.pop(0))
            left, now = lease.seconds_left, time.monotonic()
            if lease.preempted or left <= notice:
                if told != lease.preempted:
                    _terminate(group)
                    _note(f"{_cause(lease, left)}, so the command was sent SIGTERM.")
                    told, spared_until = lease.preempted, 0 if left or told is not None else now + _AFTER_LOSS
            elif process.returncode is not None and kill_at == math.inf:
                _terminate(group)
                kill_at = now + notice
            if now >= kill_at or (left <= min(_KILL_AHEAD, notice / 2) and now >= spared_until):
                _send(group, signal.SIGKILL)
                _note("The command did not end in time, and was sent SIGKILL.")
                return
            time.sleep(_TICK)

    @contextlib.contextmanager
    def _terminal_given_to(self, group: int) -> Iterator[None]:
        """Lets the command read the terminal and get Ctrl-C, if this process could."""
        for number in signal.SIGTTOU, signal.SIGTTIN:
            self._handle(number, signal.SIG_IGN)
        is_given = False
        with contextlib.suppress(OSError):  # There is no terminal, or the command has ended already.
            if os.tcgetpgrp(0) == os.getpgrp():
                os.tcsetpgrp(0, group)
                is_given = True
                _send(group, signal.SIGCONT)  # It has stopped if it read too early.
        try:
            yield
        finally:
            if is_given:
                with contextlib.suppress(OSError):
                    os.tcsetpgrp(0, os.getpgrp())

    def _handle(self, number: int, handler: Any) -> None:
        self._handlers[number] = signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        if self._signals is None:
            self._signals = []  # A second signal must not cut the release short.
            raise SystemExit(_SIGNALLED + number)
        self._signals.append(number)


def _cause(lease: Lease, left: float) -> str:
    if lease.preempted:
        return f"The claim was preempted, and ends in {left:.0f} s"
    return f"The claim's duration or lease ends in {left:.0f} s" if left else "The claim has ended"


def _terminate(group: int) -> None:
    _send(group, signal.SIGTERM)
    _send(group, signal.SIGCONT)


def _send(group: int, number: int) -> bool:
    """Returns whether the group still has a process that can be signalled."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _note(text: str) -> None:
    with contextlib.suppress(OSError):  # The terminal may be gone.
        terminal.note(f"placement: {text}", "yellow")
