import os
import subprocess
import sys
from importlib import resources
from pathlib import Path
from unittest import mock

import pytest

from placement.cli.main import main
from placement.cli.output import terminal
from placement.fleet import read_fleet

SAMPLES = Path(__file__).parents[1] / "importers"


@pytest.fixture
def hosts(tmp_path):
    path = tmp_path / "hosts.yaml"
    path.write_text("providers: [{name: 'a[1:2]', inventories: {VCPU: 08}}]")
    return str(path)


def test_bad_files_never_reach_the_server(canned, hosts, capsys):
    assert main(["apply", hosts, hosts, "--url", canned.url]) == 1
    assert main(["apply", f"{hosts}.missing", "--url", canned.url]) == 1
    repeated, missing = capsys.readouterr().err.splitlines()
    assert "'a1' is already used" in repeated
    assert missing == f"placement: {hosts}.missing: No such file or directory."
    assert canned.requests == []


@pytest.mark.parametrize("argv", [[], ["apply"], ["import", "hwloc", "x"], ["export", "--format", "xml"]])
def test_usage_errors_do_not_look_like_changes(argv):
    with pytest.raises(SystemExit) as raised:
        main(argv)
    assert raised.value.code == 64


@pytest.mark.parametrize(
    ("command", "order"),
    [
        *((one, "wide to narrow") for one in ("claim create", "group create", "plan survive", "plan rebalance")),
        *((one, "narrow to wide") for one in ("reservation create", "cluster")),
    ],
)
def test_help_says_in_which_order_label_keys_go(command, order, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert f"from {order}" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    "command",
    [
        "",
        "apply",
        "export",
        "import",
        "import hwloc",
        "import decort",
        "import nova",
        "claim",
        "cordon",
        "cluster",
        "plan",
    ],
)
def test_help_has_examples(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert "examples:\n  " in capsys.readouterr().out


@pytest.mark.parametrize("text_format", ["yaml", "json"])
@pytest.mark.parametrize(
    ("argv", "host"),
    [
        (["hwloc", f"{SAMPLES}/machine.xml", "--name", "n[1:2]"], "n[1:2]"),
        (["decort", f"{SAMPLES}/decort.json", "--enabled-status", "UP"], "node1"),
    ],
)
def test_imports_are_fleet_files(argv, host, text_format, capsysbinary):
    assert main(["import", *argv, "--format", text_format]) == 0
    first, cell, *_ = read_fleet([(f"out.{text_format}", capsysbinary.readouterr().out)]).providers
    assert (first.name, cell.name, cell.parent) == (host, f"{host}_NUMA0", host)


def test_corrections_to_an_import(capsysbinary):
    argv = ["import", "hwloc", f"{SAMPLES}/machine.xml", "--name", "h"]
    assert main(argv) == 0
    assert capsysbinary.readouterr().err.startswith(b"placement: warning: h: Cell 2 has no CPUs of its own")
    assert main([*argv, "--skip-cell", "2", "--hugepages", "1:2048kB=3", "--not-gpu", "10DE:2335"]) == 0
    out, err = capsysbinary.readouterr()
    held = {spec.name: spec.inventories for spec in read_fleet([("out.yaml", out)]).providers}
    assert (held["h_NUMA1"]["CUSTOM_HUGEPAGES_2M"].total, held["h_NUMA1"]["MEMORY_MB"].reserved) == (3, 6)
    assert ("h_NUMA2" in held, list(held["h_0000:3B:00.0"]), err) == (False, ["CUSTOM_PCI_10DE_2335"], b"")
    assert main([*argv, "--gpu", "10de:2335", "--not-gpu", "10de:2335"]) == 1


@pytest.mark.parametrize("option", ["--hugepages=2M=4", "--hugepages=0:2=4", "--hugepages=0:0M=4", "--gpu=nvidia"])
def test_a_malformed_correction_shows_its_form(option, capsys):
    with pytest.raises(SystemExit):
        main(["import", "hwloc", "-", "--name", "h", option])
    assert ", such as " in capsys.readouterr().err


def test_two_nodes_may_not_share_a_name(tmp_path, capsys):
    (tmp_path / "s.json").write_text((SAMPLES / "decort.json").read_text().replace("node2", "node1"))
    assert main(["import", "decort", str(tmp_path / "s.json")]) == 1
    assert "s.json: Two providers are named 'node1'" in capsys.readouterr().err


def test_an_interrupt(capsys):
    with mock.patch("placement.cli.commands.import_.read_file", side_effect=KeyboardInterrupt):
        assert main(["import", "decort", "-"]) == 130
    assert capsys.readouterr().err == "placement: Interrupted.\n"


def test_a_closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    program = "from placement.cli.main import main; raise SystemExit(main())"
    argv = [sys.executable, "-c", program, "import", "hwloc", SAMPLES / "machine.xml", "--name=h", "--skip-cell=2"]
    with open(writing, "wb") as closed:
        done = subprocess.run(argv, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (141, 1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_text_is_shown_and_never_obeyed(is_terminal, capsys, monkeypatch):
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    name = "[/red]:smile:\x1b[2J\u202e\n"
    with terminal.progress(name):
        terminal.say(name, "green")
    terminal.table(["name"], [[name]])
    out, err = capsys.readouterr()
    assert out.count(r"[/red]:smile:\x1b[2J\u202e\n") == 2
    assert "\x1b[2J" not in out + err


def test_the_demo_fleet():
    data = resources.files("placement.cli.server").joinpath("demo-fleet.yaml").read_bytes()
    roots = [spec for spec in read_fleet([("demo-fleet.yaml", data)]).providers if spec.parent is None]
    assert sum("rack" in root.labels for root in roots) == 24
    assert sum("MISC_SHARES_VIA_AGGREGATE" in root.traits for root in roots) == 6
    assert sum("COMPUTE_STATUS_DISABLED" in root.traits for root in roots) == 1
