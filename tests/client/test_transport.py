"""Connecting, errors, time-outs, retries and tokens."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import webob

import placement.client
from placement.client import Client, ClientError, Conflict, Denied, Invalid, NoRoom, NotFound, TooComplex, Unavailable
from placement.client.discovery import find_endpoint
from tests.groups import SMALL, used

GROUP = {"name": "data", "node_count": 1, "request": SMALL, "project_id": "p"}


def test_the_client_does_not_load_the_server():
    program = "import sys, placement.client; placement.client.Client(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "placement.client.transport" in loaded
    assert [name for name in loaded if re.match(r"sqlalchemy|webob|oslo|numpy|placement\.(?!client)", name)] == []


def test_the_manual_has_every_public_name():
    def quoted_in(page):
        return set(re.findall(r"`(\w+)", (Path(__file__).parents[2] / "docs" / page).read_text()))

    methods = [name for name in vars(Client) if not name.startswith("_")]
    assert set(placement.client.__all__) <= quoted_in("contributing.md")
    assert {*placement.client.__all__, *methods} <= quoted_in("client.md")


def test_the_default_token_stays_on_loopback():
    assert find_endpoint("https://placement.example", None, None, 1).tokens.current() is None
    assert find_endpoint("http://[::1]:8778", None, None, 1).tokens.current() == "admin"


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "placement.example"},
        {"url": "http://127.0.0.1:port"},
        {"token": "a\nb"},
        {"timeout": 0},
        {"retries": -1},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(Invalid):
        Client(**settings)


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (400, "placement.query.bad_value", Invalid),
        (401, None, Denied),
        (403, None, Denied),
        (404, None, NotFound),
        (409, "placement.claim.conflict", Conflict),
        (409, "placement.no_room", NoRoom),
        (409, "placement.node_group.no_room", NoRoom),
        (422, "placement.query.too_complex", TooComplex),
        (500, None, ClientError),
        (503, "placement.unavailable", Unavailable),
    ],
)
def test_a_refusal_has_a_kind_and_keeps_its_object(canned, status, code, kind):
    error = {"status": status, "code": code, "detail": "In use.\n\n By 2.", "provider": "a"}
    canned.status, canned.answer = status, {"errors": [error]}
    with pytest.raises(ClientError) as raised:
        Client(canned.url, retries=0).export_fleet()
    assert (type(raised.value), raised.value.status, raised.value.code) == (kind, status, code)
    assert (raised.value.error, str(raised.value)) == (error, f"In use. By 2. (HTTP {status})")


@pytest.mark.parametrize("name", ["", ".", "..", "a/b", "\ud800"])
def test_a_name_cannot_change_the_path(canned, name):
    with pytest.raises(Invalid):
        Client(canned.url).delete_cluster(name)
    assert canned.requests == []


def test_a_read_is_tried_again_with_longer_pauses(client, wire, pauses):
    wire.faults = ["lose the answer", (502, {"Retry-After": "soon"}), (503, {"Retry-After": "7"})]
    assert client.list_aggregates() == []
    assert 0 < pauses[0] <= pauses[1] < pauses[2] == 7


def test_retries_end(client, wire):
    wire.lasting_fault = (503, {})
    with pytest.raises(Unavailable):
        client.export_fleet()
    assert len(wire.requests) == 4


@pytest.mark.parametrize("wait", ["3600", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_long_wait_is_left_to_the_caller(client, wire, pauses, wait):
    wire.faults = [(429, {"Retry-After": wait})]
    with pytest.raises(Unavailable):
        client.export_fleet()
    assert pauses == []


def test_a_server_that_hangs_is_not_asked_again(wire, pauses):
    wire.lasting_fault = "hang"
    with pytest.raises(Unavailable, match="timed out") as raised:
        Client(wire.url, timeout=0.05, retries=1).export_fleet()
    assert raised.value.status is None and pauses == []


def test_a_write_that_is_unsafe_to_repeat_is_sent_once(api, client, wire):
    api.provider(VCPU=8)
    wire.faults = ["lose the answer"]
    with pytest.raises(Unavailable):
        client.create_node_group(GROUP)
    assert (len(wire.requests), used(api)) == (1, {"VCPU": 2})


def test_a_deletion_whose_answer_was_lost_succeeds(api, client, wire):
    api.provider(VCPU=8)
    group = client.create_node_group(GROUP)
    wire.faults = ["lose the answer"]
    client.delete_node_group(group["uuid"])
    assert used(api) == {}
    with pytest.raises(NotFound):
        client.delete_node_group(group["uuid"])


@pytest.fixture
def keystone(wire, tmp_path, monkeypatch):
    """The cloud `lab`. Its Keystone hands out the tokens 1, 2 and so on, of which only the `valid` ones work."""
    pytest.importorskip("openstack")

    def intercept(request):
        if request.path != "/v3/auth/tokens":
            valid = request.headers["X-Auth-Token"] in intercept.valid
            request.headers["X-Auth-Token"] = "admin"
            return None if valid else webob.Response(status=401)
        if intercept.status != 201:
            return webob.Response(status=intercept.status)
        intercept.issued += 1
        token = {"expires_at": (datetime.now(UTC) + intercept.lifetime).isoformat(), "methods": ["password"]}
        response = webob.Response(json={"token": token}, status=201)
        response.headers["X-Subject-Token"] = str(intercept.issued)
        return response

    vars(intercept).update(issued=0, valid={"1", "2", "3"}, lifetime=timedelta(hours=1), status=201)
    wire.intercept = intercept
    auth = {"auth_url": f"{wire.url}/v3", "user_id": "u", "password": "secret", "project_id": "p"}
    cloud = {"auth_type": "v3password", "auth": auth}
    (tmp_path / "clouds.json").write_text(json.dumps({"clouds": {"lab": cloud}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.json"))
    return intercept


def service_calls(wire):
    return [request for request in wire.requests if request.path != "/v3/auth/tokens"]


def test_a_token_is_kept_until_it_is_about_to_expire(wire, keystone):
    client = Client(wire.url, cloud="lab")
    keystone.lifetime = timedelta(seconds=5)
    client.list_aggregates()
    keystone.lifetime = timedelta(hours=1)
    client.list_aggregates()
    client.list_aggregates()
    assert (keystone.issued, len(service_calls(wire))) == (2, 3)


def test_a_revoked_token_is_replaced_once_even_for_a_write(api, wire, keystone):
    api.provider(VCPU=8)
    client = Client(wire.url, cloud="lab")
    keystone.valid = {"2"}
    assert client.create_node_group(GROUP)["name"] == "data"
    keystone.valid = set()
    with pytest.raises(Denied):
        client.list_aggregates()
    assert keystone.issued == 3


@pytest.mark.parametrize(("status", "kind"), [(401, Denied), (503, Unavailable), (404, ClientError)])
def test_signing_in_fails(wire, keystone, status, kind):
    keystone.status = status
    with pytest.raises(ClientError, match="Cannot sign in to the cloud 'lab'") as raised:
        Client(wire.url, cloud="lab").list_aggregates()
    assert type(raised.value) is kind
