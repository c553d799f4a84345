"""A rebalance with the fleet before and after, and a rolling upgrade as its waves."""

from playwright.sync_api import expect

from tests import claims
from tests.external.console.pages import region, rows, run_shown_command


def filled(server, **held):
    """Makes a host with 8 VCPU for each name, in the zone of the name's first letter, with consumers of these sizes."""
    uuids = claims.fleet(server, *(claims.hosts(name, {"zone": name[0]}, VCPU=8) for name in held))
    for name, sizes in held.items():
        for size in sizes:
            server.claim({uuids[name]: {"VCPU": size}}, consumer_type="TASK")
    return uuids


def test_the_fleet_after_is_what_the_command_makes(server, page, visit):
    filled(server, a1=[2, 2, 2, 2], a2=[], b1=[])
    visit(server)
    page.get_by_role("link", name="Rebalance").click()
    page.get_by_label("Hosts", exact=True).select_option("zone=a")
    page.get_by_label("Most moves").select_option("1")
    expect(page.locator(".stat .figure")).to_have_text(["100%", "75%"])
    expect(region(page, "Before").locator(".tiles a")).to_have_text(["a1100% used0 free", "a20% used8 free"])
    after = ["a175% used2 free", "a225% used6 free"]
    expect(region(page, "After").locator(".tiles a")).to_have_text(after)
    expect(region(page, "After").locator(".share strong")).to_have_text(list("0010100"))
    run_shown_command(page, "rewrite the allocations")
    page.get_by_role("link", name="Fleet").click()
    expect(page.get_by_role("group", name="zone=a").get_by_role("link")).to_have_text(after)


def test_defragment_asks_for_its_request(server, page, visit):
    filled(server, a1=[2], a2=[2])
    visit(server, "#/rebalance?goal=defragment")
    expect(page.get_by_role("status")).to_contain_text("Which request")
    page.get_by_label("Request").fill("GET /allocation_candidates?resources=VCPU:8")
    page.keyboard.press("Enter")
    expect(page.locator(".stat .figure")).to_have_text(["0", "1"])
    expect(page.get_by_label("Request")).to_be_focused()
    run_shown_command(page, "rewrite the allocations")
    page.reload()
    expect(region(page, "The plan")).to_contain_text("No moves")
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)


def test_a_repair_that_leaves_a_fault_says_so(server, page, visit):
    uuids = filled(server, a1=[2, 2], a2=[])
    server.call("PUT", f"/cordons/{uuids['a1']}", {"reason": "fans"}, expect=200)
    visit(server, "#/rebalance?goal=repair&moves=1")
    expect(region(page, "The plan")).to_contain_text("1 moveSome faults remain")


def test_a_large_fleet_shows_the_changed_hosts_first(server, page, visit):
    filled(server, a1=[4, 4])
    claims.fleet(server, claims.hosts("h[1:300]", VCPU=8))
    visit(server, "#/rebalance")
    expect(region(page, "After").locator(".tiles a")).to_have_count(2)
    page.get_by_label("Map shows").select_option("All hosts")
    expect(region(page, "After").locator(".squares a")).to_have_count(301)


def test_a_roll_is_the_apis_waves_without_the_hosts_that_are_done(server, page, visit):
    uuids = filled(server, a1=[2], a2=[2], a3=[2], a4=[2], b1=[])
    edit = {"uuid": uuids["a1"], "labels": {"rolled": "yes"}}
    server.call("POST", "/fleet", {"edits": [edit]}, expect=200)
    body = {"max_hosts": 2, "label": "zone=a", "done": [uuids["a1"]]}
    waves = server.call("POST", "/plans/rolling", body, expect=200).json["waves"]
    visit(server, "#/roll?hosts=2&label=zone=a")
    expect(page.locator(".stat .figure")).to_have_text(["2", "3", "3"])
    expect(region(page, "The plan")).to_contain_text("leaves out the 1 host")
    for number, wave in enumerate(waves, 1):
        expect(region(page, f"Wave {number}").locator(".member")).to_have_text(wave["host_names"])
        targets = rows(page, f"moves.{number}").locator("[data-title=To]")
        expect(targets).to_have_text([move["to_name"] for move in wave["moves"]])
    run_shown_command(page, "Cordon the hosts of the next wave", status=4)
    assert {one["provider_uuid"] for one in server.get("/cordons")["cordons"]} == set(waves[0]["hosts"])


def test_a_host_that_a_roll_cannot_empty_is_marked(server, page, visit):
    filled(server, a1=[8], a2=[8])
    visit(server, "#/roll")
    expect(rows(page, "stuck")).to_have_count(2)
    expect(page.locator(".member .mark")).to_have_text(["not emptied"] * 2)
