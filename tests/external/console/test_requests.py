"""Requests that fail, hang or are overtaken."""

import pytest
from playwright.sync_api import expect

from tests.external.console.pages import hold, region, settled, uuid_of


def test_loading_then_a_lost_connection_then_another_try(demo, page, visit):
    fleet = hold(page, "**/provider_trees?*")
    visit(demo)
    expect(page.get_by_role("status")).to_have_text("Loading the fleet…")
    fleet().abort()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("24 hosts")).to_be_visible()


def test_a_server_that_hangs_is_given_up_on(demo, page, visit):
    page.clock.install()
    fleet = hold(page, "**/provider_trees?*")
    visit(demo)
    route = fleet()
    page.clock.fast_forward(31_000)
    expect(page.get_by_role("alert")).to_contain_text("No answer came within 30 seconds")
    route.abort()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("24 hosts")).to_be_visible()


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [(200, "<html>Sign in</html>", "not the service's JSON"), (504, "<html>", "HTTP 504"), (200, "{}", "went wrong")],
)
def test_an_answer_that_is_not_ours(demo, page, visit, status, body, said):
    page.route("**/provider_trees/*", lambda route: route.fulfill(status=status, body=body), times=1)
    visit(demo, f"#/host?uuid={uuid_of(demo, 'gpu-a01')}")
    expect(page.get_by_role("alert")).to_contain_text(said)
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("gpu-a01")


def test_one_part_fails_alone_and_is_tried_again_alone(demo, page, visit):
    page.route("**/consumers?*", lambda route: route.abort(), times=1)
    visit(demo, f"#/host?uuid={uuid_of(demo, 'gpu-a01')}")
    consumers = region(page, "Consumers")
    expect(consumers.get_by_role("alert")).to_contain_text("Could not load the consumers")
    expect(region(page, "Draining it")).to_contain_text("would empty it")
    consumers.get_by_role("button", name="Try again").click()
    expect(consumers).to_contain_text("2 consumers")
    expect(consumers).to_be_focused()


def test_a_claim_that_cannot_be_previewed_leaves_the_candidates(demo, page, visit):
    page.route("**/claims?*", lambda route: route.abort())
    page.route("**/aggregates?*", lambda route: route.abort())
    visit(demo, "#/query?resources=PGPU:1")
    expect(region(page, "A claim would get").get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("radio", name="1 gpu").first).to_be_checked()
    expect(page.get_by_label("Count by")).to_contain_text("Labels could not be read")
    expect(region(page, "Capacity")).to_contain_text("more fit")


def test_an_overtaken_answer_is_never_shown(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:1")
    capacity = region(page, "Capacity")
    expect(capacity).to_contain_text("zone=a")
    by_rack = hold(page, "**/capacity?*by=rack")
    page.get_by_label("Count by").select_option("rack")
    late = by_rack()
    expect(capacity).not_to_contain_text("zone=a")
    with page.expect_event("requestfailed"):
        page.get_by_label("Count by").select_option("zone")
    late.continue_()
    settled(page)
    expect(capacity).to_contain_text("zone=a")
    expect(capacity).not_to_contain_text("rack=")


def test_the_last_verdict_does_not_stand_beside_new_text(demo, page, visit):
    visit(demo, "#/query?resources=VCPU:1")
    expect(page.locator(".verdict")).to_contain_text("Fits")
    page.get_by_label("Query string").fill("resources=VCPU:9999")
    expect(page.get_by_text("The answer below is to the earlier query")).to_be_visible()
    reading = hold(page, "**/queries/extract")
    page.keyboard.press("Enter")
    reading().abort()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    expect(page.locator(".verdict")).to_have_count(0)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".verdict")).to_contain_text("Impossible")


def test_one_more_try_mends_the_whole_view_and_only_an_answer_counts_as_read(demo, page, visit):
    page.clock.set_fixed_time("2030-01-01T10:01:00")
    for pattern, times in ("**/plans/survive", 1), ("**/aggregates?*", 2):
        page.route(pattern, lambda route: route.abort(), times=times)
    visit(demo, "#/failures")
    refresh = page.get_by_role("button", name="Refresh")
    expect(page.get_by_label("Lose one")).to_contain_text("Labels could not be read")
    expect(refresh).to_contain_text("not read yet")
    page.clock.set_fixed_time("2030-01-01T10:07:00")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Losses survived")).to_be_visible()
    for menu in "Lose one", "Moves stay in":
        expect(page.get_by_label(menu)).to_contain_text("rack")
    expect(refresh).to_contain_text(":07:00")
