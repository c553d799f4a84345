"""Ways to break things: a proxy in front of the database, a load of claims, and plain gunicorn."""

import contextlib
import http.client
import os
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from tests import harness, races

_MOST_CLAIMS_PER_CLIENT = 2000


class Proxy:
    """Stands between a server and its database on loopback. `mode` is pass, refuse or hang.

    It starts to hang when the pattern `hang_at` passes, and then does not even tell one end that the other has closed.
    """

    def __init__(self, url):
        target = sa.make_url(url)
        self._target = target.host, target.port or {"mysql": 3306, "postgresql": 5432}[target.get_backend_name()]
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.mode, self.hang_at = "pass", None
        self.url = target.set(host="127.0.0.1", port=self._listener.getsockname()[1]).render_as_string(False)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            _close(self._sockets.pop())

    def close(self):
        _close(self._listener)
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.mode == "refuse":
                    client.close()
                    continue
                ends = client, socket.create_connection(self._target)
                self._sockets += ends
                for pair in ends, ends[::-1]:
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.hang_at and re.search(self.hang_at, data):
                    self.mode = "hang"
                if self.mode == "pass":
                    sink.sendall(data)
        if not self.hang_at:
            _close(sink)


def _close(end):
    with contextlib.suppress(OSError), end:
        end.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def claims_under_way(servers, hosts):
    """Clients claim a unit of every host at once. Yields the growing list of (server, consumer, status or None)."""
    outcomes, stop = [], threading.Event()

    def keep_claiming(server):
        for _ in range(_MOST_CLAIMS_PER_CLIENT):
            consumer, status = harness.new_uuid(), None
            with contextlib.suppress(OSError, http.client.HTTPException):
                status = server.call(*races.claim(hosts, consumer)).status
            outcomes.append((server, consumer, status))
            if stop.wait(0 if status == 204 else 0.2):
                return

    with ThreadPoolExecutor(2 * len(servers)) as pool:
        clients = [pool.submit(keep_claiming, server) for server in servers * 2]
        try:
            yield outcomes
        finally:
            stop.set()
    for client in clients:
        client.result()


def assert_claims_are_whole(api, hosts, outcomes):
    first, *others = [set(api.get(f"/resource_providers/{host}/allocations")["allocations"]) for host in hosts]
    assert all(other == first for other in others)
    assert {consumer for _, consumer, status in outcomes if status == 204} <= first


@contextlib.contextmanager
def gunicorn(command_folder, application, folder, environment, workers=1):
    """Yields at once; a request waits in the listener's queue until a worker has started."""
    log = folder / f"gunicorn-{harness.new_uuid()[:8]}.log"
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("wb") as output:
        options = [f"--bind=fd://{listener.fileno()}", f"--workers={workers}", "--timeout=300"]
        process = subprocess.Popen(
            [command_folder / "gunicorn", *options, application],
            pass_fds=[listener.fileno()],
            stdout=output,
            stderr=output,
            cwd=folder,
            env=os.environ | {"HOME": str(folder)} | environment,
            start_new_session=True,
        )
        server = harness.Server(listener.getsockname()[1], process, log)
    try:
        yield server
    finally:
        kill(server)


def under_gunicorn(url, folder, extra="", workers=1, command_folder=harness.BIN):
    """`placement.wsgi.api:application`, as a deployment runs it."""
    home = folder / harness.new_uuid()
    home.mkdir()
    harness.write_config(home, url, extra).rename(home / "placement.conf")
    environment = {"OS_PLACEMENT_CONFIG_DIR": str(home)}
    return gunicorn(command_folder, "placement.wsgi.api:application", home, environment, workers)


def kill(server):
    if server.process.returncode is None:
        os.killpg(server.process.pid, signal.SIGKILL)
        server.process.wait()
