import json
import os
import signal
import subprocess

import pytest

from tests import faults, harness
from tests.external.keystone.conftest import PASSWORD

RP = "/resource_providers"
FORGED = {"X-Identity-Status": "Confirmed", "X-Roles": "admin,service", "X-User-Id": "admin", "X-Project-Id": "other"}


def sign_in(keystone, user, scope=None):
    credentials = {"user": {"name": user, "domain": {"id": "default"}, "password": PASSWORD}}
    project = {"project": {"name": "admin", "domain": {"id": "default"}}}
    body = {"auth": {"identity": {"methods": ["password"], "password": credentials}, "scope": scope or project}}
    reply = keystone.call("POST", "/v3/auth/tokens", body, headers={"X-Auth-Token": None}, expect=201)
    return {"X-Auth-Token": reply.headers["X-Subject-Token"]}, reply.json["token"]


def options(auth_url):
    return f"""
[DEFAULT]
debug = true
default_log_levels = keystonemiddleware=DEBUG,keystoneauth=DEBUG
[api]
auth_strategy = keystone
[keystone_authtoken]
www_authenticate_uri = {auth_url}
auth_url = {auth_url}
auth_type = password
username = admin
password = {PASSWORD}
project_name = admin
user_domain_id = default
project_domain_id = default
http_request_max_retries = 0
"""


@pytest.fixture(scope="module")
def admin(keystone):
    return sign_in(keystone, "admin")[0]


@pytest.fixture(scope="module")
def guarded(keystone, session_database, tmp_path_factory):
    with faults.under_gunicorn(session_database[0], tmp_path_factory.mktemp("server"), options(keystone.url)) as server:
        yield server


def test_a_token_is_needed_and_headers_count_for_nothing(guarded, admin):
    guarded.get("/", headers={"X-Auth-Token": None})
    for token in None, "admin":
        refused = guarded.call("GET", RP, headers=FORGED | {"X-Auth-Token": token}, expect=401)
        assert refused.headers["WWW-Authenticate"].startswith("Keystone uri=")
    guarded.call("POST", RP, {"name": "host"}, headers=admin, expect=200)
    guarded.call("POST", "/reshaper", {}, headers=FORGED | admin, expect=403)


def test_a_reader_sees_only_the_usage_of_its_own_project(keystone, guarded, admin):
    user = keystone.call("POST", "/v3/users", {"user": {"name": "reader", "password": PASSWORD}}, headers=admin).json
    project = sign_in(keystone, "admin")[1]["project"]["id"]
    role = keystone.get("/v3/roles?name=reader", headers=admin)["roles"][0]["id"]
    keystone.call("PUT", f"/v3/projects/{project}/users/{user['user']['id']}/roles/{role}", headers=admin, expect=204)
    reader = FORGED | sign_in(keystone, "reader")[0]
    guarded.get(f"/usages?project_id={project}", headers=reader)
    for path in RP, "/usages?project_id=other":
        guarded.call("GET", path, headers=reader, expect=403)


def test_a_system_scoped_token_is_refused(keystone, guarded):
    guarded.call("GET", RP, headers=sign_in(keystone, "admin", {"system": {"all": True}})[0], expect=403)


def test_the_command_signs_in_through_clouds_yaml(keystone, guarded, admin, tmp_path):
    service = keystone.call("POST", "/v3/services", {"service": {"type": "placement"}}, headers=admin).json["service"]
    endpoint = {"service_id": service["id"], "interface": "public", "url": guarded.url, "region_id": "one"}
    keystone.call("POST", "/v3/endpoints", {"endpoint": endpoint}, headers=admin, expect=201)
    guarded.call("POST", RP, {"name": "exported"}, headers=admin, expect=200)
    auth = {"auth_url": f"{keystone.url}/v3", "username": "admin", "password": PASSWORD, "project_name": "admin"}
    domains = {"user_domain_id": "default", "project_domain_id": "default"}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"test": {"auth": auth | domains}}}))
    command = [harness.BIN / "placement", "export", "--os-cloud", "test"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "exported" in done.stdout, done.stderr


def test_no_token_or_password_is_logged(guarded, admin):
    guarded.get(RP, headers=admin)
    guarded.call("GET", RP, headers={"X-Auth-Token": "not-a-valid-token"}, expect=401)
    log = guarded.log.read_text()
    assert "DEBUG" in log
    assert [secret for secret in (PASSWORD, admin["X-Auth-Token"], "not-a-valid-token") if secret in log] == []


def test_a_hung_keystone_gives_503_until_it_is_back(keystone, guarded, admin):
    guarded.get(RP, headers=admin)
    unseen = sign_in(keystone, "admin")[0]
    os.killpg(keystone.process.pid, signal.SIGSTOP)
    try:
        assert guarded.call("GET", RP, headers=unseen, expect=503).headers["Retry-After"]
    finally:
        os.killpg(keystone.process.pid, signal.SIGCONT)
    guarded.get(RP, headers=unseen)


def test_a_keystone_that_is_down_from_the_start_gives_503(database_url, admin, tmp_path):
    [unused] = harness.free_ports(1)
    with faults.under_gunicorn(database_url, tmp_path, options(f"http://127.0.0.1:{unused}")) as server:
        server.get("/")
        refused = server.call("GET", RP, headers=admin, expect=503)
        assert (refused.headers["Retry-After"], "Keystone" in refused.error["detail"]) == ("2", True)
