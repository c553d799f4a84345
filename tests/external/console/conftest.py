"""Chromium, from PATH, and pages that fail their test on any error, write or call to another origin."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests import harness

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUESTIONS = re.compile(r"/(plans/\w+|queries/extract|claims\?dry_run=true)$")
"""They are posted, and change nothing."""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Shared by the tests, so they only read it."""
    with harness.serving(["--demo"], tmp_path_factory.mktemp("demo")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_server(session_database, tmp_path_factory):
    with harness.running_server(session_database[0], tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def server(shared_server, database_url):
    """With an empty database. Starting a process for each test would take most of the suite's time."""
    return shared_server


@pytest.fixture
def page(browser):
    faults = []

    def check_message(message):
        # Chromium logs every refusal by the API, and showing those is part of the console's job.
        refusal = message.text.startswith("Failed to load resource") and "/ui/" not in message.location["url"]
        if message.type in ("error", "warning") and not refusal:
            faults.append(message.text)

    def check_request(request):
        only_reads = request.method == "GET" or QUESTIONS.search(request.url)
        if not only_reads or not request.url.startswith("http://127.0.0.1:"):
            faults.append(f"{request.method} {request.url}")

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        # A page's first route takes effect a moment late, and a request can slip by. This one keeps interception on.
        page.route("**/never-asked-for", lambda route: route.abort())
        page.on("console", check_message)
        page.on("request", check_request)
        page.on("pageerror", faults.append)
        yield page
    assert not faults


@pytest.fixture
def visit(page):
    """Opens an address of the console, and enters a token."""

    def open_console(server, address="", token="admin"):
        page.goto(f"{server.url}/ui/{address}")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    return open_console
