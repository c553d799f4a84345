"""The search box."""

from playwright.sync_api import expect

from tests import groups
from tests.external.console.pages import settled


def test_each_kind_is_found_by_name_or_uuid_and_opened_from_the_keyboard(server, page, visit):
    host = server.provider("rack1-host", VCPU=8)
    child = server.provider("the-gpu", host, PGPU=1)
    group = groups.create(server, 1, name="workers", cluster="training")
    visit(server)
    for text, title in [
        ("RACK1", "rack1-host"),
        (group["members"][0]["consumer_uuid"], "Consumer"),
        (child[:8], "rack1-host"),
        ("work", "workers"),
        ("train", "training"),
        ("the-gpu", "rack1-host"),
    ]:
        settled(page)
        page.keyboard.press("/")
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
    expect(page.locator(".serving")).to_have_attribute("aria-label", "the-gpu")
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("the-gpu")
    expect(page.locator(".matches")).to_contain_text("in rack1-host")


def test_results_follow_the_typing_and_say_when_they_are_cut(demo, page, visit):
    visit(demo)
    settled(page)
    box, results = page.get_by_label("Search"), page.locator(".matches a")
    box.fill("numa")
    expect(page.locator(".warning")).to_contain_text("only 20 are shown of: child provider")
    box.fill("%")
    expect(page.get_by_role("status")).to_contain_text("Nothing has such a name")
    box.fill("storage")
    expect(results).to_have_count(3)
    for key, focused in ("ArrowDown", results.first), ("ArrowDown", results.nth(1)), ("ArrowUp", results.first):
        page.keyboard.press(key)
        expect(focused).to_be_focused()
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Fleet")
    expect(box).to_be_empty()
