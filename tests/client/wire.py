"""The real application on a socket of this process, which is quick to start and can be made to fail."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import webob

from placement.client import transport


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that the client would have slept between attempts."""
    slept = []
    monkeypatch.setattr(transport, "time", SimpleNamespace(sleep=slept.append))
    return slept


@pytest.fixture
def wire(api, pauses):
    """The real application on a socket, behind a network that can fail.

    Each request meets the first of `faults`, or else `lasting_fault`. A fault is "lose the answer", "hang", or an
    answer to give instead: (status, headers). `intercept(request)` may give a whole response.
    """
    state = SimpleNamespace(faults=[], lasting_fault=None, requests=[], intercept=lambda request: None)
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request = webob.Request.blank(self.path, method=self.command, headers=dict(self.headers))
            request.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            state.requests.append(request)
            fault = state.faults.pop(0) if state.faults else state.lasting_fault
            if fault == "hang":
                over.wait()
                return
            if isinstance(fault, tuple):
                response = webob.Response(json.dumps({}), fault[0], list(fault[1].items()), charset="utf-8")
            else:
                response = state.intercept(request) or request.get_response(api.application)
            if fault != "lose the answer":
                with contextlib.suppress(ConnectionError):
                    self.wfile.write(f"HTTP/1.0 {response.status}\r\n".encode())
                    self.wfile.write("".join(f"{name}: {value}\r\n" for name, value in response.headerlist).encode())
                    self.wfile.write(b"\r\n" + response.body)

        do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = False  # so that no request outlives its test
        state.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        over.set()
        server.shutdown()
