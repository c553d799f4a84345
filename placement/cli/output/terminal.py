"""Writes lines, tables and documents. Text is never markup, and its control characters are spelt out."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text
from placement.model.phrases import printable

Line = tuple[str, str]
"""Text and its style."""


def printable_on(stream: TextIO, text: str) -> str:
    """Also spells out what the stream cannot encode."""
    return printable(text).encode(stream.encoding, "backslashreplace").decode(stream.encoding)


def styled(text: str, style: str = "") -> "Text":
    """Text for a rich table, tree or panel."""
    from rich.text import Text

    return Text(printable(text), style)


def console(stream: TextIO | None = None) -> "Console":
    from rich.console import Console

    return Console(file=stream or sys.stdout, markup=False, emoji=False, highlight=False)


def say(line: str = "", style: str = "") -> None:
    """A line of the result, on standard output."""
    _print(sys.stdout, line, style)


def say_now(line: str) -> None:
    """A line that must reach a file or a pipe even if the process is then killed."""
    say(line)
    sys.stdout.flush()


def note(line: str, style: str = "") -> None:
    """A line about the work, on standard error."""
    _print(sys.stderr, line, style)


def warn(text: str) -> None:
    note(f"placement: warning: {text}", "yellow")


def _print(stream: TextIO, line: str, style: str) -> None:
    line = printable_on(stream, line)
    if style and stream.isatty():
        console(stream).print(styled(line, style), soft_wrap=True)
    else:
        print(line, file=stream)


def facts(values: Mapping[str, object], style: str = "") -> None:
    """A line for each name and its value, leaving out those that have none."""
    for name, value in values.items():
        if value not in (None, ""):
            say(f"{name + ':':<20}{str(value).lower() if isinstance(value, bool) else value}", style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned on a terminal; when piped, one whole line for each row, with tabs between cells."""
    heading, *body = ([printable_on(sys.stdout, str(cell)) for cell in row] for row in (headers, *rows))
    if not sys.stdout.isatty():
        for cells in heading, *body:
            print("\t".join(cells))
        return
    from rich.table import Column, Table

    grid = Table(*(Column(styled(header), overflow="fold") for header in heading), box=None, pad_edge=False)
    for cells in body:
        grid.add_row(*map(styled, cells))
    console().print(grid)


def write(document: str) -> None:
    """YAML or JSON, whose own syntax escapes control characters, as UTF-8 whatever the locale."""
    sys.stdout.flush()
    sys.stdout.buffer.write(document.encode())


def write_json(document: object) -> None:
    write(json.dumps(document, indent=2) + "\n")


@contextlib.contextmanager
def progress(activity: str) -> Iterator[None]:
    """Shows a spinner and the time taken, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=console(sys.stderr), transient=True, redirect_stdout=False) as display:
        display.add_task(printable(activity), total=None)
        yield
