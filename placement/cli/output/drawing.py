"""Funnels, trees and usage bars, as lines of text. They are plain ASCII unless a terminal can show more."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from placement.cli.output import terminal
from placement.model.labels import format_labels

Document = Mapping[str, Any]

_BAR_WIDTH = 20
_MAX_ALIGNED = 60
_NEARLY_FULL = 0.9
_VERDICTS = {
    "fits": ("{viable_trees:,} of {trees:,} trees can serve the query", "green"),
    "full": ("no tree has room now, but it would fit if allocations were released", "yellow"),
    "impossible": ("it would not fit even if every allocation were released", "red"),
    "unknown": ("the search gave up before it could tell", "yellow"),
}
_SUGGESTED = {"fits": "this query fits:", "full": "this query would fit if allocations were released:"}


def _ascii_only() -> bool:
    return not (sys.stdout.isatty() and sys.stdout.encoding.lower() == "utf-8")


def bar(part: int, whole: int) -> str:
    """Empty only for nothing, and full only for all."""
    cells = 0 if part <= 0 else _BAR_WIDTH if part >= whole else max(1, part * _BAR_WIDTH // whole)
    filled, empty = ("#", ".") if _ascii_only() else ("█", "░")
    return filled * cells + empty * (_BAR_WIDTH - cells)


def amounts(by_class: Document) -> str:
    return ",".join(f"{name}:{amount}" for name, amount in by_class.items())


def allocation_rows(request: Document, names: Mapping[str, str]) -> list[tuple[str, str, str]]:
    """One for each provider, also for one that serves a group and gives nothing."""
    groups: dict[str, list[str]] = {uuid: [] for uuid in request["allocations"]}
    for suffix, uuids in request["mappings"].items():
        for uuid in uuids:
            groups.setdefault(uuid, []).extend([suffix] if suffix else [])
    given = {uuid: entry["resources"] for uuid, entry in request["allocations"].items()}
    return [
        (
            names.get(uuid, uuid),
            amounts(given.get(uuid, {})) or "-",
            ",".join(suffixes) or "-",
        )
        for uuid, suffixes in groups.items()
    ]


def explanation(answer: Document) -> None:
    meaning, style = _VERDICTS[answer["verdict"]]
    terminal.say(f"{answer['verdict']}: {meaning.format_map(answer)}", f"bold {style}")
    for note in answer["notes"]:
        terminal.say(f"note: {note}", "yellow")
    if answer["truncated"]:
        terminal.say("cut short by the work budget: counts may be too low, and the conflict not minimal", "yellow")
    _funnel(answer)
    if answer["conflict"]:
        _heading("conflict: no tree meets " + ("this" if len(answer["conflict"]) == 1 else "these together"))
    for fragment in answer["conflict"]:
        terminal.say(f"  {fragment}", "red")
    if answer["nearest"]:
        _heading("nearest:")
    for near in answer["nearest"]:
        terminal.say(f"  {near['name']}")
        for reason in near["reasons"]:
            terminal.say(f"    {reason}")
    for suggestion in answer.get("suggestions", ()):  # an older server has none
        _heading(_SUGGESTED[suggestion["verdict"]])
        terminal.say(f"  {suggestion['query']}", "green")
        terminal.say(f"  {suggestion['why']}")


def _heading(text: str) -> None:
    terminal.say()
    terminal.say(text, "bold")


def _funnel(answer: Document) -> None:
    trees, conflict = answer["trees"], set(answer["conflict"])
    steps = [{"constraint": "(all trees)", "alone": trees, "remaining": trees}, *answer["constraints"]]
    width = min(max(len(step["constraint"]) for step in steps), _MAX_ALIGNED)
    _heading(f"{'CONSTRAINT':<{width}}  {'ALONE':>7}  {'REMAINING':>9}")
    for step in steps:
        line = f"{step['constraint']:<{width}}  {step['alone']:>7,}  {step['remaining']:>9,}"
        terminal.say(f"{line}  {bar(step['remaining'], trees)}", "red" if step["constraint"] in conflict else "")


def tree(providers: Sequence[Document], most_traits: int | None = None, cordon: str | None = None) -> None:
    """`providers` are flat, with the top one first."""
    from placement.cli.output import outline  # rich is slow to load, and most commands draw no tree

    parents = {provider["parent_provider_uuid"] for provider in providers}
    width = max((len(name) for provider in providers for name in provider["inventories"]), default=0)
    trunk = "| " if _ascii_only() else "│ "

    def lines(provider: Document) -> Iterator[terminal.Line]:
        margin = trunk if provider["uuid"] in parents else "  "
        yield _title(provider), "bold" if provider is providers[0] else ""
        if provider is providers[0]:
            yield from _cordon(margin, cordon)
        if traits := provider["traits"]:
            shown = traits[:most_traits]
            more = f" and {len(traits) - len(shown)} more" if len(shown) < len(traits) else ""
            yield f"{margin}traits: {', '.join(shown)}{more}", ""
        yield from _usage(margin, provider["inventories"], width)

    nodes = {provider["uuid"]: outline.Outline(outline.label(lines(provider))) for provider in providers}
    for provider in providers[1:]:
        nodes[provider["parent_provider_uuid"]].children.append(nodes[provider["uuid"]])
    nodes[providers[0]["uuid"]].show(_ascii_only())


def summary(light_tree: Document) -> None:
    terminal.say(_title(light_tree), "bold")
    usage = _usage("  ", light_tree["resources"], max(map(len, light_tree["resources"]), default=0))
    for line in *_cordon("  ", light_tree.get("cordon")), *usage:
        terminal.say(*line)


def _title(named: Document) -> str:
    labels = format_labels(named["labels"])
    return f"{named['name']}  ({labels})" if labels else str(named["name"])


def _cordon(margin: str, reason: str | None) -> Iterator[terminal.Line]:
    if reason is not None:
        yield f"{margin}cordoned: {reason}", "red"


def _usage(margin: str, resources: Mapping[str, Document], width: int) -> Iterator[terminal.Line]:
    for name, held in resources.items():
        used, capacity = held["used"], held["capacity"]
        style = "" if not used or used < _NEARLY_FULL * capacity else "yellow" if used < capacity else "red"
        yield f"{margin}{name:<{width}}  {bar(used, capacity)}  {used:,} / {capacity:,}", style
