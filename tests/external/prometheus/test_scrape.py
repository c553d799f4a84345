"""The manual's scrape configuration, in the Prometheus on PATH."""

import hashlib
import re
from pathlib import Path

import yaml

from tests import harness
from tests.external.prometheus.running import scraping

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
    with harness.running_server(database_url, tmp_path, extra=access) as server:
        job["authorization"]["credentials_file"] = str(tmp_path / "token")
        with scraping(server, example, tmp_path) as prometheus:
            [series] = harness.eventually(lambda: prometheus.query("placement_database_up"), seconds=60)
            assert series["value"][1] == "1"
