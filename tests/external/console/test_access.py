"""The token, refusals, a URL prefix, and names that look like markup."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests import groups, harness
from tests.external.console.pages import rows

MARKUP = '<img src=x onerror="alert(1)"><b>&amp;'


def test_the_token_stays_in_the_tab_and_out_of_every_address(demo, page, visit):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    visit(demo)
    expect(page.get_by_text("24 hosts")).to_be_visible()
    page.reload()
    expect(page.get_by_text("24 hosts")).to_be_visible()
    assert not [address for address in [*addresses, page.url] if "admin" in address]
    assert page.evaluate("[localStorage.length, document.cookie]") == [0, ""]

    page.get_by_role("button", name="Forget token").click()
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_mistyped_token_is_asked_for_again(demo, page, visit):
    visit(demo, token="admn")
    expect(page.get_by_role("alert")).to_contain_text("This token may not see this")
    expect(page.get_by_label("Token")).to_be_focused()
    page.keyboard.type("admin\n")
    expect(page.get_by_text("24 hosts")).to_be_visible()


def test_a_projects_reader_sees_its_own(server, page, visit):
    server.provider("team-host", VCPU=8)
    own = groups.create(server, 1, name="team-own")
    groups.create(server, 1, name="team-other", project_id="q")
    page.set_extra_http_headers({"X-Roles": "reader"})
    visit(server, token="u:p")
    page.get_by_role("navigation").get_by_role("link", name="Groups").click()
    expect(rows(page, "groups").get_by_role("link")).to_have_text(["team-own"])
    page.get_by_label("Search").fill("team")
    expect(page.locator(".matches strong")).to_have_text(["team-own"])
    page.keyboard.press("Enter")
    page.get_by_role("link", name=own["members"][0]["consumer_uuid"][:8]).click()
    expect(rows(page, "holdings")).to_contain_text("2 VCPU")


def test_a_projects_reader_sees_what_a_server_holds_but_not_where(server, page, visit):
    uuid = harness.new_uuid()
    server.claim({server.provider("hypervisor", VCPU=8): {"VCPU": 3}}, uuid, project_id="p")
    page.set_extra_http_headers({"X-Roles": "reader"})
    visit(server, f"#/consumer?uuid={uuid}", token="u:p")
    expect(rows(page, "holdings")).to_contain_text("3 VCPU")
    expect(page.locator("main")).to_contain_text("hidden from this token")
    expect(page.locator(".events")).to_contain_text("took VCPU:3.")
    expect(page.locator("main")).not_to_contain_text("hypervisor")


def test_an_unknown_token_is_asked_for_again(database_url, tmp_path, page, visit):
    (tmp_path / "tokens.yaml").write_text(f"tokens: [{{sha256: {'a' * 64}, user: u, project: p, roles: [admin]}}]")
    extra = f"[api]\nauth_strategy = static\nstatic_tokens_file = {tmp_path / 'tokens.yaml'}"
    with harness.running_server(database_url, tmp_path, extra=extra) as server:
        visit(server, token="wrong")
        expect(page.get_by_role("alert")).to_contain_text("did not accept the token")
    expect(page.get_by_label("Token")).to_be_empty()


def test_it_works_under_a_prefix(tmp_path, monkeypatch, page):
    with monkeypatch.context() as patch:
        patch.setenv("SCRIPT_NAME", "/cloud/placement")  # gunicorn mounts the application there
        with harness.serving(["--demo"], tmp_path) as server:
            page.goto(f"{server.url}/cloud/placement/ui")
            page.get_by_label("Token").fill("admin")
            page.keyboard.press("Enter")
            page.get_by_role("link", name="gpu-a01").click()
            expect(page.get_by_role("group", name="gpu-a01_NUMA1_GPU0")).to_be_visible()
            assert page.url.startswith(f"{server.url}/cloud/placement/ui/#/host")


def test_names_stay_text_in_every_view(server, page, visit):
    def shows_text():
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        expect(page.locator("main img, main b, [role=alert]")).to_have_count(0)

    host = {"name": MARKUP, "labels": {"zone": "<b>", "constructor": "__proto__"}, "inventories": {"VCPU": 8}}
    server.call("POST", "/fleet", {"providers": [host, {"name": "plain"}]}, expect=200)
    group = {"name": MARKUP, "cluster": MARKUP, "description": MARKUP, "spread": {"label": "zone"}}
    made = groups.create(server, 1, project_id=MARKUP, **group)

    visit(server)
    shows_text()
    page.get_by_label("Group by").select_option("constructor")
    expect(page.get_by_role("heading", level=2)).to_have_text(["constructor=__proto__", "No constructor"])
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    shows_text()
    for address, sign in [
        ("query?resources=VCPU:1", "Fits"),
        ("query?resources=VCPU:9", "Nearest hosts"),
        ("groups", "1 node group"),
        (f"group?uuid={made['uuid']}", "zone=<b>"),
        ("clusters", "1 cluster"),
        (f"cluster?{urlencode({'name': MARKUP, 'project': MARKUP})}", "Cluster of 1 group"),
        (f"consumer?uuid={made['members'][0]['consumer_uuid']}", "Holdings"),
        ("roll", "Wave 1"),
        ("failures", "Would not survive"),
        ("search?q=<b>", "3 results"),
    ]:
        page.goto(f"{server.url}/ui/#/{address}")
        expect(page.locator("main")).to_contain_text(sign)
        shows_text()
    page.goto(f"{server.url}/ui/#/query?resources=<b>:1")
    expect(page.get_by_role("alert")).to_contain_text("<b>")
