import hashlib
import os
import signal

import pytest
import sqlalchemy as sa

from placement import config
from placement.cli import main, manage
from placement.model.errors import Invalid
from tests import faults, harness

RP = "/resource_providers"
TOKENS = {"operator-secret": "admin", "reader-secret": "reader"}
EXISTING_CONF = """
max_retries = -1
max_pool_size = 1
max_overflow =
[DEFAULT]
debug = True
use_stderr = True
state_path = /var/lib/placement
[api]
auth_strategy = static
static_tokens_file = {tokens}
[placement]
randomize_allocation_candidates = true
allocation_conflict_retry_count = 10
[oslo_middleware]
enable_proxy_headers_parsing = True
[oslo_policy]
enforce_new_defaults = True
[profiler]
hmac_keys = profiler-secret
[keystone_authtoken]
password = keystone-secret
"""


@pytest.fixture
def tokens_file(tmp_path):
    path = tmp_path / "tokens.yaml"
    entries = [
        f"- {{sha256: {hashlib.sha256(token.encode()).hexdigest()}, user: {role}, project: own, roles: [{role}]}}\n"
        for token, role in TOKENS.items()
    ]
    path.write_text("tokens:\n" + "".join(entries))
    return path


def test_static_tokens_decide_and_headers_count_for_nothing(make_api, tokens_file):
    api = make_api(api={"auth_strategy": "static", "static_tokens_file": str(tokens_file)})

    def status(token, path):
        forged = {"X-Roles": "admin,service", "X-Project-Id": "other", "X-Identity-Status": "Confirmed"}
        return api.call("GET", path, headers=forged | {"X-Auth-Token": token}).status

    digest = hashlib.sha256(b"operator-secret").hexdigest()
    assert [status(token, RP) for token in (None, "", "admin", "é", digest)] == [401] * 5
    assert [status(token, RP) for token in TOKENS] == [200, 403]
    assert [status("reader-secret", f"/usages?project_id={project}") for project in ("own", "other")] == [200, 403]
    assert status(None, "/") == 200


@pytest.mark.parametrize(
    "text", ["tokens: [{sha256: pasted-secret, user: u, project: p, roles: []}]", "tokens: [pasted-secret", ""]
)
def test_a_bad_tokens_file_is_refused_without_quoting_it(make_api, tokens_file, text):
    tokens_file.write_text(text)
    with pytest.raises(Invalid, match=r"tokens\.yaml") as refusal:
        make_api(api={"auth_strategy": "static", "static_tokens_file": str(tokens_file)})
    assert "pasted-secret" not in refusal.value.detail


def status_of(api, token):
    return api.call("GET", RP, headers={"X-Auth-Token": token}).status


def replace_operators_token(path):
    """The file keeps its size and its time."""
    old, new = (hashlib.sha256(token).hexdigest() for token in (b"operator-secret", b"new-secret"))
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_revoked_token_stops_working_at_once_and_after_sighup(database_url, tmp_path, tokens_file):
    extra = f"[api]\nauth_strategy = static\nstatic_tokens_file = {tokens_file}"
    with harness.running_server(database_url, tmp_path, extra=extra) as server:
        assert status_of(server, "operator-secret") == 200
        replace_operators_token(tokens_file)
        assert [status_of(server, token) for token in ("operator-secret", "new-secret")] == [401, 200]

        def a_new_worker_has_answered():
            assert status_of(server, "operator-secret") == 401
            return server.log.read_text().count("tokens.yaml has changed") == 2

        server.process.send_signal(signal.SIGHUP)
        harness.eventually(a_new_worker_has_answered)
        assert status_of(server, "new-secret") == 200


@pytest.mark.parametrize("text", ["tokens: [pasted-secret", "", None])
def test_a_tokens_file_that_turns_bad_admits_nobody_until_it_is_mended(make_api, tokens_file, caplog, text):
    api = make_api(api={"auth_strategy": "static", "static_tokens_file": str(tokens_file)})
    good = tokens_file.read_text()
    tokens_file.unlink()
    if text is not None:
        tokens_file.write_text(text)
    replies = [api.call("GET", RP, headers={"X-Auth-Token": token}, expect=503) for token in TOKENS]
    assert "tokens.yaml" not in replies[0].error["detail"]
    [logged] = [record.getMessage() for record in caplog.records if "No token is accepted" in record.getMessage()]
    assert "tokens.yaml" in logged and "pasted-secret" not in caplog.text
    tokens_file.write_text(good)
    assert status_of(api, "operator-secret") == 200


def test_noauth2_is_refused_beyond_loopback(database_url, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    conf = harness.write_config(tmp_path, database_url)
    assert main.main(["serve", "--config-file", str(conf), "--host", "0.0.0.0"]) != 0
    assert "--allow-remote-noauth" in capsys.readouterr().err


def test_a_forgotten_config_file_does_not_open_its_database_to_everybody(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "placement.conf").write_text("[api]\nauth_strategy = static\n")
    assert main.main(["serve"]) == 1
    assert "--config-file placement.conf" in capsys.readouterr().err


def test_an_existing_configuration_loads_and_no_secret_is_logged(database_url, tmp_path, tokens_file):
    with faults.under_gunicorn(database_url, tmp_path, EXISTING_CONF.format(tokens=tokens_file)) as server:
        for token, status in ("operator-secret", 200), ("reader-secret", 403), ("wrong-secret", 401):
            server.call("GET", RP, headers={"X-Auth-Token": token}, expect=status)
        log = server.log.read_text()
    assert "-secret" not in log
    ignored = "max_retries", "state_path", "allocation_conflict_retry_count", "hmac_keys"
    assert [log.count(name) for name in ignored] == [1] * 4
    assert [name for name in ("max_pool_size", "randomize", "proxy_headers", "new_defaults") if name in log] == []


@pytest.mark.parametrize("driver", ["mysql+pymysql", "postgresql"])
@pytest.mark.parametrize("password", ["hunter2", "a$hunter2", "a@hunter2"])
def test_a_database_password_is_never_shown(tmp_path, capsys, caplog, driver, password, monkeypatch):
    if "@" in password:  # the rest of it would be looked up as a host
        monkeypatch.setattr(sa, "create_engine", lambda *_, **__: pytest.fail("it went on to connect"))
    conf = harness.write_config(tmp_path, f"{driver}://placement:{password}@127.0.0.1:{harness.free_ports(1)[0]}/db")
    caplog.set_level("DEBUG")
    assert manage.main(["--config-file", str(conf), "db", "sync"]) == 1
    assert "hunter2" not in "".join(capsys.readouterr()) + caplog.text


def test_a_bad_value_is_named(tmp_path):
    with pytest.raises(Invalid, match="pool_timeout"):
        config.load(["--config-file", str(harness.write_config(tmp_path, "sqlite:///x", "pool_timeout = soon"))])
