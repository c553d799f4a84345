"""A project's home, the line, the timeline of reservations, and refusals."""

import re
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from placement.model.times import format_time
from tests import claims
from tests.claims import claim, fleet, hosts, part
from tests.external.console.pages import hold, region, rows, settled
from tests.external.console.test_access import MARKUP
from tests.external.console.test_narrow import CUT_OFF
from tests.harness import eventually
from tests.jobs import gpus, quota, wait
from tests.reservations import cordon, reserve

HOUR = 3_600_000


def share(server, project="p", name="train"):
    """Fills four hosts, except for the one that is reserved. The project borrows, and its next job waits."""
    uuids = fleet(server, *(hosts(f"{rack}-[1:2]", {"rack": rack}, PGPU=4, VCPU=8) for rack in ("r1", "r2")))
    own, now = {"project_id": project}, int(time.time() * 1000)
    quota(server, quote(project), limit={"PGPU": 16, "VCPU": 32}, guaranteed={"PGPU": 6})
    workers = {"name": name, "node_groups": [part("g", 2, f"{gpus(4)}&member_of=rack=r1")], "duration": 7200}
    server.call("POST", "/clusters", workers | own | {"preemptible": True}, expect=201)
    claim(server, f"{gpus(4)}&in_tree={uuids['r2-1']}", duration=3600, **own)
    server.claim({uuids["r2-1"]: {"VCPU": 3}}, **own)
    reserve(server, gpus(4) + f"&in_tree={uuids['r2-2']}", now, now + 3 * HOUR, name="theirs", project_id="q")
    reserve(server, "resources=VCPU:8&member_of=rack=r1", now + 3 * HOUR, now + 5 * HOUR, name=name, **own)
    wait(server, gpus(4), preemptible=True, duration=600, **own)
    claim(server, "resources=VCPU:9", 409, **own)
    return uuids


def test_an_administrator_opens_any_projects_home(server, page, visit):
    share(server)
    visit(server, "#/project")
    page.locator("main").get_by_role("link", name="p", exact=True).click()
    expect(region(page, "Quota")).to_contain_text(
        re.compile("PGPU12 of 16 used6 guaranteed · 6 borrowed · 8 preemptible")
    )
    expect(rows(page, "usage").first).to_contain_text("VCPU3")
    expect(rows(page, "running")).to_contain_text(["claim", "cluster train"])
    expect(rows(page, "claims")).to_contain_text(["r2-1"])
    expect(rows(page, "clusters")).to_contain_text(["train"])
    expect(rows(page, "consumers")).to_have_count(4)
    page.get_by_role("link", name="Projects").click()
    page.get_by_label("Project id").fill("new")
    page.keyboard.press("Enter")
    expect(region(page, "Quota")).to_contain_text("placement quota set")
    expect(region(page, "Claims")).to_contain_text("placement claim create")


@pytest.mark.parametrize("role", ["reader", "member"])
def test_a_tenant_lands_at_home_and_no_link_is_refused(server, page, visit, role):
    share(server)
    refused = []
    page.on("response", lambda response: response.status >= 400 and refused.append(response.url))
    page.set_extra_http_headers({"X-Roles": role})
    visit(server, token="u:p")
    expect(page.get_by_role("heading", level=1)).to_have_text("Project p")
    expect(rows(page, "waiting")).to_contain_text(["first in line"])
    expect(rows(page, "claims")).to_have_count(1)
    expect(rows(page, "consumers")).to_have_count(4 if role == "reader" else 0)
    addresses = ["#/project"]
    for address in addresses:
        page.goto(f"{server.url}/ui/{address}")
        settled(page)
        expect(page.locator("main")).not_to_contain_text("theirs")
        addresses += set(page.locator("a").evaluate_all("all => all.map(a => a.hash)")) - set(addresses)
    assert refused == []
    assert {re.split(r"[/?]", one)[1] for one in addresses} >= {"line", "reservations", "refusal", "cluster", "group"}
    page.goto(f"{server.url}/ui/#/project?id=q")
    expect(page.get_by_role("status")).to_contain_text("may not see this project")


def test_a_member_without_a_quota_is_told_what_is_missing(server, page, visit):
    page.set_extra_http_headers({"X-Roles": "member"})
    visit(server, token="u:p")
    expect(page.locator("main")).to_contain_text("once it has a quota")
    expect(page.get_by_role("link")).to_have_count(0)


def test_the_views_work_if_the_identity_cannot_be_read(demo, page, visit):
    page.route("**/identity?*", lambda route: route.abort())
    visit(demo, "#/line")
    expect(rows(page, "waiting")).to_have_count(3)


