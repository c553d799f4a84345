"""Plans under the rules of a stand-in Nova, and leaks."""

from types import SimpleNamespace

import pytest

from placement.cli.main import main
from placement.nova import planning, reading
from tests.api.extensions.test_consumers import make_older
from tests.harness import new_uuid
from tests.standin_nova import STATE, TASK, command, nova

__all__ = ["command", "nova"]
AVX = "HW_CPU_X86_AVX2"
ZONE = "OS-EXT-AZ:availability_zone"


@pytest.fixture
def targets(command):
    """Plans a drain of `old`, and returns each server's target, or why it is stuck."""

    def plan(*words, status=0, host="old.org"):
        found = command("plan", "drain", host, "--format", "json", *words, status=status)
        steps = found["moves"] + found["stuck"]
        names = {uuid: one["name"] for uuid, one in found.get("servers", {}).items()}
        return {names.get(one["consumer_uuid"]): one.get("reason") or one["to_name"][:-4] for one in steps}

    return plan


def read_servers(nova):
    return {one["name"] for uuid, one in nova.servers.items() if f"/compute/v2.1/servers/{uuid}" in nova.calls}


def test_zones(nova, targets):
    for name, vcpus in ("old", 16), ("near", 4), ("far", 64), ("unzoned", 8):
        nova.host(name, vcpus)
    east = nova.aggregate("old", "near", availability_zone="east")
    nova.aggregate("far", availability_zone="west")
    nova.server("free", "old", 1, **{ZONE: "east"})
    nova.server("large", "old", 9, **{ZONE: "east"})
    pinned = nova.server("pinned", "old", 2, pinned_availability_zone="east")
    assert targets() == {"free": "near", "large": "far", "pinned": "near"}
    nova.servers[pinned]["pinned_availability_zone"] = "nova"
    assert targets()["pinned"] == "unzoned"
    large = next(one for one in nova.servers.values() if one["name"] == "large")
    del large["pinned_availability_zone"]  # as before microversion 2.96
    assert east in targets(status=2)["large"]
    assert targets("--drop-aggregate", east)["large"] == "far"


def test_traits_of_flavors_images_and_volumes(nova, targets):
    nova.host("old", traits=[AVX, "CUSTOM_RACK"])
    nova.host("fast", 8, traits=[AVX])
    nova.host("plain", 8)
    nova.host("rack", 1, traits=["CUSTOM_RACK"])
    nova.api.provider("not Nova's", traits=[AVX], VCPU=999)
    nova.images["avx"] = {f"trait:{AVX}": "required"}
    nova.volumes["v"] = {"attachments": [{"device": "/dev/vda"}], "volume_image_metadata": nova.images["avx"]}
    volume = {"os-extended-volumes:volumes_attached": [{"id": "v"}], "OS-EXT-SRV-ATTR:root_device_name": "/dev/vda"}
    nova.server("flavor", "old", specs={f"trait1:{AVX}": "required", "trait:CUSTOM_NONE": "forbidden"})
    nova.server("image", "old", image={"id": "avx"})
    nova.server("volume", "old", image="", **volume)
    nova.server("forbids", "old", 2, specs={f"trait:{AVX}": "forbidden"})
    nova.server("lost image", "old", image={"id": "deleted"})
    nova.server("odd", "old", specs={"trait:CUSTOM_GONE&limit=1": "required"})
    found = targets(status=2)
    assert "which does not exist" in found.pop("odd")
    assert found == {"flavor": "fast", "image": "fast", "volume": "fast", "forbids": "plain", "lost image": "rack"}


def test_aggregates_for_extra_specs_segments_and_very_many_tenants(nova, targets, monkeypatch):
    for name, vcpus in ("old", 16), ("ssd", 2), ("wired", 2), ("theirs", 99), ("any", 1):
        nova.host(name, vcpus)
    nova.aggregate("old", "ssd", disk="ssd, nvme", speed="3")
    nova.aggregate("theirs", filter_tenant_id_1="a,b")
    nova.server("equal", "old", specs={"aggregate_instance_extra_specs:disk": "nvme"})
    nova.server("operator", "old", specs={"speed": ">= 2", "hw:cpu_policy": "shared"})
    nova.server("large", "old", 2)
    for most in 30, 0:
        monkeypatch.setattr(planning, "_MOST_AGGREGATES", most)
        assert targets() == {"equal": "ssd", "operator": "ssd", "large": "wired"}
    nova.aggregate("old", "ssd", name="Neutron segment id 1")
    assert sum(one == "ssd" for one in targets(status=2).values()) == 2


