"""Reservations as text."""

from collections.abc import Mapping

from placement.cli.output import terminal
from placement.cli.output.allocations import amounts
from placement.cli.output.times import in_utc
from placement.client.documents import Reservation, ReservationPage


def show(reservation: Reservation, host_names: Mapping[str, str]) -> None:
    terminal.facts(
        {
            **{field: reservation[field] for field in ("uuid", "name", "project_id", "state")},
            "start": in_utc(reservation["start"]),
            "end": in_utc(reservation["end"]),
            "request": reservation["request"],
            "count": reservation["count"],
            "missing": reservation["missing"] or None,
            "within": ", ".join(reservation["within"]),
            "hosts": ", ".join(host_names.get(uuid, uuid) for uuid in reservation["hosts"]),
        }
    )
    if not reservation["uuid"]:
        terminal.note("This is a dry run: nothing was booked.")
    elif reservation["state"] == "at_risk":
        terminal.note("Hardware was taken away. The reservation takes other room as soon as there is some.", "yellow")


def show_page(page: ReservationPage) -> None:
    headers = "UUID", "NAME", "PROJECT", "STATE", "START", "END", "RESOURCES", "HOSTS"
    terminal.table(headers, map(_row, page["reservations"]))
    if len(page["reservations"]) < page["total"]:
        shown = len(page["reservations"])
        terminal.note(f"These are {shown:,} of {page['total']:,}. Use --offset or --limit for others.")


def _row(one: Reservation) -> tuple[object, ...]:
    who = one["uuid"], one["name"] or "-", one["project_id"], one["state"]
    return *who, in_utc(one["start"]), in_utc(one["end"]), amounts(one["resources"]), len(one["hosts"])
