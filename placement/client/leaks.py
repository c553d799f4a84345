"""Tells which consumers a list of live servers does not account for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from uuid import UUID

from placement.client.documents import Consumer, Leaks, Spared
from placement.client.errors import Invalid

MIGRATION = "MIGRATION"
NOVA_TYPES = ("INSTANCE", MIGRATION, None)
"""Nova may set no type."""
_SCHEDULING_SECONDS = 900
"""Nova hands a server's allocations to its migration, and within this time claims anew for the server."""
_NOVA_PAGE = 1000
"""The servers that Nova lists at a time, by default."""
_MAY_BE_MIGRATION = "may be a migration: a live server of its project was claimed just after it"


def canonical(uuids: Iterable[str]) -> set[str]:
    found = set()
    for text in uuids:
        try:
            found.add(str(UUID(text)))
        except ValueError:
            raise Invalid(f"{text[:80]!r} is not a UUID.") from None
    return found


def compare(
    consumers: Sequence[Consumer], old: Collection[str], live: Collection[str], migrations: Collection[str] | None
) -> Leaks:
    """`old` are those that were surely made before the list was."""
    listed = [one for one in consumers if one["uuid"] in live]

    def reason_to_spare(one: Consumer) -> str | None:
        if one["consumer_type"] == MIGRATION or one["uuid"] in (migrations or ()):
            return "a migration"
        return None if one["uuid"] in old else "too young"

    judged = [(one, reason_to_spare(one)) for one in consumers if one["uuid"] not in live]
    found: Leaks = {
        "live": len(listed),
        "leaked": [one for one, reason in judged if not reason],
        "spared": [Spared(consumer=one, reason=reason) for one, reason in judged if reason],
    }
    return spare_untyped_migrations(found, listed) if migrations is None else found


def spare_untyped_migrations(found: Leaks, listed: Iterable[Consumer]) -> Leaks:
    """`listed` are live servers, and should be those of all hosts: a migration's server is on another."""
    births = defaultdict(list)
    for one in sorted(listed, key=_birth):
        births[one["project_id"]].append(_birth(one))
    leaked, spared = [], list(found["spared"])
    for one in found["leaked"]:
        if one["consumer_type"] is None and _is_followed(one, births[one["project_id"]]):
            spared.append(Spared(consumer=one, reason=_MAY_BE_MIGRATION))
        else:
            leaked.append(one)
    return {"live": found["live"], "leaked": leaked, "spared": spared}


def _birth(consumer: Consumer) -> float:
    return datetime.fromisoformat(made).timestamp() if (made := consumer["created_at"]) else 0


def _is_followed(consumer: Consumer, births: Sequence[float]) -> bool:
    at = bisect_left(births, _birth(consumer) - 1)  # two servers' clocks may differ a little
    return at < len(births) and births[at] <= _birth(consumer) + _SCHEDULING_SECONDS


def check_plausible(leaks: Leaks) -> None:
    if (leaked := len(leaks["leaked"])) > leaks["live"]:
        raise Invalid(
            f"More consumers would be released ({leaked}) than the list keeps ({leaks['live']}). "
            "Is it whole, of this cloud and of all projects? If so, force the release."
        )


def check_whole(found: Leaks, live: Collection[str], listed: Iterable[Consumer]) -> None:
    """Refuses what `openstack server list` prints when an option is forgotten. `listed` are the consumers in it."""
    if found["leaked"] and len(live) == _NOVA_PAGE:
        raise Invalid(
            f"The list has exactly {_NOVA_PAGE:,} UUIDs, where Nova ends a page. "
            "Was it made with --limit -1? If so, force the release."
        )
    projects = {one["project_id"] for one in listed}
    if len(projects) == 1 and (others := {one["project_id"] for one in found["leaked"]} - projects):
        raise Invalid(
            f"The list has servers of the project {min(projects)!r} alone, but consumers of {min(others)!r} would be "
            "released. Was it made with --all-projects? If so, force the release."
        )
