"""Judges which consumers have leaked, from what is known of the servers. It reads nothing itself.

Nova gives its consumers no type, and neither does Zun, which can share Nova's providers. Nova's list of servers also
leaves some out without a word. So an untyped consumer has leaked only if Nova says that its server was deleted, or if
the operator vouches for the list.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil
from typing import Literal, Self, TypedDict
from uuid import UUID

from placement.client.documents import Consumer
from placement.client.errors import Invalid

MIGRATION = "MIGRATION"
NOVA_TYPES = ("INSTANCE", MIGRATION, None)
"""Nova may set no type."""
_SCHEDULING_SECONDS = 900
"""Nova hands a server's allocations to its migration, and within this time claims anew for the server."""
_CLOCK_SKEW_SECONDS = 5
_NOVA_PAGE = 1000
"""The servers that Nova lists at a time, by default."""
_FEW = 5
"""Up to so many missing servers are not taken for a pattern."""

_Verdict = Literal["live", "deleted", "missing", "spared", "doubtful"]
"""Both `deleted` and `missing` are leaks, but `missing` is right only if the list is complete."""


class Spared(TypedDict):
    consumer: Consumer
    reason: str


class Leaks(TypedDict):
    live: int
    """How many consumers the list accounts for."""
    leaked: list[Consumer]
    spared: list[Spared]
    doubt: str | None
    """Why the list looks incomplete."""
    doubtful: list[Spared]
    """The consumers that may hold room for nothing. They are never released."""


@dataclass(frozen=True)
class Evidence:
    """What is known of the servers, wherever it was read."""

    live: Set[str]
    deleted: Set[str]
    migrations: Set[str] | None
    """None if the migrations were not listed."""
    has_soft_deleted: bool
    """Whether `live` includes the servers that can still be restored."""
    trust_list: bool
    listed_at: datetime | None
    written_at: datetime | None
    """The time of the list's file. The list is no newer, but a copy of a file may hide that it is older."""
    doubtful: Mapping[str, str] = field(default_factory=dict)
    """Consumers that must not be released, each with the reason."""
    is_from_nova: bool = False
    """Whether Nova was asked about each consumer, so that no list can have been filtered or cut short."""

    @classmethod
    def from_lists(
        cls,
        live: Iterable[str],
        *,
        deleted: Mapping[str, str] | None = None,
        gone: Iterable[str] = (),
        migrations: Iterable[str] | None = None,
        trust_list: bool = False,
        listed_at: datetime | None = None,
        written_at: datetime | None = None,
    ) -> Self:
        """Checks and joins the lists that `Client.find_leaks` takes."""
        if not (existing := canonical_uuids(live)):
            raise Invalid("The list of live UUIDs is empty, which would make every consumer a leak.")
        if any(time and time.utcoffset() is None for time in (listed_at, written_at)):
            raise Invalid("The time of the list needs a time zone.")
        if not isinstance(statuses := {} if deleted is None else deleted, Mapping):
            raise Invalid("Give each deleted server with its status: Nova lists soft-deleted servers among them.")
        existing |= canonical_uuids(uuid for uuid, status in statuses.items() if status == "SOFT_DELETED")
        confirmed = canonical_uuids(gone)
        refuse_if_live(confirmed, existing)
        confirmed |= canonical_uuids(uuid for uuid, status in statuses.items() if status == "DELETED")
        under_way = None if migrations is None else canonical_uuids(migrations)
        return cls(existing, confirmed, under_way, deleted is not None, trust_list, listed_at, written_at)

    def age(self, now: datetime) -> int:
        """Returns how many seconds old the list is, at least."""
        if self.listed_at and (self.listed_at - now).total_seconds() > _CLOCK_SKEW_SECONDS:
            raise Invalid(f"The time of the list, {self.listed_at.isoformat()}, is in the future. Check the clocks.")
        return ceil((now - min(time for time in (now, self.listed_at, self.written_at) if time)).total_seconds())


def refuse_if_live(gone: Set[str], live: Set[str]) -> None:
    if both := gone & live:
        raise Invalid(f"{min(both)} is said to be gone, but the list has that server.")


def compare(
    compared: Sequence[Consumer], everyone: Iterable[Consumer], evidence: Evidence, *, old: Set[str], ours: Set[str]
) -> Leaks:
    """Sorts the `compared` consumers into live, leaked, doubtful and spared.

    `everyone` is the consumers of all hosts, since a migration's server is on another. `old` are the UUIDs of those
    that were made well before the list, and `ours` of those that this service placed, which are not Nova's.
    """
    listed = sorted((one for one in everyone if one["uuid"] in evidence.live), key=_birth)
    births = defaultdict(list)
    for one in listed:
        births[one["project_id"]].append(_birth(one))
    judged = [(one, *_judge(one, evidence, old, ours, births[one["project_id"]])) for one in compared]
    missing = [one for one, verdict, _ in judged if verdict == "missing"]
    kept = sum(one["uuid"] in evidence.live for one in compared)
    return {
        "live": kept,
        "leaked": [one for one, verdict, _ in judged if verdict in ("deleted", "missing")],
        "doubtful": [Spared(consumer=one, reason=reason) for one, verdict, reason in judged if verdict == "doubtful"],
        "spared": [Spared(consumer=one, reason=reason) for one, verdict, reason in judged if verdict == "spared"],
        "doubt": next(_doubts(missing, listed, kept, evidence), None) if missing else None,
    }


