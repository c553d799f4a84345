import json
import socket

import pytest

from placement.cli.main import main


def test_options_work_before_and_after_the_command_and_win_over_the_environment(canned, monkeypatch):
    assert main(["--url", canned.url, "export"]) == 0
    monkeypatch.setenv("PLACEMENT_URL", f"{canned.url}/env/")
    monkeypatch.setenv("PLACEMENT_TOKEN", "env")
    monkeypatch.setenv("OS_CLOUD", "unused")
    assert main(["export"]) == main(["--token", "given", "export", "--url", canned.url]) == 0
    sent = [(request.path, request.headers["X-Auth-Token"]) for request in canned.requests]
    assert sent == [("/fleet", "admin"), ("/env/fleet", "env"), ("/fleet", "given")]
    assert canned.requests[0].headers["OpenStack-API-Version"] == "placement 1.39"


def test_a_cloud_gives_the_endpoint_and_the_token(canned, tmp_path, monkeypatch, capsys):
    pytest.importorskip("openstack")
    cloud = {"auth_type": "admin_token", "auth": {"endpoint": canned.url, "token": "from-cloud"}}
    (tmp_path / "clouds.json").write_text(json.dumps({"clouds": {"lab": cloud}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.json"))
    assert main(["export", "--os-cloud", "lab"]) == 0
    assert (canned.requests[-1].path, canned.requests[-1].headers["X-Auth-Token"]) == ("/fleet", "from-cloud")
    assert main(["export", "--os-cloud", "other"]) == 1
    assert "Cannot sign in to the cloud 'other'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "answer", "message"),
    [
        (502, b"<html>", "answered Bad Gateway. (HTTP 502)"),
        (401, {"error": {}}, "with --token"),
        (302, b"", "/moved. (HTTP 302)"),
        (200, b"<html>", "did not answer with JSON"),
        (400, {"errors": [{"detail": "\x1b[2J[red]"}]}, r"\x1b[2J[red]"),
    ],
)
def test_failures_are_one_line(canned, capsys, status, answer, message):
    canned.status, canned.answer = status, answer
    assert main(["export", "--url", canned.url]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert len(canned.requests) == (3 if status == 502 else 1)


def test_a_server_that_is_not_listening(capsys):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        assert main(["export", "--url", f"http://127.0.0.1:{held.getsockname()[1]}"]) == 1
    assert "Connection refused. Is the server running" in capsys.readouterr().err


def test_a_url_needs_a_scheme(capsys):
    assert main(["export", "--url", "placement.example"]) == 1
    assert "is not a URL" in capsys.readouterr().err
