"""`placement plan --execute`: takes a plan's steps side by side, and plans again until nothing more can be done."""

import argparse
import contextlib
import functools
import os
import queue
import signal
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypedDict, TypeVar, cast

from placement.cli.commands import nova_steps
from placement.cli.commands.plan_program import Program
from placement.cli.commands.plan_question import Question
from placement.cli.commands.plan_steps import Batch, Plan, batches_of
from placement.cli.output import plans
from placement.client import ClientError, Constraints
from placement.client.documents import Eviction, Move, Stuck
from placement.client.keywords import PlanOptions
from placement.nova.mobility import how_to_move_cold
from placement.nova.pacing import Clock, Outcome

if TYPE_CHECKING:
    from placement.nova.migrating import Migrator

AnyPlan = TypeVar("AnyPlan", bound=Plan)
Outcomes = dict[str, Outcome]

TRIES = 3
"""A consumer gets so many steps of each kind in one run, so that every run ends."""
_NEEDS_CLOUD = "the consumer may be a Nova server, and only --os-cloud lets Nova move it"
_NEEDS_PROGRAM = "the consumer is not Nova's, and only --run COMMAND can move it"
_UNKNOWN_TO_NOVA = (
    "Nova does not know the consumer; if the consumer has leaked, see placement leaks, and otherwise give --run COMMAND"
)


class Taken(TypedDict):
    """One step as it went."""

    consumer_uuid: str
    name: str | None
    from_name: str
    to_name: str | None
    how: str
    reboot: bool
    """Whether the step was a cold migration of a running server."""
    result: str
    detail: str


def reboots(taken: Sequence[Taken]) -> Iterator[str]:
    """Yields a line that names the rebooted servers, and a line for those whose cold migration did not succeed."""
    cold = [one for one in taken if one["reboot"] and one["result"] != "changed"]
    names = {one["consumer_uuid"]: _who(one["consumer_uuid"], one["name"]) for one in cold}
    moved = {one["consumer_uuid"] for one in cold if one["result"] == "moved"}
    for words, uuids in ("rebooted", moved), ("may have been rebooted or stopped", names.keys() - moved):
        if uuids:
            yield f"{words}: {', '.join(sorted(names[uuid] for uuid in uuids))}"


class _Job(NamedTuple):
    """Work for one thread."""

    steps: Sequence[Eviction]
    take: Callable[[], Outcomes]