def test_the_line_says_why_and_when_and_is_paged_by_keyboard(server, page, visit):
    share(server)
    for _ in range(26):
        wait(server, gpus(4), project_id="q")
    visit(server, "#/line")
    expect(rows(page, "waiting").first).to_contain_text(re.compile(r"\d\d:\d\d\s(UTC|GMT|[A-Z]+).*first in line"))
    expect(rows(page, "waiting").nth(1)).to_contain_text(re.compile("not known.*The job waits behind"))
    bar = page.get_by_role("group", name="p", exact=True).locator(".gauge").last
    whole, borrowed, tick = (bar.locator(one).bounding_box() for one in (".bar", ".taken", "i"))
    assert borrowed["width"] / whole["width"] == pytest.approx(6 / 16, abs=0.01)
    assert tick["x"] == pytest.approx(borrowed["x"], abs=2)
    page.get_by_role("button", name="Next").press("Enter")
    expect(rows(page, "waiting")).to_have_count(2)
    page.goto(f"{server.url}/ui/#/line?page=99")
    expect(page.locator(".pager")).to_contain_text("Page 2 of 2")
    page.get_by_label("Project", exact=True).fill("p")
    expect(rows(page, "waiting")).to_have_count(1)


def test_a_projects_consumers_are_paged(server, page, visit):
    host = server.provider(VCPU=12)
    for _ in range(12):
        server.claim({host: {"VCPU": 1}}, project_id="p")
    visit(server, "#/project?id=p")
    page.get_by_role("button", name="Next").click()
    expect(rows(page, "consumers")).to_have_count(2)
    page.get_by_role("button", name="First page").click()
    expect(rows(page, "consumers")).to_have_count(10)


def test_the_timeline_puts_reservations_beside_the_ends_of_jobs(server, page, visit):
    uuids = share(server)
    visit(server, "#/reservations")
    rack = page.get_by_role("group", name="rack=r1")
    expect(rack).to_contain_text("1 reservation · 1 running job")
    axis, window, end = (rack.locator(one).bounding_box() for one in (".lanes", ".window", ".ends i"))
    hours = [6 * (x - axis["x"]) / axis["width"] for x in (end["x"], window["x"], window["x"] + window["width"])]
    assert hours == pytest.approx([2, 3, 5], abs=0.1)
    rack.get_by_role("button").press("Enter")
    expect(rows(page, "reservations")).to_contain_text(["train"])
    expect(rows(page, "running")).to_have_count(1)
    expect(rack.get_by_role("button")).to_be_focused()
    page.get_by_label("Rows").select_option("By host")
    expect(page.locator(".row-name")).to_have_count(4)
    page.get_by_label("Find").fill("theirs")
    expect(page.locator(".row-name")).to_have_text(["r2-2"])
    cordon(server, uuids["r2-2"])
    server.get("/reservations")
    page.get_by_role("button", name="Refresh").click()
    expect(rows(page, "reservations")).to_contain_text(["At risk: no room for 1 of 1 claim"])


def test_overlapping_reservations_are_counted_until_their_row_is_chosen(server, page, visit):
    server.provider("host", VCPU=8)
    now = int(time.time() * 1000)
    for _ in range(6):
        reserve(server, "resources=VCPU:1", now + HOUR, now + 2 * HOUR)
    server.provider("other", PGPU=1)
    reserve(server, gpus(1), now + 1000 * HOUR, now + 1001 * HOUR)
    visit(server, "#/reservations")
    expect(page.get_by_role("group", name="host")).to_contain_text("6 reservations · 2 not drawn")
    expect(page.get_by_role("group", name="other")).to_contain_text("1 after this period")
    page.get_by_role("button", name="host", exact=True).click()
    expect(page.locator(".window")).to_have_count(6)


