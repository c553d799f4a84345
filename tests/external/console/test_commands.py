"""The commands that the console shows do what it says, whatever text they carry."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests import groups
from tests.external.console.pages import apply, region, run_shown_command

ODD = """é  <&amp;> 'a' "b" #50% +$x?"""


def test_a_label_survives_the_address_the_query_box_and_the_command(server, page, visit):
    apply(server, *({"name": zone, "labels": {"zone": zone}, "inventories": {"VCPU": 8}} for zone in ("é", ODD)))
    request = urlencode({"resources": "VCPU:1", "member_of": f"zone={ODD}"})
    visit(server, f"#/group?uuid={groups.create(server, 1, request=request)['uuid']}")
    page.get_by_role("link", name="member_of").click()
    expect(page.locator(".winner a")).to_have_text(ODD)
    address = page.url
    with page.expect_response("**/claims?*"):
        page.get_by_role("button", name="Run").click()
    expect(page).to_have_url(address)
    run_shown_command(page, "Claim it")
    page.reload()
    expect(region(page, "Capacity")).to_contain_text("6 more fit")


def test_a_cluster_is_deleted_whatever_its_name_and_project(server, page, visit):
    server.provider(VCPU=8)
    groups.create(server, 1, cluster=ODD, project_id=f"-{ODD}")
    visit(server, "#/clusters")
    page.get_by_role("link", name="#50%").click()
    run_shown_command(page, "Delete its groups")
    assert not server.get("/node_groups")["node_groups"]


@pytest.mark.parametrize("name", ["..", "a\x15b\r", "a\u202eb"])
def test_no_command_is_shown_that_would_fail_or_that_a_terminal_would_alter(server, page, visit, name):
    server.provider(VCPU=8)
    groups.create(server, 1, cluster=name)
    visit(server, f"#/cluster?{urlencode({'name': name, 'project': 'p'})}")
    expect(page.get_by_text("Cluster of 1 group")).to_be_visible()
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)