@pytest.mark.parametrize(
    ("fields", "words", "status"),
    [
        ({"state": "error"}, "ERROR", 2),
        ({"state": "rescued"}, "rescue", 2),
        ({"state": "resized"}, "resize confirm", 3),
        ({TASK: "image_uploading"}, "busy with the server (image_uploading)", 3),
        ({STATE: None}, "Nova cell is down", 2),
        ({"specs": {"hw:mem_encryption": "True"}}, "encrypted memory", 2),
        ({"specs": {"hw:tpm_version": "2.0"}, "state": "paused"}, "cannot move cold", 2),
        ({"specs": {"accel:device_profile": "x"}, "state": "stopped"}, "Cyborg", 2),
        ({"OS-EXT-SRV-ATTR:host": "new"}, "Nova runs the server on new", 2),
    ],
)
def test_servers_that_nova_does_not_move(nova, targets, fields, words, status):
    nova.host("old"), nova.host("new")
    nova.server("web", "old", **fields)
    assert words in targets(status=status)["web"]


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"state": "suspended"}, "resume"),
        ({"state": "rescued"}, "unrescue"),
        ({"state": "shelved"}, "shelve --offload"),
        ({"state": "shelved_offloaded"}, "unshelve"),
        ({"state": "soft-delete"}, "restore"),
        ({"state": "error"}, "reboot --hard"),
        ({"specs": {"hw:tpm_version": "2.0"}}, "stop"),
        ({"specs": {"hw:tpm_version": "2.0"}, "state": "paused"}, "unpause"),
    ],
)
def test_a_reason_ends_with_the_command_that_frees_the_server(nova, targets, fields, action):
    nova.host("old"), nova.host("new")
    uuid = nova.server("web", "old", **fields)
    assert targets(status=2)["web"].endswith(f": openstack server {action} {uuid}")


def test_a_plan_says_once_that_nova_was_not_asked(nova, command, wire, monkeypatch, capsys):
    def notes(*words):
        main(["--url", wire.url, "plan", *words])
        printed = capsys.readouterr()
        assert "not asked" not in printed.out
        return [line for line in printed.err.splitlines() if line.startswith("Nova was not asked")]

    monkeypatch.delenv("OS_CLOUD", raising=False)
    old, _ = nova.host("old"), nova.host("new")
    nova.api.claim({old: {"VCPU": 1}}, new_uuid(), consumer_type="TASK")
    assert not notes("drain", "old.org")
    nova.server("web", "old")
    [note] = notes("drain", "old.org", "--format", "json")
    assert "--os-cloud NAME" in note and "OS_CLOUD" not in note
    assert not notes("drain", "old.org", "--no-nova") and "not asked" not in command("plan", "drain", "old.org")
    monkeypatch.setenv("OS_CLOUD", "lab")
    for words in ("drain", "old.org", "--execute"), ("rolling", "--execute", "--each-host", "true"):
        [note] = notes(*words)
        assert "OS_CLOUD is ignored" in note and "--os-cloud lab" in note


def test_an_unknown_cloud_leads_to_the_known_clouds_or_to_the_file(command, monkeypatch, tmp_path):
    assert "The known clouds are: lab, no-nova." in command("tree", cloud="test", status=1)
    monkeypatch.setattr("openstack.config.loader.CONFIG_FILES", [])
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "absent"))
    assert "absent, which does not exist" in command("tree", cloud="test", status=1)
    monkeypatch.delenv("OS_CLIENT_CONFIG_FILE")
    printed = command("tree", cloud="test", status=1)
    assert "No clouds.yaml was found" in printed and "OS_CLIENT_CONFIG_FILE" in printed


def test_a_disabled_host_is_marked(nova, command):
    nova.host("off", traits=["COMPUTE_STATUS_DISABLED"]), nova.host("on")
    command("cordon", "add", "off.org", "on.org", "--reason", "work")
    printed = command("cordon", "remove", "off.org", "on.org")
    assert "off.org still takes no new work" in printed and printed.count("service set --enable") == 1
    for form in [], ["--summary"]:
        assert "disabled: " in command("tree", "off.org", *form) and "disabled" not in command("tree", "on.org", *form)


def test_sources_that_are_down_or_bare_metal(nova, targets):
    nova.host("old", state="down"), nova.host("metal", kind="ironic"), nova.host("new")
    nova.server("web", "old"), nova.server("db", "metal")
    assert "evacuate" in targets(status=2)["web"] and "bare-metal" in targets(host="metal.org", status=2)["db"]


