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
    births = defaultdict(list)
    for one in sorted(listed, key=_birth):
        births[one["project_id"]].append(_birth(one))

    def reason_to_spare(one: Consumer) -> str | None:
        if one["consumer_type"] == MIGRATION or one["uuid"] in (migrations or ()):
            return "a migration"
        if one["uuid"] not in old:
            return "too young"
        if migrations is None and one["consumer_type"] is None and _is_followed(one, births[one["project_id"]]):
            return "may be a migration: a live server of its project was claimed just after it"
        return None

    judged = [(one, reason_to_spare(one)) for one in consumers if one["uuid"] not in live]
    return {
        "live": len(listed),
        "leaked": [one for one, reason in judged if not reason],
        "spared": [Spared(consumer=one, reason=reason) for one, reason in judged if reason],
    }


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
