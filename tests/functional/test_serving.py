"""`placement serve` with clients that are slow, or send too much."""

import contextlib
import http.client
import json
import socket
import time

import pytest

from tests import harness

RP = "/resource_providers"
HEADERS = "Host: test\r\nX-Auth-Token: admin\r\nOpenStack-API-Version: placement 1.39\r\n"
STALLS = {
    "header": b"GET / HTTP/1.1\r\nHo",
    "body": f"POST {RP} HTTP/1.1\r\n{HEADERS}Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{{".encode(),
    "chunk": f"POST {RP} HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n9\r\n{{".encode(),
    "answer": f"GET /allocation_candidates?resources=VCPU:1 HTTP/1.1\r\n{HEADERS}\r\n".encode() * 20,
}

pytestmark = pytest.mark.skipif(bool(harness.ADMIN_URL), reason="the database plays no part")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    (folder / "conf.d").mkdir()
    harness.write_config(folder / "conf.d", f"sqlite:///{folder}/p.db", "sync_on_startup = true")
    with harness.serving(["--config-dir", folder / "conf.d"], folder) as running:
        running.call("POST", "/fleet", {"providers": [{"name": "h[1:2000]", "inventories": {"VCPU": 1}}]}, expect=200)
        assert (folder / "p.db").exists()
        yield running


def connect(server):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(90)
    client.connect(("127.0.0.1", server.port))
    return client


def refusal(client):
    response = http.client.HTTPResponse(client)
    response.begin()
    return response.status, json.load(response)["errors"][0]["detail"]


@pytest.mark.parametrize(("stall", "clients"), [("header", 300), ("body", 300), ("chunk", 300), ("answer", 8)])
def test_stalled_clients_hold_up_nobody(server, stall, clients):
    with contextlib.ExitStack() as stack:
        for _ in range(clients):
            stack.enter_context(connect(server)).sendall(STALLS[stall])
        for _ in range(3):
            assert len(server.candidates("resources=VCPU:1")) == 2000


@pytest.mark.parametrize("start", [b"GET /?a=", b"GET /", b"GET / HTTP/1.1\r\nX-Long: "])
def test_an_endless_request_is_refused_as_soon_as_it_passes_the_limit(server, start):
    with connect(server) as client:
        client.sendall(start + b"a" * 400_000)
        status, detail = refusal(client)
    assert (status, "max_query_bytes" in detail) == (400, True)


def test_a_client_that_sends_everything_before_it_reads_sees_its_refusal(server):
    assert "max_query_bytes" in server.call("GET", f"{RP}?name={'a' * 2**22}", expect=400).error["detail"]


def test_what_follows_a_refused_request_is_not_run(server):
    with connect(server) as client:
        head = f"POST {RP} HTTP/1.1\r\n{HEADERS}Content-Length: 99999999\r\n\r\n"
        client.sendall(f"{head}PUT /traits/CUSTOM_IN_A_BODY HTTP/1.1\r\n{HEADERS}\r\n".encode())
        assert refusal(client)[0] == 413
        assert client.recv(1) == b""
    server.call("GET", "/traits/CUSTOM_IN_A_BODY", expect=404)


def test_broken_http_is_refused_in_the_api_format(server):
    with connect(server) as client:
        client.sendall(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
        assert refusal(client) == (400, "The request is not valid HTTP: Invalid header")


def test_an_idle_connection_stays_open_after_any_answer(server):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.39"}
        connection.connect()
        first = connection.sock
        for method, pause, status in ("PUT", 3, 201), ("DELETE", 0, 204), ("GET", 0, 404):
            connection.request(method, "/traits/CUSTOM_KEPT", headers=headers)
            response = connection.getresponse()
            response.read()
            assert (response.status, connection.sock) == (status, first)
            time.sleep(pause)


def test_a_local_proxy_says_that_it_ended_tls(server):
    headers = {"X-Forwarded-Proto": "https", "Host": "cloud.example.org"}
    reply = server.call("PUT", "/traits/CUSTOM_LINKED", headers=headers, expect=201)
    assert reply.headers["Location"] == "https://cloud.example.org/traits/CUSTOM_LINKED"
