"""The heat map and its figures."""

import re

import pytest
from playwright.sync_api import expect

from tests.external.console.pages import apply, uuid_of


def test_an_empty_service_says_what_to_do(server, page, visit):
    visit(server)
    expect(page.get_by_role("status")).to_contain_text("placement apply")
    page.get_by_role("link", name="Groups").click()
    expect(page.get_by_role("status")).to_contain_text("no node groups")
    page.goto(f"{server.url}/ui/#/host?uuid=gone")
    expect(page.get_by_role("alert")).to_contain_text("Not found")
    page.goto(f"{server.url}/ui/#/nowhere")
    expect(page.get_by_role("status")).to_contain_text("no such view")


@pytest.mark.parametrize(
    "address",
    ["host?uuid=..", "host?uuid=.", "group?uuid=..", "group?uuid=.", "host?uuid=a/..", "group?uuid=summaries"],
)
def test_a_uuid_in_the_address_is_never_read_as_a_path(server, page, visit, address):
    visit(server, f"#/{address}")
    expect(page.get_by_role("alert")).to_contain_text("Not found")


def test_fullness_is_given_in_words_and_never_rounded_to_an_end(server, page, visit):
    for name, used in {"h1": 0, "h2": 1, "h3": 999, "h10": 1000}.items():
        host = server.provider(name, VCPU=1000)
        if used:
            server.claim({host: {"VCPU": used}})
    server.provider("memory", MEMORY_MB=1)
    visit(server)
    tiles = page.get_by_role("group", name="All hosts").get_by_role("link")
    expect(tiles).to_have_text(
        ["h10% used1,000 free", "h2<1% used999 free", "h399% used1 free", "h10100% used0 free", "memoryhas none"]
    )
    expect(tiles.nth(2)).to_have_accessible_name("h3: 1 VCPU free, 999 of 1,000 used (99%)")
    expect(page.get_by_role("radio", name="VCPU")).to_have_accessible_name("VCPU 2,000 free 2,000 of 4,000 used (50%)")
    page.get_by_label("Order").select_option("Fullest first")
    expect(tiles.first).to_contain_text("h10100%")


def test_free_room_leaves_out_what_no_claim_could_get(server, page, visit):
    for name, total, used in ("shrunk", 110, 110), ("open", 3, 0), ("cordoned", 20, 0):
        host = server.provider(name, VCPU=total)
        if used:
            server.claim({host: {"VCPU": used}})
    server.call("PUT", f"/cordons/{host}", {"reason": "firmware"}, expect=200)
    server.provider("off", traits=["COMPUTE_STATUS_DISABLED"], VCPU=40)
    apply(server, {"name": "shrunk", "inventories": {"VCPU": 100}})
    visit(server)
    expect(page.locator(".heading")).to_contain_text("4 hosts · 1 disabled · 1 cordoned · 1 over capacity")
    expect(page.locator(".summary")).to_have_text("3 VCPU free · 110 of 163 used (67%)")
    tiles = page.locator(".tiles a")
    expect(tiles).to_have_text(
        ["cordoned0% used⊘ cordonedfirmware", "off0% used⊘ disabled", "open0% used3 free", "shrunk110% used0 free"]
    )
    for state, name in {"Disabled": "off", "Cordoned": "cordoned", "Over capacity": "shrunk"}.items():
        page.get_by_label("Show").select_option(state)
        expect(tiles.locator(".host")).to_have_text([name])


def test_find_matches_a_name_a_childs_name_or_a_uuid(demo, page, visit):
    visit(demo)
    for text, names in [
        ("GPU-b", ["gpu-b01", "gpu-b02"]),
        ("c02_numa1_gpu", ["gpu-c02"]),
        (uuid_of(demo, "compute-a03"), ["compute-a03"]),
        (uuid_of(demo, "gpu-a02_NUMA0")[:8], ["gpu-a02"]),
    ]:
        page.get_by_label("Find a host").fill(text)
        expect(page.locator(".tiles .host")).to_have_text(names)
    page.get_by_label("Find a host").fill("nothing")
    expect(page.get_by_role("status")).to_contain_text("No host matches")


def test_the_line_under_the_map_is_never_of_another_class(demo, page, visit):
    visit(demo)
    page.get_by_role("link", name="gpu-a01").focus()
    expect(page.locator(".readout")).to_contain_text("VCPU free")
    page.get_by_role("radio", name="PGPU").press("Space")
    expect(page.locator(".readout")).not_to_contain_text("VCPU")


def test_the_keyboard_reaches_a_hosts_tree(demo, page, visit):
    def press(key, focused):
        page.keyboard.press(key)
        expect(page.locator(":focus")).to_have_accessible_name(re.compile(focused))

    visit(demo)
    expect(page.get_by_text("24 hosts")).to_be_visible()
    for name in "Could it lose", "Find a host", "Show", "Group by", "Order", "^VCPU":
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
    expect(page.locator(".shared").locator("header a")).to_have_text(["storage-a", "addresses-a"])


def test_a_fleet_of_several_pages_is_drawn_whole(server, page, visit):
    apply(server, {"name": "host[00001:10001]", "labels": {"zone": "a"}, "inventories": {"VCPU": 8}})
    visit(server)
    expect(page.locator(".squares a")).to_have_count(10_001)
    entries = page.evaluate("history.length")
    page.locator("main input[type=search]").press_sequentially("host10001")
    expect(page.locator(".tiles a")).to_contain_text(["host10001"])
    assert page.evaluate("history.length") == entries + 1


def test_a_reserved_host_is_not_called_used_and_a_remainder_is_not_called_free(server, page, visit):
    server.provider("idle", VCPU={"total": 8, "reserved": 8})
    server.claim({server.provider("stepped", VCPU={"total": 10, "step_size": 4}): {"VCPU": 8}})
    visit(server, "#/fleet?order=fullest")
    expect(page.locator(".tiles a")).to_have_text(["stepped80% used0 free", "idlereserved0 free"])
    page.get_by_role("link", name="idle: 0 VCPU free, all reserved").click()
    expect(page.locator(".stat")).to_have_text("VCPU0 freeall reserved")
    expect(page.locator(".stock")).to_contain_text("all reserved")


@pytest.mark.parametrize("width", [360, 600, 900])
def test_a_hosts_figures_and_cordon_are_in_view_on_a_long_map(server, page, visit, width):
    name = "a" * 70
    zones = [{"name": f"h{at}-[1:8]", "labels": {"zone": f"z{at}"}} for at in range(40)]
    apply(server, {"name": name, "labels": {"zone": "a"}, "inventories": {"VCPU": 8}}, *zones)
    server.call("PUT", f"/cordons/{uuid_of(server, name)}", {"reason": "new firmware"}, expect=200)
    page.set_viewport_size({"width": width, "height": 700})
    visit(server)
    tile, readout = page.locator(".squares a").first, page.locator(".readout")
    tile.focus()
    expect(readout).to_contain_text("0 of 8 used (0%). Reason for the cordon: new firmware")
    expect(readout).to_be_in_viewport(ratio=1)
    assert readout.evaluate("one => one.scrollWidth <= one.clientWidth")
    assert tile.bounding_box()["y"] < readout.bounding_box()["y"]


def test_enter_opens_the_only_match(demo, page, visit):
    visit(demo)
    find = page.get_by_label("Find a host")
    find.fill("gpu-b")
    find.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Matching: 2 hosts")
    find.fill("c02_numa1_gpu")
    find.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("gpu-c02")
