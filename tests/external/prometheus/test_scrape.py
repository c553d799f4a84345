"""The manual's scrape configuration, in the Prometheus on PATH."""

import contextlib
import hashlib
import re
import subprocess
from pathlib import Path

import requests
import yaml

from tests import harness

MANUAL = (Path(__file__).parents[3] / "docs/monitoring.md").read_text()
TOKEN = "the-scrapers-token"


def test_the_example_scrapes(database_url, tmp_path):
    digest = hashlib.sha256(TOKEN.encode()).hexdigest()
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    (tmp_path / "tokens.yaml").write_text(f"tokens: [{{sha256: {digest}, user: u, project: p, roles: [monitor]}}]")
    (tmp_path / "policy.yaml").write_text(re.search(r'`("placement:metrics:show": .*?)`', MANUAL)[1])
    access = "[api]\nauth_strategy = static\nstatic_tokens_file = tokens.yaml"
    example = yaml.safe_load(re.search(r"```yaml\n(scrape_configs:.*?)```", MANUAL, re.DOTALL)[1])
    [job] = example["scrape_configs"]
    [port] = harness.free_ports(1)

    def database_up():
        with contextlib.suppress(requests.RequestException):
            reply = requests.get(f"http://127.0.0.1:{port}/api/v1/query", {"query": "placement_database_up"}, timeout=9)
            reply.raise_for_status()
            return [series["value"][1] for series in reply.json()["data"]["result"]]

    with harness.running_server(database_url, tmp_path, extra=access) as server:
        job["authorization"]["credentials_file"] = str(tmp_path / "token")
        job |= {"static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}], "scrape_interval": "1s"}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(example))
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
        with subprocess.Popen(["prometheus", *options], cwd=tmp_path) as prometheus:
            try:
                assert harness.eventually(database_up, seconds=60) == ["1"]
            finally:
                prometheus.kill()
