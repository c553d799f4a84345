"""A count of how many requests fit, as text."""

from placement.cli.output import terminal
from placement.client import Capacity


def show(answer: Capacity, by: str | None) -> None:
    terminal.say(f"fits: {answer['fits']:,}", "bold")
    terminal.say(f"at most: {answer['at_most']:,}")
    if answer["limiting_resource"]:
        terminal.say(f"runs out first: {answer['limiting_resource']}")
    if answer["truncated"]:
        terminal.say(
            "cut short by the search budget: the true count is between the two numbers, which may be far apart",
            "yellow",
        )
    if by and answer["by"]:
        terminal.say()
        rows = [(value or "(none)", count["fits"], count["at_most"]) for value, count in answer["by"].items()]
        terminal.table((by.upper(), "FITS", "AT MOST"), rows)
    for note in answer["notes"]:
        terminal.note(note, "yellow")
