"""The heat map, a host's tree, and node groups."""

import re

from playwright.sync_api import expect

from tests import groups


def apply(server, *providers):
    server.call("POST", "/fleet", {"providers": providers}, expect=200)


def test_an_empty_service_says_what_to_do(server, page, visit):
    visit(server)
    expect(page.get_by_role("status")).to_contain_text("placement apply")
    page.get_by_role("link", name="Node groups").click()
    expect(page.get_by_role("status")).to_contain_text("no node groups")
    page.goto(f"{server.url}/ui/#/host?uuid=gone")
    expect(page.get_by_role("alert")).to_contain_text("Not found")
    page.goto(f"{server.url}/ui/#/nowhere")
    expect(page.get_by_role("status")).to_contain_text("no such view")


def test_fullness_is_given_in_words_and_never_rounded_to_an_end(server, page, visit):
    for name, used in {"h1": 0, "h2": 1, "h3": 999, "h10": 1000}.items():
        host = server.provider(name, VCPU=1000)
        if used:
            server.claim({host: {"VCPU": used}})
    server.provider("memory", MEMORY_MB=1)
    visit(server)
    tiles = page.get_by_role("group", name="All hosts").get_by_role("link")
    expect(tiles).to_have_text(["h10%", "h2<1%", "h399%", "h10100%", "memorynone"])
    expect(tiles.nth(2)).to_have_accessible_name("h3: 99% full, 999 of 1,000 VCPU")
    expect(page.get_by_role("radio", name="VCPU")).to_have_accessible_name("VCPU 50% 2,000 of 4,000")
    page.get_by_label("Order").select_option("Fullest first")
    expect(tiles.first).to_have_text("h10100%")


def test_the_address_keeps_the_maps_settings(demo, page, visit):
    visit(demo)
    page.get_by_role("radio", name="PGPU").check()
    page.get_by_label("Group by").select_option("rack")
    page.get_by_label("Find a host").fill("GPU-b")
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(["rack=b3"])
    expect(page.get_by_role("link", name="gpu-b01")).to_have_accessible_name(re.compile("of 4 PGPU"))
    page.get_by_label("Find a host").fill("nothing")
    expect(page.get_by_role("status")).to_contain_text("No host has such a name")


def test_the_keyboard_reaches_a_hosts_tree(demo, page, visit):
    def press(key, focused):
        page.keyboard.press(key)
        expect(page.locator(":focus")).to_have_accessible_name(re.compile(focused))

    visit(demo)
    expect(page.get_by_text("24 hosts")).to_be_visible()
    for name in "Find a host", "Group by", "Order", "^VCPU":
        press("Tab", name)
    press("ArrowRight", "^MEMORY_MB")
    press("Tab", "compute-a01.*MEMORY_MB")
    press("ArrowRight", "compute-a02")
    press("ArrowDown", "compute-a05")
    press("End", "gpu-a02")
    expect(page.locator(".readout")).to_contain_text("gpu-a02")
    press("Tab", "addresses-a")
    press("Shift+Tab", "gpu-a02")
    page.keyboard.press("Enter")

    cell = page.get_by_role("group", name="gpu-a02_NUMA0", exact=True)
    expect(cell).to_contain_text("HW_NUMA_ROOT")
    expect(cell).to_contain_text("total 32 · allocation_ratio 4")
    expect(cell.get_by_role("group")).to_have_count(4)
    expect(page.locator(".shared").get_by_role("link")).to_have_text(["storage-a", "addresses-a"])


def test_a_fleet_of_several_pages_is_drawn_whole(server, page, visit):
    apply(server, {"name": "host[00001:10001]", "labels": {"zone": "a"}, "inventories": {"VCPU": 8}})
    visit(server)
    expect(page.locator(".squares a")).to_have_count(10_001)
    page.get_by_label("Find a host").fill("host10001")
    expect(page.locator(".tiles a")).to_have_text(["host100010%"])


def test_a_wide_tree_is_drawn_in_steps(server, page, visit):
    apply(server, {"name": "wide", "children": [{"name": "vf[001:100]", "inventories": {"SRIOV_NET_VF": 1}}]})
    visit(server)
    page.get_by_role("link", name="wide").click()
    page.get_by_role("button", name="Show more (36 left)").click()
    expect(page.get_by_role("group", name="vf")).to_have_count(100)


def test_a_group_shows_its_members_by_domain_and_those_that_are_missing(server, page, visit):
    apply(server, *({"name": f"host-{zone}", "labels": {"zone": zone}, "inventories": {"VCPU": 8}} for zone in "ab"))
    body = {"name": "data", "node_count": 4, "request": "resources=VCPU:2", "spread": {"label": "zone"}}
    members = server.call("POST", "/node_groups", body, expect=201).json["members"]
    visit(server, "#/groups")
    expect(page.get_by_text("✓ 4 members")).to_be_visible()
    expect(page.get_by_role("group", name="zone=b")).to_contain_text("host-b × 2")  # noqa: RUF001

    for member in members:
        if member["domain"] == "b":
            server.call("DELETE", f"/allocations/{member['consumer_uuid']}", expect=204)
    page.reload()
    expect(page.get_by_text("2 of 4 members missing")).to_be_visible()
    expect(page.get_by_role("group", name="zone=b")).to_contain_text("0 members")


def test_groups_come_a_page_at_a_time(server, page, visit):
    server.provider(VCPU=100)
    for at in range(21):
        server.call(
            "POST", "/node_groups", {"name": f"g{at}", "node_count": 1, "request": "resources=VCPU:1"}, expect=201
        )
    visit(server, "#/groups")
    page.get_by_role("button", name="Show more groups").click()
    expect(page.get_by_role("group", name="Anywhere")).to_have_count(21)


def test_a_group_whose_members_were_moved_together_is_not_shown_as_healthy(server, page, visit):
    fleet = groups.zones(server, a=[8, 8])
    for member in groups.create(server, 2, spread={"max_per_host": 1})["members"]:
        groups.move(server, member, {fleet["a0"]: {"VCPU": 2}})
    visit(server, "#/groups")
    expect(page.locator(".group .verdict")).to_have_text("✕ 1 violation")
    expect(page.locator(".group")).to_contain_text("max_per_host: The limit is 1, but a0 has 2.")
