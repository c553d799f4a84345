"""Jobs, the line and quotas as text."""

from collections.abc import Iterable
from datetime import UTC, datetime

from placement.cli.output import terminal
from placement.cli.output.allocations import amounts
from placement.cli.output.times import in_utc, span
from placement.client.documents import Claim, ClaimPreview, Cluster, QueueEntry, QueuePage, Quota

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def facts_of(work: Claim | ClaimPreview | Cluster) -> dict[str, object]:
    """Returns how a claim or a cluster shares the fleet, without what is the default."""
    return {
        "state": None if work["state"] == "running" else work["state"],
        "position": work["position"],
        "reason": work["reason"],
        "expected_start": work["expected_start"],
        "priority": work["priority"] or None,
        "preemptible": work["preemptible"] or None,
        "duration": work["duration"] and _length(work["duration"]),
        "reservation": work["reservation"],
        "expires_at": work["expires_at"],
        "lease_id": work["lease_id"],
    }


def note_if_waiting(work: Claim | Cluster) -> None:
    if work["state"] == "waiting":
        terminal.note("The job waits in the line, and has no room yet. `placement queue` shows the line.", "yellow")


def note_standing(work: Claim | Cluster) -> None:
    start = ""
    if expected := work["expected_start"]:
        left = span(datetime.now(UTC), datetime.fromisoformat(expected))
        start = f" The job is expected to start by {in_utc(expected)}, which is in {left}."
    terminal.note(f"placement: number {work['position']} in the line. {work['reason']}{start}")


def show_queue(page: QueuePage) -> None:
    headers = "#", "PROJECT", "USER", "JOB", "PRIORITY", "ASKS", "SINCE", "START", "REASON"
    terminal.table(headers, map(_queue_row, page["queue"]))
    if len(page["queue"]) < page["total"]:
        terminal.note(f"These are {len(page['queue']):,} of {page['total']:,}. Use --offset or --limit for others.")


def show_quotas(quotas: Iterable[Quota]) -> None:
    of_a_class = "CLASS", "USED", "GUARANTEED", "LIMIT", "PREEMPTIBLE", "BORROWED"
    headers = "PROJECT", *of_a_class, "WAITING-JOBS", "MAX-PRIORITY"
    terminal.table(headers, (row for quota in quotas for row in _quota_rows(quota)))


def _queue_row(entry: QueueEntry) -> tuple[object, ...]:
    priority = f"{entry['priority']}{', preemptible' if entry['preemptible'] else ''}"
    asks = amounts(entry["resources"]) + (f" for {_length(entry['duration'])}" if entry["duration"] else "")
    who = entry["position"], entry["project_id"], entry["user_id"], f"{entry['kind']} {entry['name']}"
    return *who, priority, asks, entry["submitted_at"], entry["expected_start"] or "-", entry["reason"]


def _quota_rows(quota: Quota) -> list[tuple[object, ...]]:
    columns = quota["used"], quota["guaranteed"], quota["limit"], quota["preemptible"], quota["borrowed"]
    rest = quota["waiting"], "-" if quota["max_priority"] is None else quota["max_priority"]
    return [
        (quota["project_id"], name, *(column.get(name, "-") for column in columns), *rest)
        for name in sorted(quota["limit"]) or ["-"]
    ]


def _length(seconds: int) -> str:
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if not seconds % size)