class Execution(Generic[AnyPlan]):
    def __init__(self, question: Question[AnyPlan], args: argparse.Namespace, tell: Callable[[str], None]) -> None:
        self._question, self._client, self._nova, self._tell = question, question.client, question.nova, tell
        self._parallel, self._per_host, self._timeout = args.parallel, args.per_host, args.timeout
        words, constraints = args.run_command, question.options["constraints"]
        self._program = Program(self._client, words, constraints) if words else None
        self.taken: list[Taken] = []
        self.is_interrupted = False
        self._abandoned = threading.Event()
        self._pinned: dict[str, str] = {}
        self.pinned_types: dict[str, str] = {}
        """The consumer types that a plan would have moved, each with the reason why this run cannot."""
        self._failures: dict[str, str] = {}
        self._request_ids: dict[str, str | None] = {}
        """By server, the ID of Nova's request for its latest migration, if that failed."""
        self._tries: Counter[str] = Counter()

    @property
    def has_failed(self) -> bool:
        return bool(self._failures)

    def plan(self) -> AnyPlan:
        """Returns a plan that moves only what this run can move."""
        while True:
            plan = self._question.ask(self._options())
            strangers = [move for move in plan["moves"] if self._why_not_ours(move)]
            if not strangers:
                break
            for move in strangers:
                if self._nova and self._nova.has_asked_about(move["consumer_uuid"]):
                    self._pinned[move["consumer_uuid"]] = _UNKNOWN_TO_NOVA
                else:
                    self.pinned_types[move["consumer_type"] or "unknown"] = self._why_not_ours(move) or ""
        for one in _stuck(plan):
            uuid = one["consumer_uuid"]
            if uuid in self._pinned:
                one["reason"] = self._pinned[uuid]
            elif (one["consumer_type"] or "unknown") in self.pinned_types and not one["waiting"]:
                one["reason"] = self._why_not_ours(one) or one["reason"]
            elif uuid in self._failures:
                one["reason"] = f"{self._failures[uuid].rstrip('.')}. Besides that, {one['reason']}"
            if advice := self._advice(one):
                one["reason"] = f"{one['reason'].rstrip('.')}. {advice}"
        return plan

    def carry_out(self, plan: AnyPlan) -> AnyPlan:
        """Returns the last plan, which shows what is left."""
        waiting = None
        with self.interruptible():
            while not self.is_interrupted and not self.barred_evictions(plan):
                if jobs := self._resumptions(plan) or self._jobs(batches_of(plan)):
                    waiting, touched = None, self._run(jobs)
                elif awaited := self._awaited(plan):
                    if not waiting:
                        waiting = Clock(self._timeout, self._abandoned)
                        self._tell(f"waiting for Nova to finish with {', '.join(awaited[:5])}")
                    if not waiting.waits():
                        break
                    touched = []
                elif self._falls_back(plan):
                    touched = []
                else:
                    break
                if self._nova:
                    self._nova.forget(touched)
                plan = self.plan()
        return plan

    def barred_evictions(self, plan: AnyPlan) -> list[str]:
        """Returns a sentence for each eviction that this run cannot make. Without those, no other step would gain."""
        found = []
        for step in cast(list[Eviction], plan.get("evictions", [])):
            uuid = step["consumer_uuid"]
            if self._is_novas(step) or self._why_not_ours(step) == _NEEDS_CLOUD:
                found.append(f"No server is ever deleted. Shelve or delete {uuid} yourself, and run this again.")
            elif uuid in self._pinned or not self._program:
                found.append(f"{uuid} was not evicted: {self._pinned.get(uuid, 'only --run COMMAND can stop it')}.")
        return found

    def unsettled(self) -> Iterator[str]:
        """Yields a sentence for each move that some run began, and that still holds two rooms for no reason."""
        for move in self._client.list_held_moves() if self._program else ():
            uuid = move["consumer_uuid"]
            yield f"{uuid} holds room on {move['from_name']} and on {move['to_name']}; see placement move --help."
        for one in self._migrator.unconfirmed() if self._nova and self._nova.has_read_servers else ():
            yield f"Your cold migration of {one.server} waits for: openstack server migration confirm {one.server}"

    # What to do

    def _options(self) -> PlanOptions:
        options = self._question.options
        constraints: dict[str, Constraints] = dict(options["constraints"] or {})
        for uuid in self._pinned:
            constraints[uuid] = {**constraints.get(uuid, {}), "movable": False}
        immovable = [*options["immovable"], *sorted(self.pinned_types)]
        return {**options, "constraints": constraints or None, "immovable": immovable}

    def _is_novas(self, step: Eviction | Stuck) -> bool:
        return bool(self._nova and self._nova.owns(step["consumer_uuid"]))

    def _why_not_ours(self, step: Eviction | Stuck) -> str | None:
        """Returns why this run has no means to move a consumer."""
        if self._is_novas(step):
            return None
        if nova_steps.owns(step) and not (self._nova and self._nova.has_asked_about(step["consumer_uuid"])):
            return _NEEDS_CLOUD
        return None if self._program else _NEEDS_PROGRAM

    def _jobs(self, batches: Sequence[Batch]) -> list[_Job]:
        return [_Job(batch.steps, functools.partial(self._take, batch)) for batch in batches]

    def _resumptions(self, plan: AnyPlan) -> list[_Job]:
        """Returns the moves that an interrupted run left unsettled, and that now keep this plan waiting."""
        waiting = {one["consumer_uuid"]: one for one in _stuck(plan) if one["waiting"]}
        waiting = {uuid: one for uuid, one in waiting.items() if uuid not in self._pinned}
        jobs = []

        def add(step: Any, take: Callable[[], Outcome]) -> None:
            jobs.append(_Job([step], lambda: {step["consumer_uuid"]: take()}))

        if waiting and self._program:
            for move in self._client.list_held_moves():
                if move["consumer_uuid"] in waiting:
                    add(move, functools.partial(self._program.resume, move))
        if self._nova and any(map(self._nova.owns, waiting)):
            for record in self._migrator.unconfirmed():
                if record.uuid in waiting and record.server not in self._pinned:
                    step = {**waiting[record.uuid], "consumer_uuid": record.server, "to_name": record.target}
                    add(step | {"migration": record.uuid}, functools.partial(self._migrator.follow, record))
        return jobs

    def _awaited(self, plan: AnyPlan) -> list[str]:
        """Returns the consumers that Nova is busy with, besides those whose moves this run has given up watching."""
        staying = self._nova.staying if self._nova else {}
        if any(one["result"] == "unknown" for one in self.taken):
            return []
        uuids = (one["consumer_uuid"] for one in _stuck(plan))
        return [uuid for uuid in uuids if uuid in staying and staying[uuid].ends_by_itself]

    # Taking steps

    def _run(self, jobs: list[_Job]) -> list[str]:
        """Takes the jobs until one does not go as planned, lets the others end, and returns the consumers touched."""
        ended: queue.SimpleQueue[tuple[_Job, Outcomes | Exception]] = queue.SimpleQueue()
        waiting, running, touched = list(jobs), list[_Job](), list[str]()
        is_as_planned, errors = True, []
        planned = {step["consumer_uuid"] for job in jobs for step in job.steps}

        def work(job: _Job) -> None:
            try:
                ended.put((job, job.take()))
            except Exception as error:  # It is raised again once the other moves have been seen to their end.
                ended.put((job, error))

        while True:
            while is_as_planned and not self.is_interrupted and (job := self._next(waiting, running)):
                waiting.remove(job)
                running.append(job)
                for step in job.steps:
                    self._tell(f"{'moving' if 'to_name' in step else 'evicting'} {self._described(step)}")
                threading.Thread(target=work, args=[job], daemon=True).start()
            if not running:
                break
            job, outcomes = ended.get()
            running.remove(job)
            if isinstance(outcomes, Exception):
                errors.append(outcomes)
                outcomes = {one["consumer_uuid"]: Outcome("unknown", str(outcomes)) for one in job.steps}
            for step in job.steps:
                if outcome := outcomes.get(step["consumer_uuid"]):
                    touched.append(step["consumer_uuid"])
                    self._record(step, outcome, planned)
                is_as_planned &= outcome == Outcome("moved")
        if errors:
            raise errors[0]
        return touched

    def _next(self, waiting: Sequence[_Job], running: Sequence[_Job]) -> _Job | None:
        """Returns a job that counts on nothing that an unfinished, earlier job has still to free.

        Second tries go last, so that one stubborn consumer does not hold up the rest.
        """
        if len(running) >= self._parallel:
            return None
        leaving = Counter(host for job in running for host in {step["from"] for step in job.steps})
        pending = {mark for job in running for step in job.steps for mark in self._frees(step)}
        second_try = None
        for job in waiting:
            is_free = all(leaving[step["from"]] < self._per_host for step in job.steps)
            if is_free and all(pending.isdisjoint(self._needs(step)) for step in job.steps):
                if not any(step["consumer_uuid"] in self._failures for step in job.steps):
                    return job
                second_try = second_try or job
            pending.update(mark for step in job.steps for mark in self._frees(step))
        return second_try

    def _frees(self, step: Eviction) -> list[object]:
        return [step["from"], *self._shares(step)] if "to_name" in step else ["evictions"]

    def _needs(self, step: Eviction) -> list[object]:
        return [step.get("to"), "evictions", *self._shares(step)]

    def _shares(self, step: Eviction) -> list[object]:
        """Returns what Nova does not check by itself, so that steps that share it must go one after another.

        That is the operator's own constraints, and which cells and devices of a host each server gets.
        """
        if not (self._nova and self._is_novas(step) and "to" in step):
            return []
        move = cast(Move, step)
        is_nested = move["allocations"].keys() != {move["to"]}
        return [*self._nova.own_keys(move["consumer_uuid"]), *([("inside", move["to"])] if is_nested else [])]

    def _take(self, batch: Batch) -> Outcomes:
        if batch.evictions and self._program:
            return self._program.evict(batch.evictions)
        outcomes: Outcomes = {}
        for move in filter(self._is_novas, batch.moves):
            outcomes[move["consumer_uuid"]] = outcome = self._migrate(move)
            if outcome.result != "moved":
                return outcomes
        others = [move for move in batch.moves if not self._is_novas(move)]
        return outcomes | (self._program.move(others) if others and self._program else {})

    def _migrate(self, move: Move) -> Outcome:
        assert self._nova
        uuid = move["consumer_uuid"]
        server, target = self._nova.server(uuid), self._nova.nova.host(move["to"])
        assert server and target
        outcome = self._migrator.move(server, target.service, self._nova.kinds[uuid])
        if outcome.result == "moved":
            with contextlib.suppress(ClientError):
                if (now := self._client.find_consumer(uuid)) and now["allocations"] != move["allocations"]:
                    return Outcome("moved", "Nova chose other providers than planned")
        return outcome

    @functools.cached_property
    def _migrator(self) -> "Migrator":
        from placement.nova.migrating import Migrator

        assert self._nova
        return Migrator(self._client, self._nova.nova, self._timeout, self._abandoned)

    # Learning from steps

    def _record(self, step: Eviction, outcome: Outcome, planned: set[str]) -> None:
        uuid, target = step["consumer_uuid"], cast(str | None, step.get("to_name"))
        how = self._how(step)
        result = "evicted" if outcome.result == "moved" and not target else outcome.result
        self.taken.append(
            Taken(
                consumer_uuid=uuid,
                name=self._name(uuid),
                from_name=step["from_name"],
                to_name=target,
                how=how,
                reboot=self._reboots(step),
                result=result,
                detail=outcome.detail,
            )
        )
        word = {"changed": "skipped", "unknown": "not known:"}.get(result, result)
        described, detail = self._described(step, result == "failed"), outcome.detail and f": {outcome.detail}"
        self._tell(f"{self._progress(planned)} {word} {described}{detail}")
        self._request_ids[uuid] = outcome.request_id
        self._tries[uuid] += 1
        self._question.steps_taken += outcome.result in ("moved", "unknown")
        if outcome.result == "moved":
            self._failures.pop(uuid, None)
        elif outcome.result != "changed":
            self._failures[uuid] = f"its {f'move to {target}' if target else 'eviction'} failed: {outcome.detail}"
        if outcome.result == "unknown":
            self._pinned[uuid] = f"it is not known how the consumer's move ended: {outcome.detail}"
        elif outcome.result == "failed" and self._nova and how != "program" and "to" in step:
            self._nova.avoided[uuid].add(cast(Move, step)["to"])
        elif outcome.result == "failed":
            self._pinned[uuid] = self._failures[uuid]
        if self._tries[uuid] >= TRIES and uuid not in self._pinned:
            last = self._failures.get(uuid) or outcome.detail or "it was moved"
            self._pinned[uuid] = (
                f"after {TRIES} tries, this run no longer tries to move the consumer; at the last try, {last}"
            )

    def _falls_back(self, plan: AnyPlan) -> bool:
        """With --allow-reboot, lets the running servers move cold that could not be moved live."""
        if plan["complete"] or not (self._nova and self._nova.may_reboot):
            return False
        failed = {one["consumer_uuid"] for one in self.taken if (one["how"], one["result"]) == ("live", "failed")}
        failed -= {one["consumer_uuid"] for one in self.taken if one["result"] in ("moved", "unknown")}
        new = {uuid for uuid in failed - self._nova.cold if self._nova.may_fall_back(uuid)}
        for uuid in sorted(new):
            self._tell(f"{_who(uuid, self._name(uuid))} did not move live, so --allow-reboot now lets it move cold.")
            self._nova.cold.add(uuid)
            self._nova.avoided.pop(uuid, None)
            self._pinned.pop(uuid, None)
            del self._tries[uuid]
        return bool(new)

    def _advice(self, stuck: Stuck) -> str | None:
        """Returns what the operator can do about a server whose latest migration has failed."""
        uuid = stuck["consumer_uuid"]
        last = next((one for one in reversed(self.taken) if one["consumer_uuid"] == uuid), None)
        if not (self._nova and last and last["result"] == "failed" and (server := self._nova.server(uuid))):
            return None
        advice = (
            f"To find the cause, search for {self._request_ids[uuid] or uuid} "
            f"in the log of nova-compute on {last['from_name']}, and then in the log of nova-conductor."
        )
        if last["how"] == self._nova.kinds.get(uuid) == "live" and not self._nova.may_fall_back(uuid):
            return f"{advice} {how_to_move_cold(server, self._nova.may_reboot)}"
        return advice

    # Describing steps

    def _progress(self, planned: set[str]) -> str:
        """Returns a counter of consumers and not of tries, so that it is full only when all of them have moved."""
        tried = {one["consumer_uuid"] for one in self.taken if one["result"] != "changed"}
        done = {one["consumer_uuid"] for one in self.taken if one["result"] in ("moved", "evicted")}
        return f"[{len(done)}/{len(tried | planned)} done]"

    def _name(self, uuid: str) -> str | None:
        server = self._nova and self._nova.server(uuid)
        return server.name if server else None

    def _how(self, step: Eviction) -> str:
        if "migration" in step:
            return "cold"
        return self._nova.kinds.get(step["consumer_uuid"], "program") if self._nova else "program"

    def _reboots(self, step: Eviction) -> bool:
        return bool(self._nova and self._nova.reboot_of(step["consumer_uuid"]) == "yes")

    def _described(self, step: Eviction, has_failed: bool = False) -> str:
        uuid, target = step["consumer_uuid"], step.get("to_name")
        parts = [f"{_who(uuid, self._name(uuid))} from {step['from_name']}{f' to {target}' if target else ''}"]
        if (kind := self._how(step)) != "program":
            parts += plans.migration(kind, "yes" if self._reboots(step) else "no") or "", self._zone_change(step)
            if has_failed or self._tries[uuid]:
                parts.append(f"try {self._tries[uuid] + 1} of {TRIES}")
        return ", ".join(filter(None, parts))

    def _zone_change(self, step: Eviction) -> str:
        """Returns the words for a move to another availability zone, or else ""."""
        if not (self._nova and "to" in step):
            return ""
        zones = map(self._nova.zone_of, (step["from"], cast(Move, step)["to"]))
        old, new = (f"the zone {zone}" if zone else "the default zone" for zone in zones)
        return f"leaving {old} for {new}" if old != new else ""

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """After one signal no step begins, and those under way are seen to their end. A second signal ends the run."""

        def interrupt(*_: object) -> None:
            if self.is_interrupted:
                raise KeyboardInterrupt
            self.is_interrupted = True
            # Not through sys.stderr, which the interrupted code may be in the middle of using.
            os.write(2, b"Interrupted: the moves under way are finished first. Interrupt again to leave them.\n")

        before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            self._abandoned.set()
            for number, handler in before.items():
                signal.signal(number, handler)


def _who(uuid: str, name: str | None) -> str:
    return f"{name} ({uuid})" if name else uuid


def _stuck(plan: Mapping[str, Any]) -> Collection[Stuck]:
    return cast(list[Stuck], plan.get("stuck", []))
