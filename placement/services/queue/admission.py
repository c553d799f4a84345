"""Admits a claim, a group or a cluster beside the quotas and the line: when it is decided, and again under lock."""

import functools
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import orjson

from placement.db.core import clock, locks
from placement.db.core.transaction import Transaction
from placement.db.index import shards, snapshots
from placement.db.store import holds, jobs, quotas
from placement.db.store.consumer_details import ENDED, keys_in
from placement.engine.queue.line import Line
from placement.engine.state.overlay import totals_of
from placement.engine.state.workloads import Step
from placement.model.claims import ClaimOrder
from placement.model.holds import Asker
from placement.model.jobs import NO_TERMS, Job, Terms, cluster_id
from placement.model.quotas import OverQuota, ProjectUsage, check_member
from placement.model.records import Owner
from placement.model.snapshot import Snapshot
from placement.services.clusters.planning import ClusterDraft
from placement.services.commit import GiveWay, Overtaken
from placement.services.context import Context
from placement.services.queue import calendars, demands, reading
from placement.services.reservations import using

_SPARES_TO_INSIST = 16
"""After a few attempts a request no longer gives way to the line, whose held room still binds it."""
_FEW_RESERVATIONS = 32
"""With more, a claim that may use reserved room looks elsewhere first, since opening that room costs time."""


class Ticket(NamedTuple):
    """On whose behalf a request is placed, besides what its body says."""

    is_member: bool = False
    """Whether the caller is admitted only as a member of a project that has a quota."""
    may_wait: bool = False
    waiting: Job | None = None
    """The job in the line that is being started."""
    is_ahead: bool = False


class MustWait(Exception):
    """A request that may wait cannot start now."""

    def __init__(self, amounts: Mapping[str, int]) -> None:
        self.amounts = amounts


class NoLongerWaits(Exception):
    """The job has been started by another worker, or has been withdrawn."""


