"""Requests that found no room: a list of them, or each with its explanation."""

import shlex
import sys
from collections.abc import Callable, Sequence

from placement.cli.output import explanations, terminal
from placement.cli.output.drawing import Document
from placement.cli.output.times import in_utc

_KINDS = {"candidates": "query", "claim": "claim", "node_group": "group", "cluster": "cluster"}
_CUT = "…"
"""The server ends a request with this if it was too long to keep."""


def show_list(refusals: Sequence[Document]) -> None:
    if sys.stdout.isatty():  # A table would fold the request id, which the user has to copy.
        for time, count, verdict, what, project, request_id, request in map(_row, refusals):
            terminal.say(f"{time}  {request_id}  {verdict}", "bold")
            terminal.say(f"  {what} of project {project}{f', {count:,} times' if count != 1 else ''}: {request}")
    else:
        terminal.table(("TIME", "COUNT", "VERDICT", "WHAT", "PROJECT", "REQUEST ID", "REQUEST"), map(_row, refusals))
    terminal.note("`placement refusals REQUEST_ID` says why.")


def show_each(refusals: Sequence[Document], explain_now: Callable[[str], Document | None]) -> None:
    """`explain_now` explains a request on the fleet as it is now. It gives None if it cannot."""
    for number, refusal in enumerate(refusals):
        if number:
            terminal.say()
        _show(refusal, explain_now)


def _row(refusal: Document) -> tuple[object, ...]:
    time, verdict = in_utc(refusal["time"]), refusal["verdict"] or "-"
    request_id = refusal["global_request_id"] or refusal["request_id"]
    return time, refusal["count"], verdict, _what(refusal), refusal["project_id"], request_id, refusal["request"]


def _show(refusal: Document, explain_now: Callable[[str], Document | None]) -> None:
    repeats = f"{refusal['count']:,} times since {in_utc(refusal['first_time'])}" if refusal["count"] > 1 else None
    terminal.facts(
        {
            "refused": _what(refusal),
            "time": in_utc(refusal["time"]),
            "repeated": repeats,
            "project": refusal["project_id"],
            "request id": refusal["request_id"],
            "caller's id": refusal["global_request_id"],
            "request": refusal["request"],
        }
    )
    terminal.say()
    is_group = refusal["kind"] in ("node_group", "cluster")
    _show_cause(refusal, is_group)
    explanation, request = refusal["explanation"], refusal["request"]
    if explanation and explanation["verdict"] == "full" and explanation["nearest"]:
        host = shlex.quote(explanation["nearest"][0]["name"])
        _advise("to see who held a host's resources then:", f"consumers --host {host} --at {refusal['time']}")
    if request and not request.endswith(_CUT) and (now := explain_now(request)):
        if is_group:
            _advise("to count how many members fit now:", f"capacity {shlex.quote(request)}")
            return
        terminal.say()
        explanations.show_verdict(now, "now: ")
        if now["verdict"] == "fits":
            _advise("to see where the same request fits now:", f"candidates {shlex.quote(request)}")
        else:
            _advise("to explain the same request now:", f"explain {shlex.quote(request)}")


def _advise(purpose: str, command: str) -> None:
    terminal.say()
    terminal.say(purpose, "bold")
    terminal.say(f"  placement {command}")


def _show_cause(refusal: Document, is_group: bool) -> None:
    verdict, detail, explanation = refusal["verdict"], refusal["detail"], refusal["explanation"]
    if verdict and (is_group or not explanation):
        terminal.facts({"verdict": verdict}, "bold")
    if not detail:
        why = "The policy hides the explanation from this token."
        terminal.say(why if verdict else "No explanation was kept, because too many requests were refused then.")
    elif not (refusal["kind"] == "candidates" and explanation):  # A query's detail only repeats its explanation.
        for line in detail.splitlines():
            terminal.say(line)
    if explanation:
        if is_group:
            terminal.say()
            terminal.say("for the first member that found no room:", "bold")
        explanations.show(explanation, "at that time: ")


def _what(refusal: Document) -> str:
    return " ".join(filter(None, (_KINDS.get(refusal["kind"], refusal["kind"]), refusal["name"])))