def test_times_are_in_the_browsers_zone_and_say_so(server, page, visit):
    server.provider(VCPU=8)
    noon = (int(time.time()) // 86_400 + 2) * 24 * HOUR + 12 * HOUR
    reserve(server, "resources=VCPU:1", noon, noon + HOUR)
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    visit(server, "#/reservations")
    expect(rows(page, "reservations")).to_contain_text(["21:00 GMT+9"])
    expect(region(page, "Timeline")).to_contain_text("Times are in Asia/Tokyo")


def stored_refusals(server, count):
    """Waits for the refusals, which a worker stores after it has answered."""
    eventually(lambda: len(server.get("/refusals")["refusals"]) == count)
    return server.get("/refusals")["refusals"]


def test_a_refusal_is_explained_as_it_was_and_asked_again(server, page, visit):
    server.provider("host", VCPU=8)
    held = claim(server, "resources=VCPU:8")
    refused = claim(server, "resources=VCPU:2", 409)
    server.call("DELETE", f"/claims/{held['consumer_uuid']}", expect=204)
    claim(server, "resources=VCPU:99", 409)
    stored_refusals(server, 2)
    visit(server, "#/refusals")
    expect(rows(page, "refusals")).to_contain_text(["impossible", "full"])
    page.get_by_label("Request id").fill(f"INFO [{refused['request_id']} u p] no room")
    expect(rows(page, "refusals")).to_have_count(1)
    page.get_by_role("link", name="Why then").click()
    expect(page.locator(".cause .verdict")).to_contain_text("Full")
    page.get_by_role("link", name="Run the same query now").click()
    expect(page.locator(".verdict")).to_contain_text("Fits")
    page.goto(f"{server.url}/ui/#/refusal?id=unknown")
    expect(page.get_by_role("status")).to_contain_text("No refusal has this request id")


def test_paging_loses_no_refusal_that_shares_its_time(server, page, visit):
    server.provider(VCPU=1)
    claims.batch(server, *({"request": f"resources=VCPU:{at}", "project_id": "storm"} for at in range(2, 72)))
    recorded = [one["request"] for one in stored_refusals(server, 70)]
    visit(server, "#/refusals")
    seen, more = [], page.get_by_role("button", name=re.compile("Older|Show more"), disabled=False)
    while True:
        settled(page)
        seen += rows(page, "refusals").locator("code").all_text_contents()
        if not more.count():
            break
        more.first.click()
    assert set(seen) == set(recorded)


def test_empty_views_say_how_to_fill_them(server, page, visit):
    visit(server)
    for view, words in {"line": "--wait", "reservations": "reservation create", "refusals": "claim create"}.items():
        page.goto(f"{server.url}/ui/#/{view}")
        expect(page.locator("main")).to_contain_text(words)


@pytest.mark.parametrize(
    ("view", "request_"),
    [
        ("project?id=web", "usages/history"),
        ("line", "queue"),
        ("reservations", "queue/running"),
        ("refusals", "refusals"),
    ],
)
def test_leaving_a_view_ends_its_requests(demo, page, visit, view, request_):
    held = hold(page, f"{demo.url}/{request_}?*")
    visit(demo, f"#/{view}")
    route = held()
    with page.expect_event("requestfailed", lambda request: request.url == route.request.url):
        page.get_by_role("link", name="Groups").click()
    route.abort()


def test_names_stay_text_and_nothing_is_cut_off_at_360_px(server, page, visit):
    project = MARKUP + "f" * 32
    share(server, project, MARKUP + "n" * 60)
    [refusal] = stored_refusals(server, 1)
    page.set_viewport_size({"width": 360, "height": 740})
    visit(server)
    home = f"project?id={quote(project)}"
    for address in [
        "project",
        home,
        "line",
        "reservations?by=:project",
        "refusals",
        f"refusal?id={refusal['request_id']}",
    ]:
        page.goto(f"{server.url}/ui/#/{address}")
        expect(page.locator("main")).to_contain_text(project)
        settled(page)
        expect(page.locator("main img, main b, [role=alert]")).to_have_count(0)
        # A reservation's box is as long as its window, and the table has the whole name.
        assert [one for one in page.evaluate(CUT_OFF) if 'class="window' not in one] == [], address


def test_a_large_schedule_is_read_in_pages_and_drawn_in_part(demo, page, visit):
    """The answers are made up, because booking so much would take minutes."""
    now = int(time.time() * 1000)
    trees = [
        {"root_provider_uuid": f"u{at}", "name": f"h{at}", "labels": {"rack": f"r{at // 40}"}} for at in range(10_000)
    ]
    common = {"project_id": "p", "user_id": "u", "resources": {"PGPU": 8}, "priority": 0, "request": gpus(8)}
    reservations = [
        common
        | {"uuid": f"r{at}", "name": f"booking-{at}", "state": "pending", "hosts": [f"u{at * 37 % 4000}"], "missing": 0}
        | {"start": format_time(now + at * HOUR // 8), "end": format_time(now + at * HOUR // 8 + 20 * HOUR)}
        for at in range(1000)
    ]
    jobs = [
        common | {"kind": "cluster", "name": f"j{at}", "hosts": [f"u{at * 41 % 10_000}"], "ends_at": format_time(end)}
        for at, end in enumerate(range(now, now + 100 * HOUR, HOUR // 100))
    ]

    def page_of_jobs(route):
        offset = int(route.request.url.rpartition("offset=")[2])
        route.fulfill(json={"jobs": jobs[offset : offset + 1000], "total": 12_000})

    page.route("**/provider_trees?*", lambda route: route.fulfill(json={"provider_trees": trees}))
    page.route("**/reservations?*", lambda route: route.fulfill(json={"reservations": reservations, "total": 1000}))
    page.route("**/queue/running?*", page_of_jobs)
    visit(demo, "#/reservations")
    expect(page.get_by_text("only the 10,000 jobs that end first")).to_be_visible()
    expect(region(page, "Timeline").locator(".more")).to_contain_text("235 left")
    page.get_by_label("Rows").select_option("By host")
    expect(region(page, "Timeline").locator(".more")).to_contain_text("9,985 left")
    assert page.locator("main *").count() < 2000
