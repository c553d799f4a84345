"""Leaving a view ends its requests, and the server then stops its work for them."""

import re

from playwright.sync_api import expect

from tests import groups, harness
from tests.external.console.pages import hold, uuid_of
from tests.wsgi.test_background import background_processes, with_an_endless_plan


def test_every_view_ends_its_requests_when_it_is_left(demo, page, visit):
    host = uuid_of(demo, "gpu-a01")
    consumer = demo.get(f"/consumers?in_tree={host}")["consumers"][0]["uuid"]
    visit(demo, "#/query")
    for address, path in [
        ("fleet", "provider_trees"),
        (f"host?uuid={host}", "plans/drain"),
        (f"consumer?uuid={consumer}", "events"),
        ("failures", "plans/survive"),
        ("rebalance", "plans/rebalance"),
        ("roll", "plans/rolling"),
        ("query?resources=VCPU:1", "allocation_candidates/capacity"),
        ("query?resources=VCPU:9999", "allocation_candidates/explain"),
        ("groups", "node_groups/summaries"),
        (f"group?uuid={host}", f"node_groups/{host}"),
        ("clusters", "clusters"),
        ("cluster?name=a&project=p", "node_groups"),
        ("search?q=gpu", "search"),
    ]:
        waiting = hold(page, re.compile(rf"{re.escape(demo.url)}/{path}(\?|$)"))
        page.goto(f"{demo.url}/ui/#/{address}")
        route = waiting()
        with page.expect_event("requestfailed", lambda request, route=route: request == route.request):
            page.get_by_role("navigation").get_by_role("link", name="Query").click()
        route.abort()


def test_the_server_stops_the_plan_of_a_view_that_is_left(database_url, tmp_path, page, visit):
    with harness.running_server(database_url, tmp_path) as server:
        groups.zones(server, a=[8, 8])
        pid = with_an_endless_plan(server)
        with page.expect_response("**/aggregates?*"):
            visit(server, "#/failures")
        page.wait_for_timeout(500)  # nothing shows that the plan's request has reached the stopped process
        assert pid in background_processes(server)
        page.get_by_role("link", name="Fleet").click()
        expect(page.get_by_text("2 hosts").first).to_be_visible()
        harness.eventually(lambda: pid not in background_processes(server))


def test_a_page_that_is_kept_for_the_back_button_ends_its_requests_and_reads_again(demo, page, visit):
    waiting = hold(page, "**/plans/survive")
    visit(demo, "#/failures")
    route = waiting()
    with page.expect_event("requestfailed"):
        page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    route.abort()
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    expect(page.get_by_text("Losses survived")).to_be_visible()
