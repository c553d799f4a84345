"""Shows, sets and deletes quotas."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.db.core import locks
from placement.db.core.transaction import Transaction
from placement.db.index import derived, shards
from placement.db.store import quotas
from placement.model.errors import Invalid, NotFound
from placement.model.quotas import ProjectUsage, Quota
from placement.services import vocabulary
from placement.services.context import Context


class QuotaState(NamedTuple):
    quota: Quota
    usage: ProjectUsage
    waiting: int


def listed(tx: Transaction, context: Context, project_id: str | None) -> list[QuotaState]:
    """Returns the quotas of all projects, or of one."""
    line = context.line.read(tx)
    found = [quota for quota in line.quotas.values() if project_id in (None, quota.project_id)]
    usages = quotas.usage_of(tx, [quota.project_id for quota in found])
    return [QuotaState(quota, usages[quota.project_id], line.counts[quota.project_id]) for quota in found]


def put(
    tx: Transaction, project_id: str, limit: Mapping[str, int], guaranteed: Mapping[str, int], max_priority: int | None
) -> None:
    """Replaces a project's quota. Work that runs already is left alone, even if it is now over the limit."""
    vocabulary.class_ids(tx, limit)
    for name, amount in sorted(guaranteed.items()):
        if name not in limit:
            raise Invalid(f"{name} is in guaranteed but not in limit. Add {name} to limit.")
        if amount > limit[name]:
            raise Invalid(f"guaranteed has {name}:{amount}, which is more than the limit of {limit[name]}.")
    if not (before := _locked(tx, project_id)):
        # Claims that are under way took no lock on the quota, but each has locked a tree.
        locks.lock_trees(tx, derived.versioned_roots(tx), structure=False)
    quotas.replace(tx, project_id, before, Quota(project_id, dict(limit), {**limit, **guaranteed}, max_priority))


def delete(tx: Transaction, project_id: str) -> None:
    if not (before := _locked(tx, project_id)):
        raise no_such_quota(project_id)
    quotas.replace(tx, project_id, before, None)


def no_such_quota(project_id: str) -> NotFound:
    return NotFound(f"The project {project_id[:80]!r} has no quota.")


def _locked(tx: Transaction, project_id: str) -> Quota | None:
    shards.change_line(tx)
    locks.lock_by_digest(tx, "quota", project_id)
    return quotas.everyone(tx).get(project_id)
