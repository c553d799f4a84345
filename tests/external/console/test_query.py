"""Candidates on their trees, capacity, and the reason for an empty answer."""

import pytest
from playwright.sync_api import expect

from tests import groups, harness
from tests.external.console.pages import apply, region, rows, run_shown_command

URL = "http://elsewhere/placement/allocation_candidates?resources=VCPU%3A1%2CMEMORY_MB%3A2&limit=1"
GPU_QUERY = "resources_CPU=VCPU:1&resources_GPU=PGPU:1&same_subtree=_CPU,_GPU&group_policy=none&resources=DISK_GB:10"


def test_every_example_has_its_answer_on_the_demo_fleet(demo, page, visit):
    verdicts = {
        "A plain VM": "Fits",
        "Too much memory": "Impossible",
        "CPUs, GPU and NIC on one cell": "Fits",
        "Three GPUs on one cell": "Impossible",
        "Two NUMA cells": "Fits",
        "Wider than a cell": "Fits",
        "Any four GPUs": "Fits",
    }
    visit(demo, "#/query")
    expect(page.locator(".example")).to_have_count(len(verdicts))
    for title, verdict in verdicts.items():
        page.get_by_role("link", name=title).click()
        expect(page.locator(".verdict")).to_contain_text(verdict)
        expect(page.locator("[aria-busy], [role=alert]")).to_have_count(0)


def test_the_marked_providers_are_those_of_the_chosen_candidate(demo, page, visit):
    names = {one["uuid"]: one["name"] for one in demo.get("/resource_providers")["resource_providers"]}
    visit(demo, f"#/query?{GPU_QUERY}&limit=3")
    expect(page.get_by_role("radio")).to_have_count(4)
    page.get_by_role("radio").nth(1).check()
    for candidate in demo.candidates(f"{GPU_QUERY}&limit=3"):
        marked = [box.get_attribute("aria-label") for box in page.locator(".serving").all()]
        assert sorted(marked) == sorted(names[uuid] for uuid in candidate)
        expect(page.locator(".shared .serving")).to_contain_text("takes 10")
        page.keyboard.press("ArrowRight")


def test_a_candidate_may_be_only_pools(demo, page, visit):
    visit(demo, "#/query?resources=DISK_GB:10,IPV4_ADDRESS:1")
    expect(page.locator(".serving")).to_have_count(2)


def test_capacity_is_counted_by_a_label(demo, page, visit):
    capacity = demo.get(f"/allocation_candidates/capacity?{GPU_QUERY}&by=rack")
    visit(demo, f"#/query?{GPU_QUERY}")
    expect(region(page, "Capacity")).to_contain_text(f"{capacity['fits']} more fit")
    expect(region(page, "Capacity")).to_contain_text("PGPU runs out first")
    page.get_by_label("Count by").select_option("rack")
    page.reload()
    expect(page.locator(".share", has_text="rack=a3").locator("strong")).to_have_text(str(capacity["by"]["a3"]["fits"]))


def test_no_candidates_shows_the_funnel_and_the_conflict(demo, page, visit):
    visit(demo, "#/query?resources=VCPU:1,PGPU:1&root_required=!HW_CPU_X86_AVX512F")
    conflict = ["resources=PGPU:1", "root_required=!HW_CPU_X86_AVX512F"]
    expect(page.get_by_role("list", name="Conflict").get_by_role("listitem")).to_have_text(conflict)
    expect(page.get_by_role("row", name="conflict").locator("code")).to_have_text(conflict)
    expect(page.get_by_role("row").last.get_by_role("cell")).to_have_text(["24", "0"])
    expect(page.locator(".nearest")).to_contain_text("HW_CPU_X86_AVX512F")


def test_what_is_pasted_becomes_an_address(demo, page, visit):
    visit(demo, "#/query")
    box = page.get_by_label("Query string")
    for pasted in f"<{URL}>", f"({URL})", f"{URL}, status=200", f'{{"message": "\\"GET {URL}\\" 200"}}':
        box.fill(pasted)
        page.keyboard.press("Enter")
        expect(box).to_have_value("resources=VCPU:1,MEMORY_MB:2&limit=1")
        expect(page).to_have_url(f"{demo.url}/ui/#/query?resources=VCPU:1,MEMORY_MB:2&limit=1")
        expect(page.get_by_text("Showing the first 1; there are more candidates")).to_be_visible()
        expect(box).to_be_focused()
    box.fill("Does it fit?")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No query found")
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_wrapped_url_is_read_whole(demo, page, visit):
    visit(demo, "#/query")
    page.get_by_label("Query string").fill(
        "http://elsewhere/allocation_candidates?resources=VCPU:1,MEMORY_MB:99\n  99999&limit=1"
    )
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Impossible")
    expect(page.get_by_label("Query string")).to_have_value("resources=VCPU:1,MEMORY_MB:9999999&limit=1")


