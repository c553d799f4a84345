"""Tells which consumers a list of live servers does not account for."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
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
    compared: Sequence[Consumer],
    everyone: Iterable[Consumer],
    old: Collection[str],
    live: Collection[str],
    migrations: Collection[str] | None,
) -> Leaks:
    """`old` were surely made before the list was. `everyone` is of all hosts: a migration's server is on another."""
    births = defaultdict(list)
    for one in sorted((one for one in everyone if one["uuid"] in live), key=_birth):
        births[one["project_id"]].append(_birth(one))

    def reason_to_spare(one: Consumer) -> str | None:
        if one["consumer_type"] == MIGRATION or one["uuid"] in (migrations or ()):
            return "a migration"
        if one["uuid"] not in old:
            return "too young"
        is_untold = migrations is None and one["consumer_type"] is None
        return _MAY_BE_MIGRATION if is_untold and _is_followed(one, births.get(one["project_id"], ())) else None

    judged = [(one, reason_to_spare(one)) for one in compared if one["uuid"] not in live]
    leaked, kept = [one for one, reason in judged if not reason], len(compared) - len(judged)
    return {
        "live": kept,
        "leaked": leaked,
        "spared": [Spared(consumer=one, reason=reason) for one, reason in judged if reason],
        "doubt": next(_doubts(leaked, kept, len(live), set(births)), None),
    }


def _birth(consumer: Consumer) -> float:
    return datetime.fromisoformat(made).timestamp() if (made := consumer["created_at"]) else 0


def _is_followed(consumer: Consumer, births: Sequence[float]) -> bool:
    at = bisect_left(births, _birth(consumer) - 1)  # two servers' clocks may differ a little
    return at < len(births) and births[at] <= _birth(consumer) + _SCHEDULING_SECONDS


def _doubts(leaked: Sequence[Consumer], kept: int, listed: int, projects: Set[str]) -> Iterator[str]:
    """The signs of a list for which an option of `openstack server list` was forgotten."""
    if leaked and listed == _NOVA_PAGE:
        yield f"The list has exactly {_NOVA_PAGE:,} UUIDs, where Nova ends a page. Was it made with --limit -1?"
    if len(projects) == 1 and (others := {one["project_id"] for one in leaked} - projects):
        yield (
            f"The list has servers of the project {min(projects)!r} alone, but consumers of {min(others)!r} would be "
            "released. Was it made with --all-projects?"
        )
    if len(leaked) > kept:
        yield (
            f"More consumers would be released ({len(leaked)}) than the list keeps ({kept}). "
            "Is it whole, of this cloud and of all projects?"
        )
