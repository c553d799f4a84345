"""The address holds each view's whole state, so Back, a reload and a shared link agree."""

from playwright.sync_api import expect

from tests.external.console.pages import apply, hold, settled

TITLES = ".domain h2"


def test_back_and_forward_undo_and_redo_each_setting(demo, page, visit):
    visit(demo)
    page.get_by_label("Group by").select_option("rack")
    page.get_by_role("radio", name="PGPU").check()
    find = page.get_by_label("Find a host")
    for text in "GPU", "GPU-b":
        find.fill(text)
        expect(page).to_have_url(f"{demo.url}/ui/#/fleet?by=rack&class=PGPU&find={text}")
    page.reload()
    expect(page.locator(TITLES)).to_have_text(["rack=b3"])
    expect(find).to_be_focused()

    page.go_back()
    expect(find).to_be_empty()
    expect(page.get_by_role("radio", name="PGPU")).to_be_checked()
    page.go_back()
    expect(page.get_by_role("radio", name="VCPU")).to_be_checked()
    page.go_back()
    expect(page.locator(TITLES)).to_have_text(["zone=a", "zone=b", "zone=c"])
    page.go_forward()
    expect(page.get_by_label("Group by")).to_have_value("rack")


def test_back_from_a_host_finds_the_pages_the_scroll_and_the_focus(server, page, visit):
    apply(server, *({"name": f"h{at}", "labels": {"rack": f"r{at}"}, "inventories": {"VCPU": 8}} for at in range(310)))
    visit(server, "#/fleet?by=rack")
    page.get_by_role("button", name="Show more (10 left)").click()
    expect(page.get_by_role("link", name="h300:")).to_be_focused()
    tile = page.get_by_role("link", name="h305:")
    tile.focus()
    top = page.evaluate("scrollY")
    assert top > 1000
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("h305")
    assert page.evaluate("scrollY") == 0
    for come_back in page.go_back, page.reload:
        come_back()
        expect(tile).to_be_focused()
        assert page.evaluate("scrollY") == top


def test_the_chosen_candidate_survives_back_and_a_shared_link(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:1")
    third = page.get_by_role("radio", name="3 gpu")
    third.check()
    marked, address = page.locator(".serving").get_attribute("aria-label"), page.url
    page.locator(".tree a").first.click()
    expect(page.get_by_role("heading", name="Consumers")).to_be_visible()
    page.go_back()
    expect(third).to_be_checked()

    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".serving")).to_have_attribute("aria-label", marked)
    page.goto(f"{address}gone")
    expect(page.locator(".warning")).to_contain_text("no longer among these")


def test_the_current_views_link_and_refresh_read_again(server, page, visit):
    server.provider("one", VCPU=1)
    visit(server, "#/fleet")
    expect(page.locator(".heading")).to_contain_text("1 host")
    entries = page.evaluate("history.length")
    server.provider("two", VCPU=1)
    page.get_by_role("link", name="Fleet").click()
    expect(page.locator(".heading")).to_contain_text("2 hosts")
    server.provider("three", VCPU=1)
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator(".heading")).to_contain_text("3 hosts")
    assert page.evaluate("history.length") == entries


def test_settings_that_mean_nothing_fall_back(demo, page, visit):
    visit(demo, "#/fleet?class=constructor&order=x&state=__proto__&show.domains=-4")
    expect(page.get_by_role("radio", name="VCPU")).to_be_checked()
    expect(page.locator(".tiles a")).to_have_count(24)


def test_a_slow_return_does_not_take_the_focus_from_the_user(demo, page, visit):
    visit(demo)
    page.get_by_role("link", name="gpu-a01").click()
    expect(page.get_by_role("heading", name="Consumers")).to_be_visible()
    fleet = hold(page, "**/provider_trees?*")
    page.go_back()
    page.get_by_label("Search").click()
    fleet().continue_()
    settled(page)
    expect(page.get_by_label("Search")).to_be_focused()


def test_back_leaves_behind_text_that_held_no_query(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:1")
    page.get_by_label("Strategy").select_option("pack")
    page.get_by_label("Query string").fill("Does it fit?")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("No query found")
    page.go_back()
    expect(page.get_by_label("Query string")).to_have_value("resources=PGPU:1")
    expect(page.get_by_label("Strategy")).to_have_value("fit")


def test_an_edited_query_keeps_the_views_settings(demo, page, visit):
    visit(demo, "#/query?resources=PGPU:1&strategy=pack&by=rack&candidate=gone")
    for text, settings in [
        ("resources=VCPU:1", "strategy=pack&by=rack"),
        ("resources=VCPU:2&by=zone", "strategy=pack"),
    ]:
        page.get_by_label("Query string").fill(text)
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{demo.url}/ui/#/query?{text}&{settings}")
