"""Quota rows, and what projects hold."""

from collections import Counter, defaultdict
from collections.abc import Collection

import orjson
import sqlalchemy as sa

from placement.db.core.journal import State
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store import jobs
from placement.db.tables import allocations, by_class, consumers, name_of_class, projects, quotas, resource_classes
from placement.model.holds import totals_by_class
from placement.model.quotas import ProjectUsage, Quota

_ALL_USAGE = (
    sa.select(projects.c.external_id, name_of_class, sa.func.sum(allocations.c.used))
    .join_from(projects, consumers, consumers.c.project_id == projects.c.id)
    .join(allocations, allocations.c.consumer_id == consumers.c.uuid)
    .join(resource_classes, resource_classes.c.id == allocations.c.resource_class_id)
    .group_by(projects.c.external_id, by_class)
)
_USAGE = _ALL_USAGE.where(projects.c.external_id.in_(KEYS))


def everyone(tx: Transaction) -> dict[str, Quota]:
    return {project: Quota(project, **orjson.loads(text)) for project, text in sorted(tx.rows(sa.select(quotas)))}


def replace(tx: Transaction, project_id: str, before: Quota | None, after: Quota | None) -> None:
    """Stores a project's quota, or deletes it."""
    tx.run(quotas.delete().where(quotas.c.project_id == project_id))
    if after:
        details = {name: value for name, value in after._asdict().items() if name != "project_id"}
        tx.run(quotas.insert(), project_id=project_id, details=orjson.dumps(details).decode())
    tx.journal.note("quota", project_id, before and State(before._asdict()), after and State(after._asdict()))


def held_by_project(tx: Transaction, project_id: str | None) -> Counter[tuple[str, str]]:
    """Returns, by project and class, what one project holds, or what all do."""
    rows = tx.rows(_ALL_USAGE) if project_id is None else tx.rows_in(_USAGE, [project_id])
    return Counter({(project, name): int(used) for project, name, used in rows if project_id in (None, project)})


def usage_of(
    tx: Transaction, project_ids: Collection[str], with_jobs: Collection[str] = ()
) -> defaultdict[str, ProjectUsage]:
    """Returns all that these projects hold, by whichever route they came to hold it.

    Those that are also among `with_jobs` come with their running jobs.
    """
    found = {project: ProjectUsage(Counter(), Counter(), Counter()) for project in project_ids}
    # In a write, work may end between the two statements. In this order that can only overstate the firm usage.
    totals = tx.rows_in(_USAGE, project_ids)
    parts = {project: (Counter[str](), Counter[str](), Counter[str]()) for project in found}
    # OpenStack Placement's columns may compare without regard to case.
    by_folded = {project.casefold(): project for project in found}
    for project, name, used in totals:
        parts[project if project in parts else by_folded[project.casefold()]][0][name] += int(used)
    for project, state, name, used in jobs.preemptible_usage(tx, project_ids):
        parts[project][1][name] += used
        parts[project][2][name] += used if state == "preempted" else 0
    running = defaultdict(list)
    for job, room in jobs.of_projects(tx, [project for project in found if project in with_jobs]):
        running[job.owner.project_id].append((job, totals_by_class(room)))
    usages = {project: ProjectUsage(*counts, running[project]) for project, counts in parts.items()}
    return defaultdict(ProjectUsage, usages)
