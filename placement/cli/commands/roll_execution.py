"""`placement plan rolling --execute`: empties a wave, has the user's program work on its hosts, and goes on."""

import argparse
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import Any, cast

from placement.cli.commands.booking import Tell
from placement.cli.commands.nova_steps import unaccounted
from placement.cli.commands.plan_execution import Execution, Taken, reboots
from placement.cli.commands.plan_outcome import FAILED, INTERRUPTED, STATUS_BY_VERDICT, UNFINISHED
from placement.cli.commands.plan_question import Question
from placement.cli.commands.roll_progress import Progress
from placement.cli.output import plans, terminal
from placement.client import DrainPlan, RollingPlan
from placement.client.keywords import PlanOptions
from placement.model.errors import Invalid
from placement.nova.pacing import Clock


def as_drain(plan: RollingPlan) -> DrainPlan:
    """Returns the first wave of a roll as the drain of its hosts, which it lists under `hosts`."""
    hosts, moves = (plan["waves"][0]["hosts"], plan["waves"][0]["moves"]) if plan["waves"] else ([], [])
    stuck = [one for one in plan["stuck"] if one["from"] in hosts]
    verdict = {"complete": not stuck, "verdict": plan["verdict"] if stuck else "complete", "at_least": 0}
    return cast(DrainPlan, {**verdict, "hosts": hosts, "moves": moves, "stuck": stuck, "notes": plan["notes"]})


class RollExecution:
    """Plans each wave when its turn comes, since the fleet changes during a roll."""

    def __init__(self, question: Question[Any], progress: Progress, args: argparse.Namespace, tell: Tell) -> None:
        self._question, self._progress, self._args, self._tell = question, progress, args, tell
        self._taken: list[Taken] = []
        self._failures: dict[str, str] = {}
        """By a host's name, why it stays cordoned."""
        self._left: DrainPlan | None = None

    def run(self) -> int:
        """Returns the exit status."""
        progress = self._progress
        while (status := self._take_wave()) is None:
            pass
        done = sorted(progress.names[uuid] for uuid in progress.done)
        if self._args.format == "json":
            found = {"complete": not status, "done": done, "failed": self._failures, "executed": self._taken}
            terminal.write_json(found | {"stuck": self._left["stuck"] if self._left else []})
        elif self._left:
            terminal.say("This is left:")
            plans.show_drain(self._left)
        for line in reboots(self._taken):
            self._tell(line)
        moved = sum([one["result"] == "moved" for one in self._taken])
        ending = (
            "the rolling run has stopped; run this command again to go on" if status else "the rolling run is complete"
        )
        self._tell(f"hosts done: {len(done):,} of {len(progress.names):,}; moved: {moved:,}; {ending}")
        if not status:
            progress.forget()
        return status

    def _take_wave(self) -> int | None:
        """Returns the exit status if the roll ends here."""
        args, progress, hosts = self._args, self._progress, list[str]()

        def make(options: PlanOptions) -> DrainPlan:
            roll = self._question.client.plan_rolling(
                max_hosts=args.max_hosts, label=args.label, done=sorted(progress.done), next_wave=hosts, **options
            )
            progress.names |= {
                uuid: name for one in roll["waves"] for uuid, name in zip(one["hosts"], one["host_names"], strict=True)
            }
            return as_drain(roll)

        question = self._question.afresh(make)
        execution = Execution(question, args, self._tell)
        plan = execution.plan()
        hosts += cast(Any, plan)["hosts"]
        if not hosts:
            return 0
        if unsafe := [name for uuid in hosts if (name := progress.names[uuid]).startswith("-")]:
            raise Invalid(
                f"The --each-host program would mistake the host's name {unsafe[0]!r} for an option. Rename that host."
            )
        if all(one["waiting"] for one in plan["stuck"]):
            progress.cordon(hosts)
            self._tell(f"cordoned {', '.join(progress.names[uuid] for uuid in hosts)}")
            # New work may have arrived before the hosts were closed.
            plan = execution.carry_out(execution.plan())
            self._taken += execution.taken
        if plan["moves"] or plan["stuck"]:
            self._left = plan
            for sentence in execution.unsettled():
                terminal.warn(sentence)
            status = FAILED if execution.has_failed else STATUS_BY_VERDICT[plan["verdict"]] or UNFINISHED
            return INTERRUPTED if execution.is_interrupted else status
        if unseen := unaccounted(question.nova, hosts):
            for sentence in unseen:
                self._tell(sentence)
            return UNFINISHED
        with execution.interruptible():
            if not execution.is_interrupted:
                self._return_to_service(self._work_on(hosts), question, execution)
        return INTERRUPTED if execution.is_interrupted else FAILED if self._failures else None

    def _work_on(self, hosts: Sequence[str]) -> list[str]:
        """Runs the program for all hosts side by side, and returns those for which it has succeeded.

        In a session of its own, the program is not cut off by a Ctrl-C.
        """
        running, succeeded = {}, []
        for uuid in hosts:
            words = [*self._args.each_host, name := self._progress.names[uuid]]
            self._tell(f"{name} is empty; running {words[0]}")
            try:
                running[uuid] = subprocess.Popen(
                    words, stdin=subprocess.DEVNULL, stdout=sys.__stderr__, start_new_session=True
                )
            except OSError as error:
                self._fail(uuid, f"{words[0]}: {error.strerror}")
        for uuid, process in running.items():
            if status := process.wait():
                how = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
                self._fail(uuid, f"the program {how}")
            else:
                succeeded.append(uuid)
        return succeeded

    def _return_to_service(self, hosts: list[str], question: Question[Any], execution: Execution[Any]) -> None:
        clock, is_first = Clock(self._args.timeout, threading.Event()), True
        while True:
            down = question.nova.down(hosts) if question.nova else []
            if up := [uuid for uuid in hosts if uuid not in down]:
                self._progress.finish(up)
                self._tell(f"done: {', '.join(self._progress.names[uuid] for uuid in up)}")
            if (hosts := down) and is_first:
                self._tell(f"waiting for Nova to see {', '.join(self._progress.names[uuid] for uuid in down)} up")
            if not down or execution.is_interrupted or not clock.waits():
                break
            is_first = False
        for uuid in hosts:
            self._fail(uuid, "the program has succeeded, but Nova does not see the host up")

    def _fail(self, uuid: str, reason: str) -> None:
        self._failures[name := self._progress.names[uuid]] = reason
        self._tell(plans.failed_host(name, reason))
