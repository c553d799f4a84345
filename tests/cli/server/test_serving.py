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


@pytest.mark.parametrize(
    ("request_text", "cause"),
    [
        (b"GET / HTTP/1.1\r\nno colon\r\n\r\n", "Invalid header"),
        (b"GET a://" + b"1" * 200_000 + b" x y\r\n\r\n", "request line"),
        (b"GET / HTTP/1.1\r\nX: " + b" " * 60_000 + b"\x01\r\n\r\n", "blanks"),
        (b"GET / HTTP/1.1\r\nX:" + b"\r\n " * 20_000 + b"a\r\n\r\n", "blanks"),
        (b"GET / HTTP/1.1\r\n" + b"X: a\r\n" * 20_000 + b"\r\n", "headers are longer"),
        (b"GET http://[ HTTP/1.1\r\n\r\n", "target"),
        (b"PUT / HTTP/1.1\r\nContent-Length: " + b"1" * 5000 + b"\r\n\r\n", "Content-Length"),
        (b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"1" * 200_000, "chunk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_http_is_refused_in_the_api_format(server, request_text, cause):
    with connect(server) as client:
        client.sendall(request_text)
        status, detail = refusal(client)
    assert (status, cause in detail) == (400, True)


@pytest.mark.parametrize(("length", "status"), [(0, 400), (10**10, 413)])
def test_a_client_is_not_asked_for_a_body_that_will_not_be_read(server, length, status):
    with connect(server) as client:
        client.sendall(f"PUT /traits/x HTTP/1.1\r\n{HEADERS}Expect: 100-continue\r\n".encode())
        client.sendall(f"Content-Length: {length}\r\n\r\n".encode())
        assert refusal(client)[0] == status


def test_silent_connections_make_way_at_the_limit(tmp_path):
    command = ["prlimit", "--nofile=200", harness.BIN / "placement"]
    with harness.serving([], tmp_path, command) as small, contextlib.ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(connect(small))
        assert small.call("GET", "/").status == 200


def test_sigterm_ends_a_worker_whose_clients_keep_asking_or_stall(tmp_path):
    with harness.serving([], tmp_path) as busy, connect(busy) as stalled:
        stalled.sendall(STALLS["header"])
        connection = http.client.HTTPConnection("127.0.0.1", busy.port, timeout=30)
        with contextlib.closing(connection), pytest.raises(ConnectionError):
            for number in range(2000):
                connection.request("GET", "/")
                assert connection.getresponse().read()
                if number == 3:
                    busy.process.terminate()
                time.sleep(0.01)
        assert busy.process.wait(30) == 0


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


@pytest.mark.parametrize("scheme", ["https", "https, http"])
def test_a_local_proxy_says_that_it_ended_tls(server, scheme):
    headers = {"X-Forwarded-Proto": scheme, "Host": "cloud.example.org"}
    reply = server.call("PUT", "/traits/CUSTOM_LINKED", headers=headers)
    assert reply.headers["Location"] == "https://cloud.example.org/traits/CUSTOM_LINKED"