def test_hosts_that_are_down_are_closed_beside_what_is_assumed(nova, targets, command, tmp_path):
    nova.page = 2
    for name, vcpus, state in ("old", 4, "up"), ("dead", 64, "down"), ("gone", 32, "up"), ("small", 2, "up"):
        nova.host(name, vcpus, state)
    del nova.hosts["gone"]
    nova.server("web", "old", 2)
    (tmp_path / "if.yaml").write_text("edits: [{name: dead.org, labels: {rack: r}}]")
    assert targets() == targets("--assuming", str(tmp_path / "if.yaml")) == {"web": "small"}
    assert targets("--no-nova") == {None: "dead"}
    nova.server("db", "small", 1)
    assert "old.org: does not survive" in command("plan", "survive", status=2)


def test_the_operators_constraints_hold_too(nova, targets, tmp_path):
    nova.host("old", traits=[AVX]), nova.host("roomy", 64, traits=[AVX]), nova.host("plain", 32)
    both = nova.host("both", 2, traits=[AVX, "CUSTOM_SAFE"])
    stored, given, fixed = (nova.server(name, "old", specs={f"trait:{AVX}": "required"}) for name in "sgf")
    nova.api.call("PUT", f"/consumers/{stored}/constraints", {"requires": "required=CUSTOM_SAFE"}, expect=200)
    nova.api.call("PUT", f"/consumers/{fixed}/constraints", {"movable": False}, expect=200)
    (tmp_path / "c.yaml").write_text(f"{given}: {{requires: in_tree={both}}}")
    found = targets("--constraints", str(tmp_path / "c.yaml"), status=2)
    assert (found["s"], found["g"]) == ("both", "both") and "movable" in found["f"]


def test_groups_count_members_that_are_not_read(nova, targets, command):
    nova.host("old"), nova.host("roomy", 64), nova.host("small", 3)
    members = {policy: nova.server(policy, "old") for policy in ("anti-affinity", "soft-affinity", "affinity")}
    for policy, host in ("anti-affinity", "roomy"), ("soft-affinity", "small"), ("affinity", "roomy"):
        nova.group(policy, members[policy], nova.server("partner", host), new_uuid())
    assert targets() == {"anti-affinity": "small", "soft-affinity": "small", "affinity": "roomy"}
    assert read_servers(nova) == set(members) and "do not exist" not in command("plan", "drain", "old.org")


def test_only_what_the_plan_touches_is_read(nova, targets, command):
    for name, vcpus in ("old", 4), ("middle", 4), ("spare", 2), ("fast", 2), ("busy", 1), ("empty", 0):
        nova.host(name, vcpus, traits=[AVX] if name in ("middle", "fast") else [])
    assert "complete: 0 moves" in command("plan", "drain", "old.org") and not nova.calls
    nova.server("large", "old", 4)
    nova.server("in the way", "middle", 2, specs={f"trait:{AVX}": "required"})
    nova.server("bystander", "busy")
    assert targets() == {"in the way": "fast", "large": "middle"}
    assert read_servers(nova) == {"large", "in the way"} and not any("/detail" in call for call in nova.calls)


def test_a_plan_is_not_impossible_by_a_guess_about_unread_servers(nova, targets, command, monkeypatch):
    nova.host("old", 4), nova.host("middle", 4), nova.host("spare", 2)
    nova.aggregate("middle")
    nova.server("large", "old", 4), nova.server("in the way", "middle", 2)
    assert targets() == {"in the way": "spare", "large": "middle"}
    monkeypatch.setattr(planning, "_READ_WHOLE", 1)
    assert "were not read" in command("plan", "drain", "old.org", status=3)


def test_only_an_immovable_server_proves_that_a_plan_is_impossible(nova, command, monkeypatch):
    nova.host("old", 4), nova.host("immovable", 4)
    large = nova.server("large", "old", 4)
    nova.server("in the way", "immovable", 2)
    monkeypatch.setattr(planning, "_READ_WHOLE", 1)
    [stuck] = command("plan", "drain", "old.org", "--format", "json", status=3)["stuck"]
    assert "immovable.org comes nearest" in stuck["reason"] and not stuck["immovable"]
    command("constraints", "set", large, "--no-movable")
    [stuck] = command("plan", "drain", "old.org", "--format", "json", status=2)["stuck"]
    assert stuck["immovable"]


