"""The manual is true: its examples run, and its links lead somewhere.

The `console` blocks of a page run in order, in one shell, against a fresh demo server. Output that a page shows must
match, apart from white space, with `...` for anything. A command may fail only where the page shows the failure.
"""

import os
import re
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests import harness

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("api-ref/*.md")])
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
needs_shell = pytest.mark.skipif(not (shutil.which("curl") and shutil.which("bash")), reason="needs curl and bash")


@dataclass
class Example:
    command: str
    shown: str = ""


def console_blocks(text):
    return [textwrap.dedent(body) for language, body in FENCED.findall(text) if language == "console"]


def is_unfinished(command):
    """Bash knows whether a quote, a pipe or a here-document is still open."""
    return (
        command.endswith("\\\n") or subprocess.run(["bash", "-n"], input=command.encode(), capture_output=True).stderr
    )


def examples_in(block):
    examples, lines = [], iter(block.splitlines(keepends=True))
    for line in lines:
        if line.startswith("$ "):
            command = line[2:]
            while is_unfinished(command):
                command += next(lines)
            examples.append(Example(command))
        else:
            assert examples, f"A console block starts with a prompt, not {line!r}"
            examples[-1].shown += line
    return examples


def matches(shown, output):
    pieces = re.split(r"\.{3,}", "".join(shown.split()))
    # Atomic groups take each piece at its first place, so a mismatch is found without backtracking.
    middle = "".join(f"(?>.*?{re.escape(piece)})" for piece in pieces[1:-1])
    ending = f".*{re.escape(pieces[-1])}" if len(pieces) > 1 else ""
    return re.fullmatch(re.escape(pieces[0]) + middle + ending, "".join(output.split()))


def fault_in(example, output, exit_status, headers):
    if example.shown.strip() and not matches(example.shown, output):
        return f"the page shows\n{example.shown}"
    if exit_status and not re.search(r"\w", example.shown):
        return f"exit status {exit_status}"
    for status in re.findall(r"^HTTP/\S+ ([45]\d\d)", headers, re.MULTILINE):
        if not re.search(rf'\b{status}\b|"errors"|placement\.\w', example.shown):
            return f"HTTP {status}"
    return None


def faults_of(text, folder):
    """Runs a page's examples, and describes each that goes wrong."""
    work, records = folder / "work", folder / "records"
    work.mkdir()
    records.mkdir()
    (records / ".curlrc").write_text(f'silent\nshow-error\nnoproxy = "*"\ndump-header = "{records}/headers"\n')
    with harness.serving(["--demo"], folder) as server:
        text = re.sub(r"(127\.0\.0\.1|localhost):8778", f"127.0.0.1:{server.port}", text)
        examples = [example for block in console_blocks(text) for example in examples_in(block)]
        script = "set -o pipefail\n" + "".join(
            f': >"$CURL_HOME/headers"\n{{ {example.command}}} >"$CURL_HOME/{at}.output" 2>&1\n'
            f'echo $? >"$CURL_HOME/{at}.status"\nmv "$CURL_HOME/headers" "$CURL_HOME/{at}.headers"\n'
            for at, example in enumerate(examples)
        )
        environment = {
            "PATH": f"{harness.BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(work),
            "LANG": "C.UTF-8",
            "CURL_HOME": str(records),
            "PLACEMENT_URL": server.url,
        }
        subprocess.run(["bash", "-c", script], cwd=work, env=environment, stdin=subprocess.DEVNULL, timeout=600)
    faults = []
    for at, example in enumerate(examples):
        output, status, headers = ((records / f"{at}.{part}").read_text() for part in ("output", "status", "headers"))
        if fault := fault_in(example, output, int(status), headers):
            faults.append(f"$ {example.command}{output[:3000]}\n--- {fault}")
    return faults


def name_of(page):
    return str(page.relative_to(ROOT))


@needs_shell
@pytest.mark.parametrize("page", [page for page in PAGES if console_blocks(page.read_text())], ids=name_of)
def test_examples_work(page, tmp_path):
    if faults := faults_of(page.read_text(), tmp_path):
        pytest.fail("\n\n".join(faults), pytrace=False)


@needs_shell
def test_stale_examples_are_caught(tmp_path):
    page = """
        ```console
        $ WORDS='one
        two three'
        $ echo $WORDS
        one ... three
        $ echo $WORDS
        one ... two
        $ false | cat
        $ curl http://127.0.0.1:8778/traits
        $ curl http://127.0.0.1:8778/traits
        {"errors": [{"status": 401, ...}]}
        ```
    """
    causes = [fault.rpartition("--- ")[2] for fault in faults_of(page, tmp_path)]
    assert causes == ["the page shows\none ... two\n", "exit status 1", "HTTP 401"]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", page.read_text()))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists() and target.resolve().is_relative_to(ROOT), f"{link} is not in the project"
        assert not anchor or target.suffix != ".md" or anchor in anchors_in(target), f"{link} has no such heading"
