"""Every view at 360 px, with long names and large figures."""

from tests import groups
from tests.external.console.pages import apply, settled, uuid_of

NAME = "node-d-r077-h12.region-one.example.org"
CUT_OFF = """() => [...document.querySelectorAll("body *")]
    .filter((one) => !one.closest("thead, select, .bar"))
    .filter((one) => one.getBoundingClientRect().right > innerWidth
        || (getComputedStyle(one).overflow !== "visible" && !one.matches("input")
            && Math.max(one.scrollWidth - one.clientWidth, one.scrollHeight - one.clientHeight) > 1))
    .map((one) => one.outerHTML.slice(0, 120))"""


def test_nothing_is_cut_off(server, page, visit):
    classes = {f"CUSTOM_A_RATHER_LONG_CLASS_NAME_{at}": 2_000_000_000 for at in range(9)}
    cell = {"name": "{parent}_NUMA0", "inventories": {"VCPU": 8}, "children": [{"name": "{parent}_GPU0"}]}
    apply(server, {"name": NAME, "labels": {"zone": "z" * 60}, "inventories": classes, "children": [cell]})
    group = groups.create(server, 3, name="g" * 80, cluster="c" * 80, project_id="f" * 32, spread={"label": "zone"})
    groups.release(server, group["members"][0])
    page.set_viewport_size({"width": 360, "height": 740})
    visit(server)
    for address in [
        "fleet",
        f"host?uuid={uuid_of(server, NAME)}",
        f"consumer?uuid={group['members'][1]['consumer_uuid']}",
        "failures?by=zone",
        "rebalance",
        "rebalance?goal=defragment&request=resources=VCPU:1",
        "roll",
        "query?resources=VCPU:1",
        "query?resources=VCPU:8",
        "groups",
        f"group?uuid={group['uuid']}",
        "clusters",
        f"cluster?name={'c' * 80}&project={'f' * 32}",
        "search?q=node",
    ]:
        page.goto(f"{server.url}/ui/#/{address}")
        settled(page)
        assert page.get_by_role("alert").count() == 0, address
        assert page.evaluate(CUT_OFF) == [], address
