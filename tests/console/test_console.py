"""Serving the console's files. What they do in a browser is tested in tests/external/console."""

import re
from pathlib import Path
from urllib.parse import urljoin

import pytest
import webob

import placement

CONSOLE = Path(placement.__file__).with_name("console")
ANONYMOUS = {"X-Auth-Token": None, "OpenStack-API-Version": None}
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def test_every_file_that_the_page_needs_is_public_and_under_the_policy(api):
    wanted = ["index.html"]
    for name in wanted:
        reply = api.call("GET", f"/ui/{name}", headers=ANONYMOUS, expect=200)
        assert reply.headers["Content-Type"].startswith(MEDIA_TYPES[name.rpartition(".")[2]])
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        directives = dict(part.split(maxsplit=1) for part in reply.headers["Content-Security-Policy"].split(";"))
        assert directives["default-src"] == directives["frame-ancestors"] == "'none'"
        assert set(directives.values()) <= {"'none'", "'self'", "'script'"}
        named = re.findall(r'(?:src=|href=|from ?)"([^"#\s]+\.\w+)"', reply.body.decode())
        wanted += {urljoin(name, one) for one in named} - set(wanted)
    files = [path for path in CONSOLE.rglob("*") if path.suffix[1:] in MEDIA_TYPES]
    assert set(wanted) == {path.relative_to(CONSOLE).as_posix() for path in files}


def test_the_page_is_at_the_folder(api):
    reply = api.call("GET", "/ui/", headers=ANONYMOUS | {"Accept": "text/html"}, expect=200)
    assert reply.body.startswith(b"<!DOCTYPE html>")


@pytest.mark.parametrize("prefix", ["", "/placement"])
def test_the_missing_slash_is_added(api, prefix):
    response = webob.Request.blank("/ui", base_url=f"http://localhost{prefix}").get_response(api.application)
    assert response.status_code == 302
    assert response.location == f"http://localhost{prefix}/ui/"


def test_an_unchanged_file_is_not_sent_again(api):
    tag = api.call("GET", "/ui/main.js").headers["ETag"]
    assert api.call("GET", "/ui/main.js", headers={"If-None-Match": tag}, expect=304).body == b""
    api.call("GET", "/ui/core/dom.js", headers={"If-None-Match": tag}, expect=200)


@pytest.mark.parametrize(
    "name",
    ["missing.js", "..", "../routes.py", "..%2Froutes.py", "..%5Croutes.py", "main.js/", "core", "core/../main.js"],
)
def test_nothing_else_is_served(api, name):
    api.call("GET", f"/ui/{name}", expect=404)


@pytest.mark.parametrize("path", ["/ui", "/ui/", "/ui/main.js"])
def test_it_can_be_switched_off(make_api, path):
    reply = make_api(api={"enable_console": False}).call("GET", path, headers=ANONYMOUS, expect=404)
    assert "enable_console" in reply.error["detail"]
