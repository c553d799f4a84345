"""The placement command against a real server."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from placement.model.names import STANDARD_TRAITS
from tests import harness

SAMPLES = Path(__file__).parents[2] / "importers"


def placement(server, *arguments, given="", status=0):
    command = [harness.BIN / "placement", "--url", server.url, *arguments]
    done = subprocess.run(command, input=given, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    return done.stderr if status == 1 else done.stdout


def test_apply_check_and_diff(server, tmp_path):
    hosts = tmp_path / "hosts.yaml"
    hosts.write_text("providers: [{name: 'a[1:20]', traits: [CUSTOM_A], inventories: {VCPU: 04}}]")
    created = placement(server, "apply", hosts, "-", given='{"providers": [{"name": "b"}]}')
    assert created.endswith("+ a20\nand 1 more; --diff shows all\nchanged: 21 created\n")
    edit = "providers: [{name: b, children: [{name: a1, traits: [], inventories: {VCPU: {total: 8, reserved: 1}}}]}]"
    assert placement(server, "apply", "-", "--check", "--diff", given=edit, status=2).splitlines() == [
        "~ a1",
        "    + parent: b",
        "    - traits: CUSTOM_A",
        "    ~ inventories.VCPU: 4 -> {total: 8, reserved: 1}",
        "would change: 1 to update",
    ]
    assert placement(server, "apply", hosts, "--check") == "unchanged\n"
    edit = f"providers: [{{name: b, uuid: {harness.new_uuid()}}}]"
    assert "cannot be changed" in placement(server, "apply", "-", given=edit, status=1)


def test_imports_enrol_and_an_export_rebuilds(server, api):
    for source in ["hwloc", SAMPLES / "machine.xml", "--name", "n[1] é"], ["decort", SAMPLES / "decort.json"]:
        imported = placement(server, "import", *source)
        assert placement(server, "apply", "-", given=imported).endswith(" created\n")
    before = server.get("/fleet")
    for text_format in "yaml", "json":
        exported = placement(server, "export", "--format", text_format)
        harness.wipe(api.database)
        placement(server, "apply", "-", given=exported)
        assert server.get("/fleet") == before


def test_what_hosts_repeat_is_sent_once(database_url, tmp_path):
    traits = sorted(STANDARD_TRAITS)[:50]
    document = json.dumps({"providers": [{"name": f"h{number}", "traits": traits} for number in range(100)]})
    extra = f"[api]\nmax_body_bytes = {len(document) // 10}"
    with harness.running_server(database_url, tmp_path, extra=extra) as server:
        assert placement(server, "apply", "-", given=document).endswith("changed: 100 created\n")


def test_the_demo_answers_its_own_example_and_keeps_changes(empty_url, tmp_path):
    arguments = ["--demo", "--database", empty_url]
    with harness.serving(arguments, tmp_path) as server:
        curl = harness.eventually(lambda: re.search(r"curl .*\n", server.log.read_text()))[0]
        *options, url = shlex.split(curl)
        answer = server.get(url.removeprefix(server.url), headers=dict(one.split(": ") for one in options[2::2]))
        assert "same_subtree" in url
        assert answer["allocation_requests"]
        summaries = server.get("/allocation_candidates?resources=VCPU:1")["provider_summaries"].values()
        used = [(name, held["used"]) for one in summaries for name, held in one["resources"].items()]
        assert {("VCPU", 0), ("VCPU", 112), ("PGPU", 0), ("PGPU", 1)} <= set(used)
        placement(server, "apply", "-", given="providers: [{name: storage-a, traits: []}]")
        changed = server.get("/fleet")
    with harness.serving(arguments, tmp_path) as server:
        assert server.get("/fleet") == changed
