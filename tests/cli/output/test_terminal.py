import io
import sys

import pytest

from placement.cli.output import terminal


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize(
    "show",
    [terminal.say, lambda text: terminal.facts({"name": text}, "red"), lambda text: terminal.table([text], [[text]])],
    ids=["line", "facts", "table"],
)
def test_what_the_locale_cannot_encode_is_spelt_out(monkeypatch, show, is_terminal):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdout", stream)
    show("café")
    assert b"caf\\xe9" in stream.buffer.getvalue()
