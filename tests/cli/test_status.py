import json
import sys

import pytest
from oslo_upgradecheck import upgradecheck

from placement.cli import status
from placement.db.store import health
from tests import harness

FINDING = "a long finding " * 8 + "\x1b[2J\n"


@pytest.fixture
def check(api, database_url, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(health, "misconfigurations", lambda tx: [FINDING])

    def run(*flags):
        config = str(harness.write_config(tmp_path, database_url))
        assert status.main(["--config-file", config, "upgrade", "check", *flags]) == 2
        return capsys.readouterr().out

    return run


def test_piped_details_are_one_line_of_text(check):
    assert f"Details: {ascii(FINDING)[1:-1]}" in check()


def test_a_terminal_gets_wrapped_text(check, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert all(line.isprintable() and len(line) < 80 for line in check().splitlines())


def test_json_holds_the_details_as_they_are(check):
    report = json.loads(check("--json"))
    assert report["name"] == "Upgrade Check Results"
    assert report["checks"][0] == {"check": "Database Schema", "result": 0, "details": None}
    assert report["checks"][-1] == {"check": "Database Settings", "result": 2, "details": FINDING}
    assert upgradecheck.CONF is None
