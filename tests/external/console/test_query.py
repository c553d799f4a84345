"""Candidates on their trees, capacity, and the reason for an empty answer."""

import pytest
from playwright.sync_api import expect

GPU_QUERY = "resources_CPU=VCPU:1&resources_GPU=PGPU:1&same_subtree=_CPU,_GPU&group_policy=none&resources=DISK_GB:10"


def test_every_example_has_its_answer_on_the_demo_fleet(demo, page, visit):
    verdicts = {
        "A plain VM": "Fits",
        "Too much memory": "Impossible",
        "CPUs, GPU and NIC on one cell": "Fits",
        "Three GPUs on one cell": "Impossible",
        "Two NUMA cells": "Fits",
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
    expect(page.get_by_role("radio")).to_have_count(3)
    page.get_by_role("radio").first.focus()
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
    expect(page.locator(".capacity")).to_contain_text(f"{capacity['fits']} more fit")
    expect(page.locator(".capacity")).to_contain_text("PGPU runs out first")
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


@pytest.mark.parametrize(
    "pasted",
    [
        " '?resources=VCPU:1,MEMORY_MB:2\n  &limit=1' ",
        "http://127.0.0.1/placement/allocation_candidates?resources=VCPU%3A1%2CMEMORY_MB%3A2&limit=1",
        'INFO "GET /allocation_candidates?resources=VCPU%3A1%2CMEMORY_MB%3A2&limit=1" status: 200 len: 53',
    ],
)
def test_what_is_pasted_becomes_an_address(demo, page, visit, pasted):
    visit(demo, "#/query")
    page.get_by_label("Query string").fill(pasted)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"{demo.url}/ui/#/query?resources=VCPU:1,MEMORY_MB:2&limit=1")
    expect(page.get_by_text("1 candidate")).to_be_visible()
    expect(page.get_by_label("Query string")).to_be_focused()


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
