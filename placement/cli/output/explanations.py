"""Why a query fits or does not: the verdict, the funnel, the conflict and the nearest hosts."""

from placement.cli.output import terminal
from placement.cli.output.drawing import Document, bar

_MAX_ALIGNED = 60
_VERDICTS = {
    "fits": ("{viable_trees:,} of {trees:,} trees can serve the query", "green"),
    "full": ("no tree has room, but the query would fit if allocations were released", "yellow"),
    "impossible": ("the query would not fit even if every allocation were released", "red"),
    "unknown": ("the search gave up before it could tell", "yellow"),
}
_SUGGESTED = {"fits": "this query fits:", "full": "this query would fit if allocations were released:"}


def show_verdict(answer: Document, opening: str = "") -> None:
    meaning, style = _VERDICTS[answer["verdict"]]
    terminal.say(f"{opening}{answer['verdict']}: {meaning.format_map(answer)}", f"bold {style}")


def show(answer: Document, opening: str = "") -> None:
    """`opening` comes before the verdict."""
    show_verdict(answer, opening)
    for note in answer["notes"]:
        terminal.say(f"note: {note}", "yellow")
    if answer["truncated"]:
        terminal.say(
            "cut short by the search budget: "
            "counts may be too low, and the conflict may list more conditions than needed",
            "yellow",
        )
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
    for suggestion in answer["suggestions"]:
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
