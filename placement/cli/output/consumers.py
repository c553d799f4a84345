"""Consumers and leaks as text."""

from collections.abc import Iterable
from datetime import UTC, datetime

from placement.cli.output import terminal
from placement.cli.output.allocations import amounts
from placement.cli.output.drawing import Document
from placement.cli.output.times import span
from placement.client.documents import Consumer
from placement.client.leaks import Leaks


def show(consumers: Iterable[Consumer]) -> None:
    ordered = sorted(consumers, key=lambda one: (one["created_at"] or "", _holdings(one)))
    terminal.table(("CONSUMER", "TYPE", "PROJECT", "AGE", "LEASE", "HOLDS"), map(_row, ordered))


def show_past(holders: Iterable[Document]) -> None:
    rows = [(one["uuid"], one["consumer_type"] or "-", one["project_id"], _holdings(one)) for one in holders]
    terminal.table(("CONSUMER", "TYPE", "PROJECT", "HELD"), sorted(rows, key=lambda row: row[::-1]))


def show_leaks(leaks: Leaks) -> None:
    if leaks["leaked"]:
        show(leaks["leaked"])
    for one in leaks["spared"]:
        terminal.say(f"spared {one['consumer']['uuid']}: {one['reason']}")
    terminal.say(f"leaked: {len(leaks['leaked'])}; spared: {len(leaks['spared'])}; live: {leaks['live']}")


def _row(consumer: Consumer) -> tuple[str, ...]:
    made, ends, now = consumer["created_at"], consumer["expires_at"], datetime.now(UTC)
    return (
        consumer["uuid"],
        consumer["consumer_type"] or "-",
        consumer["project_id"],
        span(datetime.fromisoformat(made), now) if made else "-",
        span(now, datetime.fromisoformat(ends)) if ends else "-",
        _holdings(consumer),
    )


def _holdings(consumer: Document) -> str:
    if not consumer["allocations"]:  # the policy hides its providers
        return amounts(consumer["resources"])
    names = consumer["provider_names"]
    held = consumer["allocations"].items()
    return "; ".join(f"{names[uuid]} {amounts(one['resources'])}" for uuid, one in held)
