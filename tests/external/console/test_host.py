"""A host, its consumers, and the commands that the console shows for them."""

import re

from playwright.sync_api import expect

from tests import claims, harness
from tests.external.console.pages import apply, region, rows, run_shown_command, uuid_of


def test_consumers_stand_on_what_they_hold_with_owner_age_and_lease(server, page, visit):
    host = server.provider("host")
    cell = server.provider("host_cell", host, VCPU=8)
    server.provider("host_gpu", cell, PGPU=1)
    body = {"request": "resources=VCPU:2,PGPU:1", "ttl": 3000, "project_id": "web", "user_id": "ci"}
    uuid = server.call("POST", "/claims", body, expect=201).json["consumer_uuid"]
    page.clock.install(time=0)  # the server's clock counts, not the browser's
    visit(server, f"#/host?uuid={host}")
    expect(page.get_by_role("group", name="host_gpu").locator(".holder")).to_have_text(f"{uuid[:8]} web1 PGPU")
    cells = [uuid[:8], "CLAIM", "web / ci", re.compile(r"^\d+\ss$"), re.compile(r"ends in (49|50)\smin")]
    expect(rows(page, "consumers").locator("td")).to_have_text([*cells, "cell 2 VCPUgpu 1 PGPU"])
    expect(page.locator(".event").first).to_contain_text(uuid)
    expect(rows(page, "stuck")).to_contain_text(uuid[:8])
    page.clock.fast_forward(3_100_000)
    expect(rows(page, "consumers")).to_contain_text("ended, unless renewed")

    rows(page, "consumers").get_by_role("link").click()
    expect(rows(page, "holdings")).to_have_text(["host_cell2 VCPU", "host_gpu1 PGPU"])
    run_shown_command(page, "Release it")
    page.get_by_role("button", name="Refresh").click()
    expect(page.get_by_text("It holds nothing")).to_be_visible()
    expect(page.locator(".event").first).to_contain_text("consumer.deleted")


def test_the_drain_is_the_apis_plan(demo, page, visit):
    host = uuid_of(demo, "compute-a02")
    plan = demo.call("POST", "/plans/drain", {"hosts": [host], "keep_labels": ["zone"]}, expect=200).json
    visit(demo, f"#/host?uuid={host}")
    page.get_by_label("Moves stay in").select_option("zone")
    expect(rows(page, "moves").locator("[data-title=To]")).to_have_text([move["to_name"] for move in plan["moves"]])
    expect(region(page, "Draining it")).to_contain_text("plan drain compute-a02 --keep-label zone --apply")


def test_shown_commands_work_whatever_the_name(server, page, visit):
    visit(server)
    for name in "it's $(echo x) `a`; b", "--help":
        host = server.provider(name, VCPU=1)
        page.goto(f"{server.url}/ui/#/host?uuid={host}")
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        run_shown_command(page, "First keep new work off it")
        assert server.get(f"/provider_trees/{host}")["cordon"] == "maintenance"
    page.reload()
    expect(region(page, "Cordon")).to_contain_text(re.compile(r"Cordoned: maintenanceBy admin, \d+\ss ago"))
    expect(page.locator(".stat")).to_contain_text("0 free")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    region(page, "Cordon").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == f"placement --url {server.url} cordon remove {host}"


def test_a_wide_tree_is_drawn_in_steps_and_a_sought_child_is_among_the_first(server, page, visit):
    apply(server, {"name": "wide", "children": [{"name": "vf[001:100]", "inventories": {"SRIOV_NET_VF": 1}}]})
    visit(server, f"#/host?uuid={uuid_of(server, 'vf100')}")
    expect(page.locator(".serving")).to_have_attribute("aria-label", "vf100")
    page.get_by_role("button", name="Show more (36 left)").click()
    page.reload()
    expect(page.get_by_role("group", name="vf")).to_have_count(100)


def test_a_pool_with_more_consumers_than_a_page_says_so(server, page, visit):
    pool = server.provider("pool", traits=["MISC_SHARES_VIA_AGGREGATE"], DISK_GB=2000)
    body = {"name": "disks", "node_count": 1001, "request": "resources=DISK_GB:1"}
    server.call("POST", "/node_groups", body, expect=201)
    visit(server, f"#/host?uuid={pool}")
    expect(region(page, "Consumers")).to_contain_text("1,000 consumers on this page")
    expect(region(page, "Draining it")).to_have_count(0)
    page.get_by_role("link", name="Next page of consumers").click()
    expect(rows(page, "consumers")).to_have_count(1)


def test_the_moves_of_a_drain_that_cannot_finish_are_called_a_part(server, page, visit):
    host = server.provider("full", VCPU=8)
    server.provider("small", VCPU=2)
    for amount in 2, 6:
        server.claim({host: {"VCPU": amount}})
    visit(server, f"#/host?uuid={host}")
    expect(region(page, "Draining it")).to_contain_text("No plan exists1 consumer would stay.")
    expect(region(page, "Draining it")).to_contain_text("1 move can still be made, which would do only part of it.")


def test_a_consumers_constraints_come_with_their_violations(server, page, visit):
    uuids = claims.fleet(server, *(claims.hosts(zone, {"zone": zone}, VCPU=8) for zone in "ab"))
    uuid = harness.new_uuid()
    server.claim({uuids["a"]: {"VCPU": 1}}, uuid)
    visit(server, f"#/consumer?uuid={uuid}")
    constraints = region(page, "Constraints")
    expect(constraints).to_contain_text("no constraints")
    stated = {
        "requires": "root_member_of=zone=b",
        "apart": {"key": "web", "label": "zone", "most": 2},
        "movable": False,
    }
    (violation,) = server.call("PUT", f"/consumers/{uuid}/constraints", stated, expect=200).json["violations"]
    page.reload()
    expect(constraints.locator(".violation")).to_have_text(f"requires: {violation['detail']}")
    expect(constraints.locator("dd")).to_have_text(
        ["root_member_of=zone=b", "web, by zone · up to 2 may share", "no, plans do not move it"]
    )


def test_the_tree_shows_cordoned_devices_and_attributes(server, page, visit):
    gpu = {"name": "{parent}_gpu", "inventories": {"PGPU": 1}, "attributes": {"pci_address": "<b>0000:3b"}}
    apply(server, {"name": "h", "children": [{"name": "cell[0:1]", "children": [gpu]}]})
    server.call("PUT", f"/cordons/{uuid_of(server, 'cell0')}", {"reason": "ECC errors"}, expect=200)
    visit(server, "#/host?name=h")
    expect(page.locator(".cordoned > p")).to_have_text(["⊘ cordoned ECC errors", "⊘ cordoned with its parent"])
    expect(page.get_by_role("group", name="cell1_gpu").locator(".attributes")).to_have_text("pci_address<b>0000:3b")
    run_shown_command(page, "Lift the cordon of cell0")
    assert server.get("/cordons")["cordons"] == []
