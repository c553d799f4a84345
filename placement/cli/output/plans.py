"""Plans as text."""

import shlex
from collections.abc import Iterator, Sequence

from placement.cli.output import drawing, terminal
from placement.client import DrainPlan, RoomPlan, Survival
from placement.client.documents import Eviction, FailureDomain, Move, Plan, Resident

_VERDICTS = {"complete": ("complete", "green"), "impossible": ("impossible", "red"), "gave_up": ("gave up", "yellow")}
_STUCK_SHOWN_PER_DOMAIN = 5


def show_drain(plan: DrainPlan) -> None:
    stuck = plan["stuck"]
    _steps([], plan["moves"])
    if stuck:
        terminal.table(("STUCK", "TYPE", "HOST", "REASON"), [(*_who(one), one["reason"]) for one in stuck])
        terminal.say()
    _verdict(plan, f"; {_counted(len(stuck), 'consumer')} stuck" if stuck else "")


def show_room(plan: RoomPlan) -> None:
    evictions, candidate = plan["evictions"], plan["candidate"]
    _steps(evictions, plan["moves"])
    _verdict(plan, f"; {_counted(len(evictions), 'eviction')}" if evictions else "")
    if candidate and (evictions or plan["moves"]):
        terminal.say(f"The request then fits on {candidate['root_provider_name']}. The room is not reserved for it.")
    elif candidate:
        terminal.say(f"The request already fits on {candidate['root_provider_name']}.")


def suggest_cordon(names: Sequence[str]) -> None:
    if names:
        command = shlex.join(["placement", "cordon", "add", *names, "--reason", "drain"])
        terminal.note(f"New work can still land on what is drained. To prevent that: {command}", "yellow")


def show_survival(survival: Survival, label: str | None) -> None:
    domains = survival["domains"]
    failing, unknown = ([one for one in domains if one["survives"] is verdict] for verdict in (False, None))
    if failing or unknown:
        headers = ((label or "domain").upper(), "SURVIVES", "STUCK", "TYPE", "HOST", "REASON")
        terminal.table(headers, [row for domain in failing + unknown for row in _domain_rows(domain)])
        terminal.say()
    surviving = len(domains) - len(failing) - len(unknown)
    kind = "hosts" if label is None else f"values of {label}"
    summary = f"{kind}: {len(domains):,}; survive: {surviving:,}; fail: {len(failing):,}; unknown: {len(unknown):,}"
    terminal.say(summary, "red" if failing else "yellow" if unknown else "green")
    _notes(survival["notes"])


def _domain_rows(domain: FailureDomain) -> Iterator[tuple[str, ...]]:
    start, stuck = (domain["name"], "unknown" if domain["survives"] is None else "no"), domain["stuck"]
    yield from ((*start, *_who(one), one["reason"]) for one in stuck[:_STUCK_SHOWN_PER_DOMAIN])
    if (more := len(stuck) - _STUCK_SHOWN_PER_DOMAIN) > 0:
        yield (*start, f"and {more:,} more", "-", "-", "--format json lists all")
    if not stuck:
        yield (*start, "-", "-", "-", "-")


def _steps(evictions: Sequence[Eviction], moves: Sequence[Move]) -> None:
    rows = [(*_who(one), "(evicted)", "-") for one in evictions]
    rows += [(*_who(one), one["to_name"], drawing.total(one["allocations"])) for one in moves]
    if rows:
        numbered = [(number, *row) for number, row in enumerate(rows, 1)]
        terminal.table(("STEP", "CONSUMER", "TYPE", "FROM", "TO", "RESOURCES"), numbered)
        terminal.say()


def _who(one: Resident) -> tuple[str, str, str]:
    return one["consumer_uuid"], one["consumer_type"] or "-", one["from_name"]


def _verdict(plan: Plan, rest: str) -> None:
    (verdict, style), moves = _VERDICTS[plan["verdict"]], len(plan["moves"])
    bound = f" (no plan has fewer than {plan['at_least']:,})" if plan["complete"] and plan["at_least"] < moves else ""
    terminal.say(f"{verdict}: {_counted(moves, 'move')}{bound}{rest}", style)
    _notes(plan["notes"])


def _notes(notes: Sequence[str]) -> None:
    for note in notes:
        terminal.say(note)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
