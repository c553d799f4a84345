"""Which losses the fleet would not survive."""

from playwright.sync_api import expect

from tests import claims, groups
from tests.external.console.pages import hold, region, run_shown_command


def test_hosts_and_domains_that_cannot_be_lost_come_with_who_is_stuck(server, page, visit):
    sizes = {"a0": 16, "a1": 4, "b0": 8}
    fleet = claims.fleet(server, *(claims.hosts(name, {"zone": name[0]}, VCPU=size) for name, size in sizes.items()))
    server.claim({fleet["a0"]: {"VCPU": 12}})
    server.claim({fleet["b0"]: {"VCPU": 2}})
    visit(server)
    page.get_by_role("link", name="Could it lose a zone?").click()
    lost = page.locator(".loss h2")
    expect(lost).to_have_text(["zone=a"])
    expect(region(page, "Would survive losing")).to_contain_text("zone=b 1 consumer")
    page.get_by_label("Moves stay in").select_option("zone")
    expect(lost).to_have_text(["zone=a", "zone=b"])
    page.go_back()
    page.get_by_label("Lose one").select_option("host")
    expect(lost).to_have_text(["a0"])
    (stuck,) = server.call("POST", "/plans/survive", {}, expect=200).json["domains"][0]["stuck"]
    expect(region(page, "a0")).to_contain_text(stuck["reason"])
    expect(page.locator(".stat .figure")).to_have_text(["1", "0", "2"])
    lost.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("a0")
    page.go_back()
    region(page, "Would survive losing").get_by_role("link", name="b0").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("b0")
    page.goto(f"{server.url}/ui/#/host?name=b")
    expect(page.get_by_role("alert")).to_contain_text("No provider has the name")


def test_a_check_that_outlasts_the_page_is_handed_to_the_command(server, page, visit):
    groups.zones(server, a=[8], b=[8])
    page.clock.install()
    check = hold(page, "**/plans/survive")
    visit(server, "#/failures?by=zone")
    route = check()
    expect(page.get_by_text("can take minutes")).to_be_visible()
    page.clock.fast_forward(121_000)
    expect(page.get_by_role("alert")).to_contain_text("No answer came within 120 seconds")
    route.abort()
    assert "survive" in run_shown_command(page, "The command waits longer")