def test_values_that_share_a_pool_show_what_each_could_take_alone(server, page, visit):
    pool = {"name": "pool", "traits": groups.POOL, "labels": {"zone": "a"}, "inventories": {"DISK_GB": 1}}
    hosts = [{"name": rack, "labels": {"zone": "a", "rack": rack}, "inventories": {"VCPU": 8}} for rack in "xy"]
    apply(server, pool, *hosts)
    visit(server, "#/query?resources=VCPU:1,DISK_GB:1&by=rack")
    expect(page.locator(".share")).to_have_text(["rack=x1at most 1", "rack=y0at most 1"])
    expect(region(page, "Capacity")).to_contain_text("They draw on a shared pool")


def test_the_claims_host_and_runners_up_are_those_of_a_dry_run(demo, page, visit):
    visit(demo, "#/query?resources=VCPU:4")
    for strategy in "pack", "spread":
        body = {"request": "resources=VCPU:4", "strategy": strategy}
        preview = demo.call("POST", "/claims?dry_run=true", body, expect=200).json
        page.get_by_label("Strategy").select_option(strategy)
        claim = region(page, "A claim would get")
        expect(claim).to_contain_text(preview["why"])
        expect(claim.get_by_role("link")).to_have_text(
            [one["root_provider_name"] for one in [preview, *preview["runners_up"]]]
        )
        (cell,) = preview["allocations"]
        expect(page.locator(".serving")).to_have_attribute("aria-label", preview["provider_names"][cell])


def test_room_on_a_disabled_host_is_not_promised_to_a_claim(server, page, visit):
    server.provider("off", traits=["COMPUTE_STATUS_DISABLED"], VCPU=8)
    visit(server, "#/query?resources=VCPU:1")
    expect(page.locator(".candidate")).to_have_text(["1 offdisabled"])
    expect(page.locator(".candidates")).to_contain_text("claims pass disabled hosts by")
    expect(region(page, "A claim would get")).to_contain_text("No host")
    page.get_by_role("link", name="Leave them out").click()
    expect(page.locator(".verdict")).to_contain_text("Impossible")


def test_when_nothing_fits_the_moves_or_evictions_that_make_room_are_shown(server, page, visit):
    for name in "ab":
        server.claim({server.provider(name, VCPU=8): {"VCPU": 3}}, consumer_type="TASK")
    visit(server, "#/query?resources=VCPU:8")
    expect(region(page, "Making room")).to_contain_text("✓ 1 moveThen it fits on")
    expect(rows(page, "moves")).to_have_count(1)
    run_shown_command(page, "rewrite the allocations")
    page.reload()
    run_shown_command(page, "Claim it")
    page.reload()
    expect(region(page, "Making room")).to_contain_text("Only evictions would make room")
    page.get_by_label("May evict", exact=True).fill("task")
    expect(rows(page, "evictions")).to_have_count(2)
    expect(page.get_by_role("group", name="may evict")).to_contain_text("--evictable TASK --apply")


@pytest.mark.parametrize(("query", "cause"), [("resources=VCPUS:1", "VCPUS"), ("resources=VCPU:1&limit=x", "'x'")])
def test_a_bad_query_shows_the_servers_reason(demo, page, visit, query, cause):
    visit(demo, f"#/query?{query}")
    expect(page.get_by_role("alert")).to_contain_text(cause)
    expect(page.get_by_label("Query string")).to_have_value(query)


