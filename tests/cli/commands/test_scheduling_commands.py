"""claim, cordon and cluster against a real server."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from placement.cli.main import main
from tests.groups import SMALL, used, zones
from tests.harness import new_uuid

NASTY = "[red]ü b\x1b[2J"
SHOWN = r"[red]ü b\x1b[2J"


@pytest.fixture
def placement(server, capsys):
    def run(*arguments, status=0):
        actual = main([*arguments, "--url", server.url])
        printed = "".join(capsys.readouterr())
        assert actual == status and "\x1b" not in printed, printed
        return printed

    return run


def test_claims(server, placement):
    zones(server, a=[8, 8], b=[8])
    consumer = new_uuid()
    create = ["claim", "create", f"?{SMALL}", "--project", "p", "--apart", "web", "--apart-by", "zone"]
    plan = placement(*create, "--prefer", "root_member_of=zone=b", "--prefer", "root_member_of=zone=a", "--dry-run")
    assert "zone=b (met)" in plan and "zone=a (not met)" in plan and "\nb0\tVCPU:2\t-\n" in plan
    assert "RUNNER-UP\tSCORE\tPREFERRED\na" in plan and used(server) == {}
    options = ["--consumer", consumer, "--type", "TASK", "--user", "u", "--strategy", "pack", "--ttl", "600"]
    made = json.loads(placement(*create, *options, "--format", "json"))
    assert [made[name] for name in ("consumer_type", "user_id", "strategy")] == ["TASK", "u", "pack"]
    assert placement(*create, *options) == placement("claim", "show", consumer)
    assert "exists already" in placement(*create, *options, "--dry-run")
    assert made["expires_at"] not in placement("claim", "renew", consumer, "--ttl", "6000")
    assert "web, by zone" in placement(*create)
    assert "(HTTP 409)" in placement(*create, status=1)
    assert placement("claim", "create", "resources=VCPU:9", status=1).startswith("impossible: ")
    assert "needs --apart" in placement("claim", "create", SMALL, "--apart-by", "zone", status=1)
    assert placement("claim", "release", consumer) == f"released {consumer}\n"
    assert "(HTTP 404)" in placement("claim", "show", consumer, status=1)


def test_a_script_that_lost_its_lease_neither_renews_nor_releases_it(server, placement):
    server.provider(VCPU=8)
    made = json.loads(placement("claim", "create", SMALL, "--ttl", "600", "--format", "json"))
    consumer, renew = made["consumer_uuid"], ["claim", "renew", made["consumer_uuid"], "--ttl", "600"]
    assert made["lease_id"] in placement(*renew, "--lease-id", made["lease_id"])
    successor = json.loads(placement(*renew, "--take-over", "--format", "json"))
    assert "(HTTP 404)" in placement(*renew, "--lease-id", made["lease_id"], status=1)
    assert "(HTTP 404)" in placement("claim", "release", consumer, "--lease-id", made["lease_id"], status=1)
    for command in renew, ["claim", "release", consumer]:  # as when a script's variable is unset
        assert "(HTTP 400)" in placement(*command, "--lease-id", "", status=1)
    placement("claim", "release", consumer, "--lease-id", successor["lease_id"])
    assert used(server) == {}


def test_a_claim_is_resized_and_its_usage_shown(server, placement):
    server.provider(VCPU=8)
    assert "on record only since" in placement("usage", "--since", "1d")
    consumer = json.loads(placement("claim", "create", SMALL, "--project", NASTY, "--format", "json"))["consumer_uuid"]
    assert "VCPU:8" in placement("claim", "resize", consumer, "resources=VCPU:8")
    assert "could never serve" in placement("claim", "resize", consumer, "resources=VCPU:9", status=1)
    assert f"UNIT-HOURS\n{SHOWN}\tVCPU\t0." in placement("usage")
    now = datetime.fromisoformat(json.loads(placement("usage", "--format", "json"))["until"])
    elsewhere = now.astimezone(timezone(timedelta(hours=-5.5))).isoformat()
    assert (
        datetime.fromisoformat(json.loads(placement("usage", "--until", elsewhere, "--format", "json"))["until"]) == now
    )


def test_cordons(server, placement):
    host = server.provider(NASTY, VCPU=8)
    server.provider("other", VCPU=8)
    add = ["cordon", "add", "--reason", NASTY]
    assert "No provider is named 'typo'" in placement(*add, host, "typo", status=1)
    assert "No provider is named ''" in placement(*add, "", status=1)
    assert json.loads(placement("cordon", "list", "--format", "json")) == {"cordons": []}
    assert placement(*add, NASTY, host) == f"cordoned {SHOWN}\n"
    row = placement("cordon", "list").splitlines()[1].split("\t")
    assert (row[0], row[-1]) == (SHOWN, SHOWN)
    assert [placement("tree", *form).count(f"cordoned: {SHOWN}") for form in ([], ["--summary"])] == [1, 1]
    assert placement("cordon", "remove", "other", host) == f"other was not cordoned\nuncordoned {SHOWN}\n"
    assert "cordoned" not in placement("tree")


def test_a_cordon_on_a_device_lists_who_holds_it(server, placement):
    gpu, consumer = server.provider("gpu 0", server.provider("host"), PGPU=1), "11111111-1111-4111-8111-111111111111"
    server.claim({gpu: {"PGPU": 1}}, consumer)
    said = placement("cordon", "add", "gpu 0", "--reason", "ECC")
    assert said.startswith(f"cordoned gpu 0\n  held by {consumer}\n") and "placement plan drain 'gpu 0'" in said
    assert placement("cordon", "list").splitlines()[1].split("\t")[:3] == ["host", "gpu 0", "1"]
    drawn = placement("tree", "host")
    assert drawn.index("gpu 0") < drawn.index("cordoned: ECC")
    assert placement("cordon", "remove", gpu) == "uncordoned gpu 0\n"


def test_clusters(server, placement, tmp_path):
    zones(server, a=[2], b=[4, 4])
    name, path = "[red]ü b?", tmp_path / "cluster.yaml"
    groups = f"[{{name: data, node_count: 2, request: '{SMALL}', spread: {{max_per_host: 1}}}}]"
    path.write_text(f"name: '{name}'\nproject_id: p\nwithin: [zone]\nnode_groups: {groups}", encoding="utf-8")
    assert "data\tb0\t-\tVCPU:2\t(new)\n" in placement("cluster", "create", str(path), "--dry-run")
    assert used(server) == {}
    made = placement("cluster", "create", str(path))
    assert made == placement("cluster", "show", name, "--project", "p")
    assert "within:             zone=b" in made and "within:             zone=b" in placement("group", "show", "data")
    assert "(HTTP 409)" in placement("cluster", "create", str(path), status=1)
    assert placement("cluster", "delete", name, "--project", "p") == f"deleted {name}; groups: 1; members released: 2\n"
    assert "(HTTP 404)" in placement("cluster", "show", name, "--project", "p", status=1)
