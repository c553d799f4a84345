"""A stand-in server, for the tests of the client and the commands."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def no_connection_settings(monkeypatch):
    for name in ("PLACEMENT_URL", "PLACEMENT_TOKEN", "OS_CLOUD"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def canned():
    """A server that records requests and gives whatever `status` and `answer` are set to."""
    state = SimpleNamespace(status=200, answer={"providers": []}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.requests.append(SimpleNamespace(path=self.path, headers=self.headers, body=json.loads(body or "0")))
            self.send_response(state.status)
            self.send_header("Location", f"{state.url}/moved")
            self.end_headers()
            self.wfile.write(state.answer if isinstance(state.answer, bytes) else json.dumps(state.answer).encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        server.shutdown()
