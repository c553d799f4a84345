"""A worker imports a large library only when something needs it."""

import json
import os
import subprocess
import sys

import pytest

from tests import harness

WORKER = """
import json, sys, webob
from placement.wsgi.api import application

def call(method, path, body=None):
    headers = {"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.39", "Origin": "https://ui.example"}
    request = webob.Request.blank(path, method=method, headers=headers, content_type="application/json")
    request.body = json.dumps(body).encode() if body else b""
    response = request.get_response(application)
    assert response.status_int < 300, response.text
    return response

host = call("POST", "/resource_providers", {"name": "host"}).json["uuid"]
stock = {"resource_provider_generation": 0, "inventories": {"VCPU": {"total": 4}}}
call("PUT", f"/resource_providers/{host}/inventories", stock)
answer = call("GET", "/allocation_candidates?resources=VCPU:1&limit=9")
owner = {"project_id": "p", "user_id": "u", "consumer_generation": None, "consumer_type": "INSTANCE"}
call("PUT", f"/allocations/{host}", answer.json["allocation_requests"][0] | owner)
print(json.dumps({"modules": list(sys.modules), "headers": dict(answer.headers)}))
"""
LARGE = {
    *("alembic", "highspy", "jinja2", "jsonschema", "networkx", "oslo_middleware", "requests", "rich"),
    *("sqlalchemy.dialects.mysql", "sqlalchemy.dialects.postgresql"),
}


@pytest.fixture(scope="module")
def synced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frugality")
    config = harness.write_config(folder, f"sqlite:///{folder}/placement.db")
    subprocess.run([harness.BIN / "placement-manage", "--config-file", config, "db", "sync"], check=True)
    return (folder / "placement.db").read_bytes()


@pytest.fixture
def worker(tmp_path, synced):
    def run(**environment):
        (tmp_path / "placement.db").write_bytes(synced)
        harness.write_config(tmp_path, f"sqlite:///{tmp_path}/placement.db").rename(tmp_path / "placement.conf")
        environment = os.environ | environment | {"OS_PLACEMENT_CONFIG_DIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", WORKER], env=environment, capture_output=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def test_queries_and_claims_need_no_large_library(worker):
    assert not LARGE.intersection(worker()["modules"])


def test_the_environment_and_a_policy_still_bring_in_what_they_name(worker, tmp_path):
    (tmp_path / "policy.yaml").write_text('"placement:usages": "http://127.0.0.1:9/never-asked"')
    ran = worker(OS_CORS__ALLOWED_ORIGIN="https://ui.example")
    assert ran["headers"]["Access-Control-Allow-Origin"] == "https://ui.example"
    assert "oslo_policy._external" in ran["modules"]