def test_a_suggested_query_can_be_followed(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:2")
    expect(page.get_by_role("heading", name="This query fits")).to_be_visible()
    page.locator(".suggestion").click()
    expect(page.locator(".verdict")).to_contain_text("Fits")


def test_a_query_that_only_a_cordon_stops_is_not_said_to_exceed_the_fleet(server, page, visit):
    server.call("PUT", f"/cordons/{server.provider(VCPU=8)}", {"reason": "firmware"}, expect=200)
    visit(server, "#/query?resources=VCPU:1")
    expect(page.locator(".cause header")).to_contain_text("while the cordons stand")
    page.goto(f"{server.url}/ui/#/query?resources=VCPU:9")
    expect(page.locator(".cause header")).to_contain_text("even in an empty fleet")


@pytest.mark.parametrize(
    ("rest", "readings"),
    [("\n1 of 3 hosts", ["VCPU:2", "VCPU:21"]), (" MEMORY_MB:512", ["VCPU:2,MEMORY_MB:512", "VCPU:2"])],
)
def test_text_that_has_two_readings_is_asked_about(demo, page, visit, rest, readings):
    visit(demo, "#/query?strategy=pack")
    page.get_by_label("Query string").fill(f"http://elsewhere/allocation_candidates?resources=VCPU:2{rest}")
    page.keyboard.press("Enter")
    offered = page.get_by_role("alert").get_by_role("link")
    expect(offered).to_have_text([f"resources={one}" for one in readings])
    offered.first.click()
    expect(page).to_have_url(f"{demo.url}/ui/#/query?resources={readings[0]}&strategy=pack")


def test_disabled_hosts_are_noted_exactly_when_the_server_counted_them(server, page, visit):
    for name, traits in ("on", []), ("off", ["COMPUTE_STATUS_DISABLED"]):
        server.provider(f"{name}_cell", server.provider(name, traits=traits), VCPU=2)
    visit(server, "#/query?resources=VCPU:1&required=!COMPUTE_STATUS_DISABLED")
    capacity = region(page, "Capacity")
    expect(capacity).to_contain_text("disabled hosts, which claims do not use: off")
    page.get_by_role("link", name="Leave them out").click()
    expect(capacity).to_contain_text("2 more fit")
    expect(capacity).not_to_contain_text("disabled")


def test_the_types_whose_eviction_would_make_room_are_offered(server, page, visit):
    host = server.provider(VCPU=8)
    server.claim({host: {"VCPU": 4}}, consumer_type="TASK")
    body = {"allocations": {host: {"resources": {"VCPU": 4}}}, "project_id": "p", "user_id": "u"}
    server.call("PUT", f"/allocations/{harness.new_uuid()}", body, version="1.12", expect=204)
    visit(server, "#/query?resources=VCPU:8")
    offered = page.get_by_role("group", name="Allow evicting").get_by_role("button")
    expect(offered).to_have_text(["TASK", "Consumers without a type"])
    offered.last.click()
    expect(offered).to_have_text(["TASK"])
    offered.click()
    expect(rows(page, "evictions")).to_have_count(2)
    expect(page.get_by_label("May evict", exact=True)).to_have_value("unknown,TASK")


def test_a_command_that_may_evict_says_so_although_the_plan_only_moves(server, page, visit):
    for name in "ab":
        server.claim({server.provider(name, VCPU=8): {"VCPU": 3}}, consumer_type="TASK")
    visit(server, "#/query?resources=VCPU:8&evict=TASK")
    expect(rows(page, "moves")).to_have_count(1)
    expect(page.get_by_role("group", name="may evict consumers of the type TASK")).to_contain_text("--evictable TASK")
    page.get_by_label("May evict", exact=True).fill("")
    expect(page.get_by_role("group", name="rewrite the allocations")).not_to_contain_text("evict")


def test_a_suggestion_and_an_example_keep_the_views_settings(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:2&strategy=pack&by=rack")
    for link in page.locator(".suggestion"), page.get_by_role("link", name="A plain VM"):
        link.click()
        expect(page.get_by_label("Strategy")).to_have_value("pack")
        expect(page.get_by_label("Count by")).to_have_value("rack")


def test_refresh_keeps_an_edit_and_a_link_drops_it(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:1")
    box = page.get_by_label("Query string")
    box.fill("resources=PGPU:1,VCP")
    for _ in range(2):
        with page.expect_response("**/allocation_candidates?*"):
            page.get_by_role("button", name="Refresh").click()
        expect(box).to_have_value("resources=PGPU:1,VCP")
    page.get_by_role("link", name="Clusters").click()
    page.go_back()
    expect(box).to_have_value("resources=PGPU:1")


@pytest.mark.parametrize(
    ("query", "chips"),
    [
        ("resources=VCPU:1", {"h a", "h b"}),
        (
            "resources1=VCPU:1&resources2=VCPU:2&group_policy=isolate",
            {"h a (1, 1\xa0VCPU) + b (2, 2\xa0VCPU)", "h a (2, 2\xa0VCPU) + b (1, 1\xa0VCPU)"},
        ),
    ],
)
def test_candidates_on_one_host_are_told_apart(server, page, visit, query, chips):
    host = server.provider("h")
    for cell in "ab":
        server.provider(f"h_{cell}", host, VCPU=4)
    visit(server, f"#/query?{query}")
    expect(page.locator(".candidate")).to_have_count(3)
    assert {text[2:] for text in page.locator(".candidate").all_text_contents()[1:]} == chips