class Admission:
    """A fleet that has no quota and no line pays no statement for it."""

    def __init__(
        self, tx: Transaction, context: Context, owner: Owner, terms: Terms, ticket: Ticket, spares: int | None = None
    ) -> None:
        """Without `spares` it is a dry run. Raises `GiveWay` if the first in line must be served first."""
        self._context, self._owner, self._terms, self._ticket = context, owner, terms, ticket
        self._tx, self.snapshot = tx, snapshots.whole_fleet(tx)
        self.line = line = context.line.read(tx)
        self._now = clock.now(tx) if line.jobs or terms.duration or terms.reservation else 0
        self._usage: tuple[Transaction, ProjectUsage] | None = None
        self._in_whole_slots, self._projects = False, {owner.project_id}
        self._unclaimed = self._unclaimed_on(tx, line, self.snapshot)
        if ticket.waiting and ticket.waiting.id not in line.jobs:
            raise NoLongerWaits
        has_own_room = terms.reservation or ticket.is_ahead or line.has_preempted(ticket.waiting and ticket.waiting.id)
        if line.jobs and not has_own_room and spares is not None and spares < _SPARES_TO_INSIST:
            order = context.line.order(tx)
            is_behind = order.first and order.first.terms.priority >= terms.priority
            if is_behind and reading.cycle(tx, context, self.snapshot, order).owes_first():
                raise GiveWay(None if ticket.waiting else context.advance_line)
        self.roots = holds.roots_of(tx, [ticket.waiting.id]) if ticket.waiting else set()

    @functools.cached_property
    def fleet(self) -> Snapshot:
        """The fleet with the room that this request may use."""
        return self._unclaimed.fleet() if self._unclaimed else self._seen(self._tx, self.line, self.snapshot, None)

    def fleets(self, amounts: Mapping[str, int], has_preferences: bool) -> Iterator[Snapshot]:
        """Yields the fleets on which to try one claim: a part of its room that is better tried first, and then all."""
        if self._unclaimed:
            reservation = self.line.reservations[self._terms.reservation or ""]
            self._in_whole_slots = {name: n * reservation.count for name, n in amounts.items()} == reservation.amounts
            if self._in_whole_slots:
                yield self._unclaimed.fleet(in_whole_slots=True)
                self._in_whole_slots = False
        elif self._may_use_reserved_room and not (has_preferences or self._ticket.waiting):
            yield from [self.snapshot] if len(self.line.reservations) > _FEW_RESERVATIONS else ()
        yield self.fleet

    @property
    def asker(self) -> Asker:
        waiting = self._ticket.waiting
        return Asker(self._terms, self._now, waiting and waiting.id, self._ticket.is_ahead)

    @property
    def about_room(self) -> str:
        """A clause for a refusal, or nothing, about the room that this request may not use."""
        if self._terms.reservation:
            reservation = self.line.reservations[self._terms.reservation]
            return (
                f"only the room of the reservation {reservation} counts{', and it is at risk' * reservation.is_at_risk}"
            )
        is_bound = any(hold.binds(self.asker) for hold in self.line.holds.values())
        return "room that is held for waiting jobs counts as used" if is_bound else ""

    def finds_waiting(self, job_id: str) -> bool:
        """Returns whether a job with this id waits, and is not the one that is being started."""
        return job_id in self.line.jobs and not self._ticket.waiting

    def check_quota(self, tx: Transaction, amounts: Mapping[str, int], could_fit: Callable[[], bool] = bool) -> None:
        """Raises `OverQuota`, or `MustWait` if the request may wait and `could_fit` an empty fleet."""
        if self._unclaimed:
            self._unclaimed.check_amounts(amounts)
        try:
            self._check_quota(tx, self.line, amounts)
        except OverQuota as error:
            if self._ticket.may_wait and error.extra["verdict"] == "full":
                if could_fit():
                    raise MustWait(amounts) from None
                return  # The refusal for lack of room says more.
            raise

    def admits_too(self, tx: Transaction, order: ClaimOrder, ticket: Ticket, total: Mapping[str, int]) -> bool:
        """Returns whether one more claim may pass with those that have passed. `total` is what they all ask for.

        Claims of different projects pass together only if none of the projects has a quota.
        """
        projects = self._projects | {order.owner.project_id}
        is_alike = order.terms == self._terms == NO_TERMS and ticket == self._ticket and self.fleet is self.snapshot
        if not is_alike or (len(projects) > 1 and not projects.isdisjoint(self.line.quotas)):
            return False
        try:
            self._check_quota(tx, self.line, total)
        except OverQuota:
            return False
        self._projects = projects
        return True

    def wait_if(self, could_fit: Callable[[], bool], amounts: Mapping[str, int]) -> None:
        """Raises `MustWait` for a request that has found no room, if it may wait and could ever fit."""
        if self._ticket.waiting or (self._ticket.may_wait and could_fit()):
            raise MustWait(amounts)

    def lock(self, tx: Transaction) -> None:
        if waiting := self._ticket.waiting:
            number = jobs.number_at(*shards.change_line(tx))
            now = jobs.lock(tx, waiting.id)
            if not now or (now.state, now.number) != ("waiting", waiting.number) or now.expires_at == ENDED:
                raise NoLongerWaits
            self._waiting = now._replace(number=number)
        # A retry of a request that may wait must not join the line while this one is placed.
        if self._owner.project_id in self.line.quotas or self._ticket.may_wait or self._terms.reservation:
            locks.lock_by_digest(tx, "quota", self._owner.project_id)

    def room(self, tx: Transaction, locked: Snapshot) -> Snapshot:
        self._locked_line = line = self._context.line.read(tx)
        if any(project in line.quotas and project not in self.line.quotas for project in self._projects):
            raise Overtaken("The project was given a quota.")
        self._now = clock.now(tx) if line.jobs or self._terms != NO_TERMS else 0
        if (line.holds or line.reservations) and (self._terms != NO_TERMS or self._ticket.waiting):
            tx.held_roots |= tx.locked_roots
        self._locked_unclaimed = unclaimed = self._unclaimed_on(tx, line, locked)
        return unclaimed.fleet(self._in_whole_slots) if unclaimed else self._seen(tx, line, locked, tx.locked_roots)

    def check(self, tx: Transaction, steps: Sequence[Step]) -> None:
        amounts = totals_of(take for workload, binding in steps if binding for take in binding.takes)
        if self._locked_unclaimed:
            self._locked_unclaimed.check_amounts(amounts)
        try:
            self._check_quota(tx, self._locked_line, amounts)
        except OverQuota:
            raise Overtaken("Other requests used up the project's quota.") from None

    def record(self, tx: Transaction, asked: ClaimOrder | ClusterDraft, amounts: Mapping[str, int]) -> Job | None:
        """Writes the job of a claim or a cluster that has just been placed, if it needs one."""
        before, is_cluster = self._waiting if self._ticket.waiting else None, isinstance(asked, ClusterDraft)
        if _job_id(asked) in self._locked_line.jobs and not before:
            raise Overtaken("The same request has joined the line.")
        if not (before or self._terms != NO_TERMS or (is_cluster and asked.ttl)):
            if is_cluster:  # An earlier one of this name may have been released by another service.
                jobs.delete(tx, _job_id(asked))
            return None
        job = job_for(asked, amounts)
        now, duration = self._now or clock.now(tx), self._terms.duration
        reservation = self._locked_line.reservations.get(self._terms.reservation or "")
        ends = [duration and now + 1000 * duration, reservation.ends_at if reservation else None]
        job = (before or leased(job._replace(submitted_at=now), asked.ttl, now))._replace(
            state="running", started_at=now, ends_at=min(filter(None, ends), default=None)
        )
        # A running claim has its lease beside its consumer.
        started = job._replace(expires_at=now + job.ttl if job.ttl and job.kind == "cluster" else None)
        if before:
            jobs.replace(tx, before, started, "started")
            holds.drop(tx, [job.id])
        else:
            jobs.insert(tx, started)
        return started

    @property
    def _may_use_reserved_room(self) -> bool:
        return bool(self._terms.duration or self._terms.preemptible)

    def _unclaimed_on(self, tx: Transaction, line: Line, snapshot: Snapshot) -> using.Unclaimed | None:
        if not (uuid := self._terms.reservation):
            return None
        return using.Unclaimed(tx, using.active(line, uuid, self._owner, self._now), snapshot, self.snapshot)

    def _seen(self, tx: Transaction, line: Line, snapshot: Snapshot, root_ids: set[int] | None) -> Snapshot:
        asker = self.asker
        if all(hold.binds(asker) for hold in line.holds.values()) and not (
            line.reservations and self._may_use_reserved_room
        ):
            return snapshot
        return calendars.calendar(tx, snapshot, root_ids).fleet_for(asker)

    def _check_quota(self, tx: Transaction, line: Line, amounts: Mapping[str, int]) -> None:
        project, terms, is_member = self._owner.project_id, self._terms, self._ticket.is_member
        quota = line.quotas.get(project)
        if is_member:
            check_member(quota, project, {} if terms.reservation else amounts)
        if not quota:
            return
        most = quota.max_priority if quota.max_priority is not None or not is_member else 0
        if most is not None and terms.priority > most and not self._ticket.waiting:
            detail = (
                "Nothing was claimed: "
                f"the request's priority is {terms.priority}, and the project's max_priority is {most}."
            )
            raise OverQuota(detail, extra={"verdict": "impossible"})
        if quota.limit.keys().isdisjoint(amounts) or terms.reservation:  # which the quota has covered already
            return
        if self._usage is None or self._usage[0] is not tx:
            self._usage = tx, quotas.usage_of(tx, [project], line.reserving_projects)[project]
        if objection := line.quota_objection(project, self._usage[1], amounts, self.asker, self._now):
            verdict = "full" if quota.could_ever_have(amounts, terms.preemptible) else "impossible"
            raise OverQuota(f"Nothing was claimed: {objection}.", extra={"verdict": verdict})


def job_for(asked: ClaimOrder | ClusterDraft, amounts: Mapping[str, int]) -> Job:
    # A constraint's key means something only within a project.
    is_plain = isinstance(asked, ClaimOrder) and not keys_in(asked.owner.project_id, asked.stated)
    shape = locks.digest("" if is_plain else asked.owner.project_id, orjson.dumps(demands.body_of(asked)).decode())
    job_id = _job_id(asked)
    if isinstance(asked, ClaimOrder):
        return Job(job_id, "claim", job_id, asked.owner, asked.terms, dict(amounts), shape=shape)
    return Job(job_id, "cluster", asked.name, asked.owner, asked.terms, dict(amounts), shape=shape)


def _job_id(asked: ClaimOrder | ClusterDraft) -> str:
    if isinstance(asked, ClaimOrder):
        return asked.consumer_uuid or ""
    return cluster_id(asked.owner.project_id, asked.name)


def leased(job: Job, ttl: int | None, now: int) -> Job:
    """Returns a job with a new lease of so many seconds, if any."""
    return job._replace(ttl=1000 * ttl, expires_at=now + 1000 * ttl, lease_id=str(uuid.uuid4())) if ttl else job
