"""What a scrape says of room, requests, groups and leases."""

import pytest

from placement.api.telemetry import gauges
from placement.model.errors import Invalid
from tests import groups
from tests.claims import claim, fleet, hosts
from tests.leases import GivenClock, release_ended, run_out
from tests.scraping import growth, named, scrape

DISABLED = ["COMPUTE_STATUS_DISABLED"]


def cordon(api, uuid):
    api.call("PUT", f"/cordons/{uuid}", {"reason": "fan"}, expect=200)


def test_free_room_is_summed_by_stock_on_hosts_that_take_claims(make_api):
    api = make_api(metrics={"label_keys": ["zone"], "max_hosts": 9})
    a = {"zone": "a"}
    uuids = fleet(
        api,
        hosts("open", a, VCPU=8),
        hosts("shrunk", a, VCPU=8),
        hosts("disabled", a, DISABLED, VCPU=16),
        hosts("cordoned", a, VCPU=32),
        hosts("elsewhere", VCPU=64),
    )
    api.claim({uuids["open"]: {"VCPU": 1}, uuids["shrunk"]: {"VCPU": 6}, uuids["disabled"]: {"VCPU": 2}})
    path = f"/resource_providers/{uuids['shrunk']}/inventories/VCPU"
    api.call("PUT", path, api.get(path) | {"total": 2}, expect=200)
    cordon(api, uuids["cordoned"])
    found = scrape(api)
    assert [found[f"label_{name}", "zone", "VCPU", "a"] for name in ("capacity", "used", "free")] == [58, 9, 7]
    assert found["label_free", "zone", "VCPU", ""] == 64 and found["fleet_free", "VCPU"] == 71
    free = {host: value for (host, _), value in named(found, "host_free").items()}
    assert free == {"open": 7, "shrunk": 0, "disabled": 0, "cordoned": 0, "elsewhere": 64}


def test_a_pool_counts_once_under_its_own_labels_and_outlasts_its_host(make_api):
    api = make_api(metrics={"label_keys": ["zone", "rack"]})
    inner = {"name": "inner", "traits": groups.POOL, "inventories": {"DISK_GB": 5}}
    uuids = fleet(
        api,
        hosts("h1", {"zone": "a", "rack": "1"}, children=[inner], VCPU=1),
        hosts("h2", {"zone": "a", "rack": "2"}, VCPU=1),
        hosts("pool", {"zone": "a"}, groups.POOL, DISK_GB=100),
    )
    cordon(api, uuids["h1"])
    disks = {
        (key, value): free for (key, name, value), free in named(scrape(api), "label_free").items() if name == "DISK_GB"
    }
    assert disks == {("zone", "a"): 105, ("rack", "1"): 5, ("rack", ""): 100}


def test_users_text_is_escaped_and_bounded(make_api):
    api, odd = make_api(metrics={"label_keys": ["zone"], "max_label_values": 2, "max_hosts": 1}), 'a"} 1 \\n é'
    api.provider(f"{odd}\n#", VCPU=1)
    fleet(api, *(hosts(f"h{number}", {"zone": zone}, VCPU=2) for number, zone in enumerate(["c", odd, "b"])))
    found = scrape(api)
    assert named(found, "label_capacity") == {("zone", "VCPU", ""): 1, ("zone", "VCPU", odd): 2}
    assert named(found, "host_capacity") == {(f"{odd}\n#", "VCPU"): 1}
    assert (found["label_omitted_values", "zone"], found["omitted_hosts",]) == (2, 3)


def test_hosts_have_no_series_unless_asked_for(api):
    api.provider(VCPU=1)
    assert {key[0] for key in scrape(api) if "host" in key[0]} == {"cordoned_hosts"}


def test_as_many_requests_fit_as_can_be_claimed(make_api):
    api = make_api(metrics={"request": ["three: resources=VCPU:3"]})
    uuids = fleet(api, hosts("h[1:3]", VCPU=8), hosts("off", traits=DISABLED, VCPU=8))
    cordon(api, uuids["h3"])
    for left in 4, 3, 2, 1, 0:
        found = scrape(api)
        assert found["fits", "three"] == found["fits_at_most", "three"] == left
        claim(api, "resources=VCPU:3", 201 if left else 409)