def _judge(
    consumer: Consumer, evidence: Evidence, old: Set[str], ours: Set[str], births: Sequence[float]
) -> tuple[_Verdict, str]:
    """Returns the verdict on one consumer, and its reason. `births` are those of its project's live servers."""
    uuid, kind = consumer["uuid"], consumer["consumer_type"]
    if uuid in evidence.live:
        if kind in NOVA_TYPES and len(consumer["hosts"]) > 1:
            return "doubtful", "a live server that holds room on several hosts, as after an evacuation"
        return "live", ""
    if uuid in ours:
        return "spared", "a claim or a node group's member, and not Nova's"
    if uuid in (evidence.migrations or ()):
        return "spared", "a migration"
    if uuid in old and uuid in evidence.deleted:
        return "deleted", ""
    if uuid in old and uuid in evidence.doubtful:
        return "doubtful", evidence.doubtful[uuid]
    if kind == MIGRATION:
        is_over = uuid in old and evidence.migrations is not None
        return ("doubtful", "a migration that is not listed as under way") if is_over else ("spared", "a migration")
    if uuid not in old:
        return "spared", "too young"
    if kind is None and not evidence.trust_list and evidence.is_from_nova:
        return (
            "doubtful",
            "Nova does not know it: "
            "the consumer may be a deleted server that Nova has archived, or may belong to another service",
        )
    if kind is None and not evidence.trust_list:
        return (
            "doubtful",
            "not listed as live or as deleted, and untyped: "
            "the consumer may be a migration, or may belong to another service",
        )
    if kind is None and evidence.migrations is None and _is_followed(consumer, births):
        return "doubtful", "may be a migration: a live server of its project was claimed just after it"
    return "missing", ""


def _doubts(missing: Sequence[Consumer], listed: Sequence[Consumer], kept: int, evidence: Evidence) -> Iterator[str]:
    """Yields the signs that the list lacks servers that exist. `listed` is the live consumers, oldest first."""
    if evidence.is_from_nova:
        if len(missing) > kept:
            yield (
                f"Nova knows fewer consumers ({kept}) than would be released ({len(missing)}). "
                "Check that this Nova belongs to this cloud."
            )
        return
    if not all(one["allocations"] for one in missing):
        yield "The policy hides the consumers' hosts from this token, so the list cannot be checked host by host."
    if len(evidence.live) % _NOVA_PAGE == 0:
        yield (
            f"The list has exactly {len(evidence.live):,} UUIDs, which is the size of one page of Nova's list. "
            "Make the list again without --limit."
        )
    projects = {one["project_id"] for one in listed}
    if len(projects) == 1 and (others := {one["project_id"] for one in missing} - projects):
        yield (
            f"The list has servers of the project {min(projects)!r} alone, but consumers of {min(others)!r} would be "
            "released. Make the list again with --all-projects."
        )
    if len(missing) > kept:
        yield (
            f"More consumers would be released ({len(missing)}) than the list keeps ({kept}). "
            "Check that the list is complete, comes from this cloud, and covers all projects."
        )
    # An evacuated server is listed even when the cell of its old host is down.
    seen = {place for one in listed if len(one["hosts"]) <= 1 for place in (*one["hosts"], *one["allocations"])}
    if unseen := {
        one["provider_names"][place]
        for one in missing
        for place in one["hosts"] or one["allocations"]
        if place not in seen
    }:
        more = f" or of {len(unseen) - 1} more hosts" if len(unseen) > 1 else ""
        yield (
            f"The list has no server of {min(unseen)}{more}. "
            "Check that no cell is down, and that the list was made without a filter."
        )
    if len(missing) > max(_FEW, kept / 10):
        yield (
            f"The list lacks {len(missing)} of {len(missing) + kept} consumers. "
            "Check that the list was made without a filter."
        )
    if listed and (oldest := sum(_birth(one) < _birth(listed[0]) for one in missing)) > _FEW:
        yield (
            f"The list lacks the {oldest} oldest consumers, which Nova lists last. "
            "Check that the list was not cut short."
        )
    has_untyped = any(one["consumer_type"] is None for one in missing)
    if has_untyped and not evidence.has_soft_deleted:
        yield "The list lacks soft-deleted servers, which can still be restored. Give the list of deleted servers too."
    # A list is as new as its newest consumer, except for Nova, which makes the consumer anew when a server moves.
    is_dated_by_file = (
        evidence.written_at
        and listed
        and not has_untyped
        and max(map(_birth, missing)) <= _birth(listed[-1]) + _CLOCK_SKEW_SECONDS
    )
    if not evidence.listed_at and not is_dated_by_file:
        yield "The time of the list is not known, so the list may lack newer servers. Say when the list was made."


def canonical_uuids(uuids: Iterable[str]) -> set[str]:
    found = set()
    for text in uuids:
        try:
            found.add(str(UUID(text)))
        except ValueError:
            raise Invalid(f"{text[:80]!r} is not a UUID.") from None
    return found


def _birth(consumer: Consumer) -> float:
    return datetime.fromisoformat(made).timestamp() if (made := consumer["created_at"]) else 0


def _is_followed(consumer: Consumer, births: Sequence[float]) -> bool:
    at = bisect_left(births, _birth(consumer) - _CLOCK_SKEW_SECONDS)
    return at < len(births) and births[at] <= _birth(consumer) + _SCHEDULING_SECONDS
