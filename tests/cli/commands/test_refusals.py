"""`placement refusals` against a real server."""

import json
import shlex

import pytest

from placement.cli.output import refusals
from tests import groups, harness
from tests.claims import claim, fleet, hosts
from tests.cli.commands.test_scheduling_commands import NASTY, SHOWN, placement
from tests.services.test_refusals import NOVAS_ID, ask

__all__ = ["placement"]
pytestmark = pytest.mark.sqlite_suffices
OTHER_ID = "req-11111111-2222-4333-8444-555555555555"


@pytest.fixture
def server(database_url, tmp_path):
    """With one worker, a listing has every refusal that was answered before it."""
    with harness.running_server(database_url, tmp_path) as running:
        yield running


def test_from_novas_log_line_to_the_fleet_as_it_was(server, placement, monkeypatch):
    assert placement("refusals") == "No refusals.\n"
    fleet(server, hosts("h1", VCPU=8))
    held = claim(server, "resources=VCPU:6")
    own_id = ask(server, "resources=VCPU%3A4&root_required=%21COMPUTE_STATUS_DISABLED", NOVAS_ID)
    server.call("DELETE", f"/claims/{held['consumer_uuid']}", expect=204)
    groups.scale(server, groups.create(server, 1, name="web"), 5, 409)
    claim(server, "resources=VCPU:99", 409, project_id=NASTY)
    harness.eventually(lambda: len(server.get("/refusals")["refusals"]) == 3)

    rows = [line.split("\t") for line in placement("refusals", "--since", "12h").splitlines()[1:4]]
    assert [row[2:4] for row in rows] == [["impossible", "claim"], ["impossible", "group web"], ["full", "query"]]
    assert (rows[0][4], rows[2][5]) == (SHOWN, NOVAS_ID)
    of_group = placement("refusals", rows[1][5])
    assert "impossible\nNo room for" in of_group and of_group.endswith("placement capacity resources=VCPU:2\n")
    assert "last 1." in placement("refusals", "--last", "1")
    assert placement("refusals", "--until", "2020-01-01T10:00+02:00") == "No refusals until 2020-01-01T08:00:00Z.\n"
    assert "try without --project" in placement("refusals", "--project", "nobody", "--since", "yesterday")

    shown = placement("refusals", own_id)
    assert "at that time: full" in shown and "  h1\n" in shown and "now: fits" in shown
    assert placement("refusals", own_id.removeprefix("req-")) == shown
    assert f"placement refusals {own_id}" in placement("explain", own_id, status=1)
    for ids in f"None {NOVAS_ID}", f"{NOVAS_ID} {OTHER_ID}", f"{OTHER_ID} {NOVAS_ID}":
        line = f"2026-05-01 02:14:07.311 41 INFO nova.scheduler.manager [{ids} u p - - default default] Got no alloc"
        assert placement("refusals", line) == shown
    then, now = (shlex.split(line)[1:] for line in shown.splitlines() if line.startswith("  placement "))
    assert f"{held['consumer_uuid']}\tCLAIM\t" in placement(*then) and "\th1\t" in placement(*now)
    assert json.loads(placement("refusals", NOVAS_ID, "--format", "json"))["refusals"][0]["request_id"] == own_id

    assert "its own filters" in placement("refusals", OTHER_ID, status=1)
    assert "No request id found" in placement("refusals", "No valid host was found.", status=1)
    for text in "web-1", OTHER_ID[:12], harness.new_uuid():
        assert "Give a whole id" in placement("refusals", text, status=1)
    assert "1 to 1000" in placement("refusals", "--last", "0", status=1)

    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    assert f"Z  {NOVAS_ID}  full\n  query of project admin: resources=VCPU:4&" in placement("refusals")


@pytest.mark.parametrize(("verdict", "said"), [(None, "too many requests"), ("full", "policy hides")])
def test_a_missing_explanation_has_its_reason_and_a_cut_request_no_command(capsys, verdict, said):
    entry = dict.fromkeys(("name", "global_request_id", "detail", "explanation")) | {
        **dict.fromkeys(("time", "first_time"), "2026-05-01T02:14:07.311Z"),
        "count": 2,
        "kind": "claim",
        "project_id": "p",
        "request_id": OTHER_ID,
        "request": "resources=VCPU:1&re…",
    }
    refusals.show_each([entry | {"verdict": verdict}], lambda request: {"verdict": "full"})
    shown = capsys.readouterr().out
    assert said in shown and "2 times since 2026-05-01T02:14:07Z" in shown and "placement explain" not in shown
