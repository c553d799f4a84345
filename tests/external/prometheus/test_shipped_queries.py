"""The alert rules and the dashboard in etc/: by promtool, and in a Prometheus that scrapes the demo."""

import json
import re
import string
import subprocess
from pathlib import Path

import pytest
import yaml

from tests import groups, harness
from tests.claims import claim
from tests.external.prometheus.running import scraping

ROOT = Path(__file__).parents[3]
RULES_FILE, CASES_FILE = ROOT / "etc/prometheus/placement-alerts.yaml", Path(__file__).with_name("alert-cases.yaml")
RULES = {
    rule["alert"]: rule["expr"] for one in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in one["rules"]
}
DASHBOARD = json.loads((ROOT / "etc/grafana/placement-dashboard.json").read_text())
VARIABLES = [one for one in DASHBOARD["templating"]["list"] if one["type"] == "query"]
PANELS = {
    f"{one['title']} {target['refId']}": target["expr"] for one in DASHBOARD["panels"] for target in one["targets"]
}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """The demo has had some trouble, so that every series exists."""
    folder = tmp_path_factory.mktemp("demo")
    job = {"job_name": "placement", "authorization": {"credentials": "admin"}}
    configuration = {"global": {"evaluation_interval": "1s"}, "rule_files": [str(RULES_FILE)], "scrape_configs": [job]}
    with harness.serving(["--demo", "--workers", "2"], folder) as server:
        member, _ = groups.create(server, 2)["members"]
        groups.release(server, member)
        claim(server, "resources=PGPU:99", 409)
        claim(server, ttl=1)
        with scraping(server, configuration, folder) as running:
            harness.eventually(lambda: running.query("count_over_time(placement_expired_leases_total[1m]) > 2"))
            harness.eventually(lambda: running.query("placement_expired_leases_total == 1"))
            yield running


@pytest.mark.parametrize("arguments", [("check", "rules", RULES_FILE), ("test", "rules", CASES_FILE)])
def test_promtool_accepts(arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_has_a_case_that_raises_it():
    cases = [case for test in yaml.safe_load(CASES_FILE.read_text())["tests"] for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case.get("exp_alerts")} == RULES.keys()


@pytest.mark.parametrize("alert", RULES)
def test_a_rule_has_figures_to_compare_and_holds_only_for_the_trouble(prometheus, alert):
    assert bool(prometheus.query(RULES[alert])) == (alert == "PlacementGroupMissingMembers")
    measured, thresholds = re.subn(r" (==|<|>) [\d.]+$", "", RULES[alert])
    # The demo cannot be made to fail, so its answers of 2xx stand in for those of 5xx.
    assert thresholds == 1 and prometheus.query(measured.replace('"5.."', '"2.."'))


@pytest.mark.parametrize("panel", PANELS)
def test_a_panel_has_data(prometheus, panel):
    chosen = {one["name"]: one["current"]["value"] for one in VARIABLES}
    assert prometheus.query(string.Template(PANELS[panel]).substitute(chosen, __rate_interval="1m"))


@pytest.mark.parametrize("variable", VARIABLES, ids=lambda one: one["name"])
def test_a_variable_offers_its_default(prometheus, variable):
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert variable["current"]["value"] in prometheus.get(f"label/{label}/values", **{"match[]": metric})


def test_the_manuals_queries_run(prometheus):
    table = (ROOT / "docs/monitoring.md").read_text().partition("| Question | Query |")[2].partition("\n\n")[0]
    queries = re.findall(r"\| `(.+)` \|", table)
    kinds = {prometheus.get("query", query=query)["resultType"] for query in queries}
    assert kinds == {"vector"}