def test_a_reason_names_the_hosts_that_a_server_needs_or_must_avoid(nova, targets, monkeypatch):
    nova.host("old"), nova.host("theirs")
    nova.aggregate("theirs", filter_tenant_id="a")
    nova.aggregate("old", disk="ssd")
    nova.server("fast", "old", specs={"aggregate_instance_extra_specs:disk": "ssd"})
    monkeypatch.setattr(planning, "_MOST_AGGREGATES", 0)
    reason = targets(status=2)["fast"]
    assert "a host among old.org" in reason and "a host other than theirs.org" in reason and "for-nova" not in reason


def test_many_servers_are_read_in_pages_with_progress(nova, command, monkeypatch):
    monkeypatch.setattr(reading, "FEW", 2)
    monkeypatch.setattr(reading, "_TOLD_EVERY", 2)
    nova.page = 2
    nova.host("old"), nova.host("new")
    servers = [nova.server(f"s{at}", "old") for at in range(5)]
    for members in servers[:1], servers[1:2], servers[3:]:
        nova.group("anti-affinity", *members)
    printed = command("plan", "drain", "old.org", status=2)
    assert "4 moves; 1 consumer stuck" in printed and "server group" in printed and "4 of 5" in printed
    assert not read_servers(nova) and sum("servers/detail" in call for call in nova.calls) == 3


def test_survive_asks_whether_servers_could_be_evacuated(nova, command):
    nova.host("a"), nova.host("b")
    servers = (
        nova.server("asleep", "a", state="suspended"),
        nova.server("card", "b", specs={"pci_passthrough:alias": "x"}),
    )
    command("plan", "survive")
    nova.group("anti-affinity", *servers)
    assert "fail: 2" in command("plan", "survive", status=2)


def test_apply_prints_what_nova_would_accept(nova, command):
    nova.host("old"), nova.host("new")
    live, cold = nova.server("live", "old"), nova.server("cold", "old", state="stopped")
    printed = command("plan", "drain", "old.org", "--apply", status=4)
    assert f"--live-migration --wait --host new {live}\n" in printed
    assert f"2.56 --wait --host new {cold} && openstack server migration confirm {cold}\n" in printed


def test_a_nova_that_is_absent_old_or_refusing(nova, command):
    nova.host("old"), nova.host("new")
    nova.server("web", "old")
    drain = ("plan", "drain", "old.org")
    assert "Nova's rules were not read" in command(*drain, cloud="no-nova")
    nova.version = "2.60"
    assert "2.84 is needed" in command(*drain, status=1)
    nova.before = lambda request: 403
    printed = command(*drain, "--execute", status=1)
    assert (
        "It says no. To plan without Nova's rules, add --no-nova. (HTTP 403)" in printed
        and not nova.api.get("/cordons")["cordons"]
    )


def test_leaks(nova, command, session_database):
    host = nova.host("old")
    live = [
        nova.server("a", "old"),
        nova.server("b", "old", state="soft-delete"),
        nova.server("c", "old", **{STATE: None}),
    ]
    records = {status: nova.record(live[0], status, "old")["uuid"] for status in ("finished", "completed", "error")}
    nova.deleted, stranger, young = [new_uuid(), new_uuid()], new_uuid(), new_uuid()
    nova.deleted.append(young)
    for uuid in *records.values(), *nova.deleted, stranger:
        nova.api.claim({host: {"VCPU": 1}}, uuid, consumer_type="unknown")
        make_older(SimpleNamespace(database=session_database[1]), uuid, 0 if uuid == young else 7200)

    def verdicts(*words):
        found = command("leaks", "find", "--format", "json", *words, status=2)
        assert found["live"] == 3
        kept = ({one["consumer"]["uuid"] for one in found[kind]} for kind in ("doubtful", "spared"))
        return [{one["uuid"] for one in found["leaked"]}, *kept]

    leaked, spared = {records["completed"], *nova.deleted[:2]}, {records["finished"], young}
    assert verdicts() == [leaked, {records["error"], stranger}, spared]
    assert verdicts("--trust-list") == [leaked | {stranger}, {records["error"]}, spared]
    nova.services = [{"status": "UNKNOWN"}]
    assert verdicts("--trust-list") == verdicts()
    assert "is said to be gone" in command("leaks", "release", "--gone", records["finished"], status=1)
    assert "goes with a list" in command("leaks", "release", "--type", "TASK", status=1)
    command("leaks", "release", status=3)
    assert {one["uuid"] for one in nova.api.get("/consumers")["consumers"]} == {
        *live,
        *spared,
        records["error"],
        stranger,
    }
