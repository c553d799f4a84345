"""What the console's tests share."""

import os
import subprocess

from playwright.sync_api import expect

from tests import harness


def apply(server, *providers):
    server.call("POST", "/fleet", {"providers": providers}, expect=200)


def uuid_of(server, name):
    return server.get(f"/resource_providers?name={name}")["resource_providers"][0]["uuid"]


def settled(page):
    expect(page.get_by_role("heading", level=1)).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def hold(page, pattern):
    """Keeps the next such request waiting. Returns a function that gives its route, once it has been made."""
    held = []
    page.route(pattern, lambda route: held.append(route), times=1)

    def route():
        harness.eventually(lambda: page.evaluate("0") or held, 30)
        return held[0]

    return route


def run_shown_command(page, purpose, status=0):
    """In a real shell, as its reader would."""
    line = page.get_by_role("group", name=purpose).locator("code").text_content()
    environ = {"PATH": f"{harness.BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-c", line], env=environ, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == status, done.stderr
    return done.stdout
