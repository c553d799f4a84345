"""Node groups and clusters."""

from playwright.sync_api import expect

from tests import groups
from tests.external.console.pages import apply, region, rows, run_shown_command


def test_one_group_among_many_is_found_and_the_unhealthy_come_first(server, page, visit):
    server.provider(VCPU=1000)
    made = [groups.create(server, 1, name=f"g{at}") for at in range(60)]
    groups.release(server, made[57]["members"][0])
    visit(server, "#/groups")
    names = rows(page, "groups").get_by_role("link")
    expect(names).to_have_text(["g57", *(f"g{at}" for at in range(49))])
    expect(page.get_by_text("60 node groups, 1 unhealthy")).to_be_visible()
    expect(page.get_by_text("59 of 60 members, who hold 118 VCPU")).to_be_visible()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("link", name="g59").click()
    expect(page).to_have_url(f"{server.url}/ui/#/group?uuid={made[59]['uuid']}")
    page.go_back()
    expect(page.get_by_role("link", name="g59")).to_be_focused()

    page.goto(f"{server.url}/ui/#/groups?page=99")
    expect(page.locator(".pager")).to_contain_text("Page 2 of 2")
    expect(names).to_have_count(10)

    page.get_by_label("Find a node group").fill("G42")
    expect(names).to_have_text(["g42"])
    page.get_by_label("Show").select_option("Unhealthy")
    expect(page.get_by_text("No node group matches")).to_be_visible()
    page.get_by_label("Find a node group").fill("")
    expect(names).to_have_text(["g57"])
    page.get_by_label("Find a node group").fill("g5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("g57")


def test_a_group_shows_its_members_by_domain_and_how_to_replace_the_missing(server, page, visit):
    groups.zones(server, a=[8], b=[8])
    group = groups.create(server, 4, spread={"label": "zone"})
    for member in group["members"]:
        if member["domain"] == "b":
            groups.release(server, member)
    visit(server, f"#/group?uuid={group['uuid']}")
    expect(page.get_by_text("2 of 4 members missing")).to_be_visible()
    expect(page.get_by_role("group", name="zone=b")).to_contain_text("0 members")
    run_shown_command(page, "Replace the missing members")
    page.reload()
    expect(page.get_by_text("✓ 4 members")).to_be_visible()
    expect(page.get_by_role("group", name="zone=b").locator(".holder")).to_contain_text("b02 members")


def test_a_cluster_puts_the_group_that_breaks_a_rule_first(server, page, visit):
    fleet = groups.zones(server, a=[16, 16])
    groups.create(server, 1, name="any", cluster="a/b")
    groups.create(server, 1, name="fine", cluster="-z z")
    for member in groups.create(server, 2, name="moved", cluster="-z z", spread={"max_per_host": 1})["members"]:
        groups.move(server, member, {fleet["a0"]: {"VCPU": 2}})
    visit(server, "#/clusters")
    expect(rows(page, "clusters")).to_have_text(["-z z✕ 1 violation2p", "a/b✓ 1 member1p"])
    page.get_by_role("link", name="a/b").click()
    expect(page.locator(".group h2")).to_have_text(["any"])
    page.go_back()
    page.get_by_label("Find a cluster").fill("z")
    expect(rows(page, "clusters")).to_have_count(1)
    page.get_by_role("link", name="-z z").click()
    expect(page.locator(".group h2")).to_have_text(["moved", "fine"])
    expect(region(page, "moved")).to_contain_text("max_per_host: The limit is 1, but a0 has 2.")
    run_shown_command(page, "Delete its groups")
    page.reload()
    expect(page.get_by_role("status")).to_contain_text("no cluster named")


def test_a_group_without_a_spread_label_is_not_said_to_be_anywhere(server, page, visit):
    groups.zones(server, a=[8], c=[8])
    group = groups.create(server, 2, request="resources=VCPU:1&member_of=zone=c")
    visit(server, f"#/group?uuid={group['uuid']}")
    expect(page.locator(".provider header")).to_have_text(["All members2 members"])


def test_a_large_group_is_counted_by_host(server, page, visit):
    apply(server, {"name": "h[01:40]", "inventories": {"VCPU": 50}})
    visit(server, f"#/group?uuid={groups.create(server, 1000)['uuid']}")
    expect(page.get_by_text("On 40 hosts, with 25 on each host")).to_be_visible()
    expect(page.locator(".holder summary")).to_have_text(["25 members"] * 40)
    page.locator(".holder summary").first.press("Enter")
    expect(page.locator(".holder .uuid:visible")).to_have_count(25)


def test_members_on_closed_providers_are_marked_and_come_first(server, page, visit):
    cells = {name: server.provider(f"{name}_cell", server.provider(name), VCPU=2) for name in "abcd"}
    group = groups.create(server, 4, cluster="c")
    members = {member["root_provider_name"]: member for member in group["members"]}
    server.call("PUT", f"/cordons/{members['b']['root_provider_uuid']}", {"reason": "<b>fans"}, expect=200)
    server.call("PUT", f"/cordons/{cells['c']}", {"reason": "memory"}, expect=200)
    apply(
        server,
        {
            "name": "d",
            "traits": ["COMPUTE_STATUS_DISABLED"],
            "children": [{"name": "d_cell", "inventories": {"VCPU": 2}}],
        },
    )
    visit(server)
    for address in f"group?uuid={group['uuid']}", "cluster?name=c":
        page.goto(f"{server.url}/ui/#/{address}")
        expect(page.locator(".holder > span")).to_have_text(
            ["bcordoned: <b>fans", "cc_cell cordoned: memory", "ddisabled", "a"]
        )
    page.get_by_role("link", name=members["b"]["consumer_uuid"][:8]).click()
    expect(page.locator(".facts .mark")).to_have_text("cordoned: <b>fans")


def test_a_clusters_address_needs_a_project_only_if_several_have_the_name(server, page, visit):
    server.provider(VCPU=8)
    groups.create(server, 1, cluster="train")
    visit(server, "#/cluster?name=train")
    expect(page.locator(".heading")).to_contain_text("Cluster of 1 group · project p")
    groups.create(server, 1, cluster="train", project_id="q")
    page.reload()
    rows(page, "projects").get_by_role("link", name="q").click()
    expect(page.locator(".heading")).to_contain_text("Cluster of 1 group · project q")
