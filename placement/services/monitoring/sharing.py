"""Gathers a scrape's figures of the line and the quotas."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.db.core import clock
from placement.db.core.transaction import Transaction
from placement.db.store import holds, quotas
from placement.model.quotas import Quota
from placement.services.context import Context

MAX_PROJECTS = 200


class Backlog(NamedTuple):
    jobs: int
    oldest_seconds: float


class Sharing(NamedTuple):
    waiting: int
    backlogs: Mapping[str, Backlog]
    """Of the projects that have waited longest."""
    quotas: Sequence[tuple[Quota, Mapping[str, int]]]
    """The first quotas by project, each with what its project holds."""
    omitted: Mapping[str, int]
    held: Mapping[str, int]


def read(tx: Transaction, context: Context) -> Sharing:
    """Returns the figures. Without a quota and a line, that costs no statement once the fleet has been read."""
    line, since = context.line.read(tx), dict[str, int]()
    for job in sorted((lane[0] for lane in line.lanes.values()), key=lambda job: job.submitted_at):
        since.setdefault(job.owner.project_id, job.submitted_at)
    now = clock.now(tx) if since else 0
    backlogs = {one: Backlog(line.counts[one], max(0, now - since[one]) / 1000) for one in list(since)[:MAX_PROJECTS]}
    shown = list(line.quotas)[:MAX_PROJECTS]
    usages = quotas.usage_of(tx, shown) if shown else {}
    held = Counter[str]()
    for (*_, name), amount in (holds.room(tx).counted if line.holds else {}).items():
        held[name] += amount
    omitted = {"line": len(since) - len(backlogs), "quotas": len(line.quotas) - len(shown)}
    return Sharing(len(line.jobs), backlogs, [(line.quotas[one], usages[one].total) for one in shown], omitted, held)