def test_what_the_fleet_lacks_is_shown_and_logged_once_until_it_comes(make_api, caplog):
    requests = [
        "gold: resources=VCPU:1&required=CUSTOM_GOLD",
        "near: resources=VCPU:1&member_of=zone=a",
        "any: resources=VCPU:1",
    ]
    api = make_api(metrics={"label_keys": ["zone"], "request": requests})
    api.provider(VCPU=2)
    scrape(api)
    found = scrape(api)
    wrong = {("gold", "request"): 1, ("near", "request"): 1, ("any", "request"): 0, ("zone", "label_keys"): 1}
    assert named(found, "metrics_misconfigured") == wrong and named(found, "fits") == {("any",): 2}
    gold, near = [line for line in caplog.messages if "cannot be counted" in line]
    assert "CUSTOM_GOLD" in gold and "zone=a" in near
    api.call("PUT", "/traits/CUSTOM_GOLD", expect=201)
    assert scrape(api)["fits", "gold"] == 0
    fleet(api, hosts("h", {"zone": "a"}, VCPU=1))
    assert named(scrape(api), "metrics_misconfigured") == dict.fromkeys(wrong, 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label_keys": ["zone=a"]}, "label_keys is not valid: 'zone=a' is not a label key"),
        ({"label_keys": list("abcdefghi")}, "has 9 keys, and may have 8"),
        ({"request": ["resources=VCPU:1"]}, "write a name"),
        ({"request": ["a: resources=VCPU"]}, "request a is not valid: .*VCPU"),
        ({"request": ["a: resources=VCPU:1&colour=red"]}, "request a is not valid: .*colour"),
        ({"request": ["a: resources=VCPU:1"] * 2}, "request a is given twice"),
        ({"request": [f"{name}: resources=VCPU:1" for name in "abcdefghi"]}, "is given 9 times"),
    ],
)
def test_bad_syntax_is_refused_at_the_start(make_api, options, cause):
    with pytest.raises(Invalid, match=cause):
        make_api(metrics=options)


def test_unhealthy_groups_are_counted_and_the_first_are_named(api, monkeypatch):
    uuids = groups.zones(api, a=[16, 16])
    _, short, crowded = (
        groups.create(api, 2, name=name, spread={"max_per_host": 1}) for name in ("ok", "short", "crowded")
    )
    groups.release(api, short["members"][0])
    for member in crowded["members"]:
        groups.move(api, member, {uuids["a0"]: {"VCPU": 2}})
    found = scrape(api)
    assert found["node_groups",] == 3
    assert named(found, "unhealthy_node_groups") == {("missing_members",): 1, ("violations",): 1}
    labels = ("short", short["uuid"]), ("crowded", crowded["uuid"])
    assert named(found, "node_group_missing_members") == dict(zip(labels, (1, 0), strict=True))
    assert named(found, "node_group_violations") == dict(zip(labels, (0, 1), strict=True))
    monkeypatch.setattr(gauges, "MAX_GROUPS", 1)
    assert len(named(scrape(api), "node_group_violations")) == 1


def test_a_lease_that_two_workers_find_due_is_counted_once(api, make_api, monkeypatch):
    GivenClock(monkeypatch)
    fleet(api, hosts("host", VCPU=8))
    other, before = make_api(), scrape(api)
    for ttl in {"ttl": 600}, {"ttl": 600}, {}:
        claim(api, **ttl)
    run_out(api)
    write = api.database.write

    def overtaken(*arguments):
        release_ended(other)
        return write(*arguments)

    monkeypatch.setattr(api.database, "write", overtaken)
    release_ended(api)
    for worker in api, other, api, other:
        worker.get("/")
    assert growth(before, scrape(api))["expired_leases_total",] == 2
