"""The Prometheus on PATH, on loopback."""

import contextlib
import subprocess
from dataclasses import dataclass

import requests
import yaml

from tests import harness


@dataclass
class Prometheus:
    url: str

    def get(self, path, **parameters):
        reply = requests.get(f"{self.url}/api/v1/{path}", parameters, timeout=9)
        assert reply.ok, f"{parameters}: {reply.text}"
        return reply.json()["data"]

    def query(self, expression):
        return self.get("query", query=expression)["result"]

    def is_ready(self):
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/-/ready", timeout=9).ok


@contextlib.contextmanager
def scraping(server, configuration, folder):
    """The configuration's one job is pointed at this server."""
    [job], [port] = configuration["scrape_configs"], harness.free_ports(1)
    job |= {"static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}], "scrape_interval": "1s"}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(configuration))
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen(["prometheus", *options], cwd=folder) as process:
        try:
            prometheus = Prometheus(f"http://127.0.0.1:{port}")
            harness.eventually(prometheus.is_ready, seconds=60)
            yield prometheus
        finally:
            process.kill()
