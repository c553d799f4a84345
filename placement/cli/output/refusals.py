"""Requests that found no room: a list of them, or each with its explanation."""

import shlex
from collections.abc import Sequence

from placement.cli.output import explanations, terminal
from placement.cli.output.drawing import Document

_KINDS = {"candidates": "query", "claim": "claim", "node_group": "group", "cluster": "cluster"}
_CUT = "…"
"""The server ends a request with this if it was too long to keep."""


def show_list(refusals: Sequence[Document]) -> None:
    if not refusals:
        terminal.note("No refusals.")
        return
    terminal.table(("TIME", "COUNT", "VERDICT", "WHAT", "PROJECT", "REQUEST ID", "REQUEST"), map(_row, refusals))
    terminal.note("`placement refusals REQUEST_ID` says why.")


def show_each(refusals: Sequence[Document]) -> None:
    for number, refusal in enumerate(refusals):
        if number:
            terminal.say()
        _show(refusal)


def _row(refusal: Document) -> tuple[object, ...]:
    time, verdict = _time(refusal["time"]), refusal["verdict"] or "-"
    request_id = refusal["global_request_id"] or refusal["request_id"]
    return time, refusal["count"], verdict, _what(refusal), refusal["project_id"], request_id, refusal["request"]


def _show(refusal: Document) -> None:
    repeats = f"{refusal['count']:,} times since {_time(refusal['first_time'])}" if refusal["count"] > 1 else None
    terminal.facts(
        {
            "refused": _what(refusal),
            "time": _time(refusal["time"]),
            "repeated": repeats,
            "project": refusal["project_id"],
            "request id": refusal["request_id"],
            "caller's id": refusal["global_request_id"],
            "request": refusal["request"],
        }
    )
    terminal.say()
    # A group's explanation is that of one more member, so only the detail tells of the whole.
    if refusal["detail"] and not (refusal["kind"] == "candidates" and refusal["explanation"]):
        for line in refusal["detail"].splitlines():
            terminal.say(line)
    if refusal["explanation"]:
        explanations.show(refusal["explanation"])
    elif refusal["verdict"]:
        terminal.facts({"verdict": refusal["verdict"]}, "bold")
        if not refusal["detail"]:
            terminal.say("The policy hides the explanation from this token.")
    elif not refusal["detail"]:
        terminal.say("No explanation was kept, because too many requests were refused at that time.")
    if refusal["request"] and not refusal["request"].endswith(_CUT):
        terminal.say()
        terminal.say("to ask the same now:", "bold")
        terminal.say(f"  placement explain {shlex.quote(refusal['request'])}")


def _what(refusal: Document) -> str:
    return " ".join(filter(None, (_KINDS.get(refusal["kind"], refusal["kind"]), refusal["name"])))


def _time(text: str) -> str:
    return f"{text[:19]}Z"
