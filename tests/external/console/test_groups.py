"""Node groups and clusters."""

from playwright.sync_api import expect

from tests import groups
from tests.external.console.pages import region, rows, run_shown_command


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

    page.get_by_label("Find a node group").fill("G42")
    expect(names).to_have_text(["g42"])
    page.get_by_label("Show").select_option("Unhealthy")
    expect(page.get_by_text("No node group matches")).to_be_visible()
    page.get_by_label("Find a node group").fill("")
    expect(names).to_have_text(["g57"])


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
    expect(page.get_by_role("group", name="zone=b").get_by_role("link", name="b0", exact=True)).to_have_count(2)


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
