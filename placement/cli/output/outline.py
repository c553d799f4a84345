"""Prints nested lines of text with rich.tree. No line is wrapped or cut, however deep it stands."""

import sys
from collections.abc import Iterable

from rich.segment import Segment, Segments
from rich.style import Style
from rich.tree import Tree

from placement.cli.output import terminal
from placement.model.phrases import printable


class Outline(Tree):
    # The fork is as tree(1) draws it; rich's own is "+-- ".
    ASCII_GUIDES = ("    ", "|   ", "|-- ", "`-- ")

    def show(self, ascii_only: bool) -> None:
        console = terminal.console()
        options = console.options.update_width(sys.maxsize)
        options.encoding = "ascii" if ascii_only else "utf-8"
        for line in Segment.split_lines(console.render(self, options)):
            style = line[-1].style if line else None
            terminal.say("".join(segment.text for segment in line), str(style or ""))


def label(lines: Iterable[terminal.Line]) -> Segments:
    segments = [Segment(printable(text), Style.parse(style)) for text, style in lines]
    return Segments(segments, new_lines=True)
