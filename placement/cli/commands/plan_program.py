"""`placement plan --execute --run COMMAND`: has the user's program take each step, while both rooms are held."""

import argparse
import contextlib
import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from placement.cli.output import terminal
from placement.client import Client, Conflict, Constraints, NoRoom, NotFound
from placement.client.documents import Eviction, HeldMove, Move
from placement.nova.pacing import Outcome


def command_words(text: str) -> list[str]:
    """Splits the command as a shell would. No shell runs it, so no step's text can become a part of it."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be read as a command: {error}") from None
    if not words or not shutil.which(words[0]):
        raise argparse.ArgumentTypeError(f"no program is named {words[0] if words else ''!r}")
    return words


class Program:
    def __init__(self, client: Client, words: Sequence[str], constraints: Mapping[str, Constraints] | None) -> None:
        self._client, self._words, self._constraints = client, words, constraints

    def move(self, moves: Sequence[Move]) -> dict[str, Outcome]:
        """Holds the rooms of moves that belong together, and takes one after another until one fails."""
        uuids = [move["consumer_uuid"] for move in moves]
        try:
            held = self._client.apply_moves(moves, constraints=self._constraints, hold=True)["done"]
        except (Conflict, NoRoom) as error:
            return dict.fromkeys(uuids, Outcome("changed", error.detail))
        outcomes: dict[str, Outcome] = {}
        for uuid, move in zip(uuids, moves, strict=True):
            if uuid not in held:
                outcomes[uuid] = Outcome("changed", "the consumer no longer exists")
            elif any(one.result in ("failed", "unknown") for one in outcomes.values()):
                self._settle(uuid, is_moved=False)
                outcomes[uuid] = Outcome("failed", "a consumer that moves together with it did not move")
            else:
                outcomes[uuid] = self._take(move, is_resumed=False)
        return outcomes

    def resume(self, move: HeldMove) -> Outcome:
        """Takes a step again that an earlier run began and did not settle."""
        return self._take(move, is_resumed=True)

    def evict(self, evictions: Sequence[Eviction]) -> dict[str, Outcome]:
        """Stops one consumer after another until one fails, and releases those that have stopped."""
        outcomes: dict[str, Outcome] = {}
        for step in evictions:
            uuid = step["consumer_uuid"]
            now = self._client.find_consumer(uuid)
            if now and now["generation"] != step["consumer_generation"]:
                return outcomes | {uuid: Outcome("changed", "the consumer has changed since the plan was made")}
            if now and (status := self._run({"action": "evict", **step})):
                return outcomes | {uuid: Outcome("failed", f"the program exited with {status}")}
            self._client.apply_moves(evictions=[step])
            outcomes[uuid] = Outcome("moved")
        return outcomes

    def _take(self, move: Move | HeldMove, is_resumed: bool) -> Outcome:
        status = self._run({"action": "move", "resumed": is_resumed, **move})
        if status < 0:
            return Outcome(
                "unknown",
                f"the program was killed by signal {-status}, "
                "so the consumer still holds room on both the source and the target",
            )
        self._settle(move["consumer_uuid"], is_moved=status == 0)
        return Outcome("failed", f"the program exited with {status}") if status else Outcome("moved")

    def _settle(self, uuid: str, is_moved: bool) -> None:
        with contextlib.suppress(NotFound):  # The consumer has ended meanwhile.
            (self._client.confirm_move if is_moved else self._client.revert_move)(uuid)

    def _run(self, step: Mapping[str, Any]) -> int:
        """Returns the exit status. In a session of its own, the program is not cut off by a Ctrl-C."""
        text = json.dumps(step) + "\n"
        try:
            return subprocess.run(
                self._words, input=text.encode(), stdout=sys.__stderr__, start_new_session=True, check=False
            ).returncode
        except OSError as error:
            terminal.note(f"{self._words[0]}: {error.strerror}")
            return 126  # as a shell says that it could not start a program
