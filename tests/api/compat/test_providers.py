import pytest

from tests.harness import new_uuid

ALL = "/resource_providers"


def names(api, query, **options):
    return {one["name"] for one in api.get(f"{ALL}?{query}", **options)["resource_providers"]}


def lineage(api, uuid):
    shown = api.get(f"{ALL}/{uuid}")
    return shown["parent_provider_uuid"], shown["root_provider_uuid"]


def move(api, uuid, parent, expect, version="1.39"):
    return api.call("PUT", f"{ALL}/{uuid}", {"name": uuid, "parent_provider_uuid": parent}, version, expect=expect)


@pytest.fixture
def chain(api):
    top = api.provider()
    middle = api.provider(parent=top)
    return top, middle, api.provider(parent=middle, VCPU=1)


def test_a_provider_is_created_renamed_and_deleted(api):
    created = api.call("POST", ALL, {"name": "first"}, expect=200)
    path = f"{ALL}/{created.json['uuid']}"
    assert created.headers["Location"] == f"http://localhost{path}"
    assert api.get(path) == created.json
    assert api.call("PUT", path, {"name": "second"}, expect=200).json == created.json | {"name": "second"}
    api.call("DELETE", path, expect=204)
    for method in "GET", "DELETE":
        assert "No resource provider with uuid" in api.call(method, path, expect=404).error["detail"]


def test_before_1_20_creating_answers_with_a_location_alone(api):
    created = api.call("POST", ALL, {"name": "host"}, "1.19", expect=201)
    assert (created.body, api.get(created.headers["Location"])["name"]) == (b"", "host")


@pytest.mark.parametrize(
    ("version", "links", "shows_tree"),
    [
        ("1.0", "self inventories usages", False),
        ("1.1", "self inventories usages aggregates", False),
        ("1.6", "self inventories usages aggregates traits", False),
        ("1.11", "self inventories usages aggregates traits allocations", False),
        ("1.14", "self inventories usages aggregates traits allocations", True),
    ],
)
def test_what_a_provider_shows(api, version, links, shows_tree):
    shown = api.get(f"{ALL}/{api.provider()}", version=version)
    assert [link["rel"] for link in shown["links"]] == links.split()
    assert ("root_provider_uuid" in shown) == ("parent_provider_uuid" in shown) == shows_tree
    for link in shown["links"]:
        api.get(link["href"], version=version)


def test_a_name_or_uuid_is_taken_once(api):
    taken, other = api.provider("taken"), api.provider("other")
    for method, path, body, text in [
        ("POST", ALL, {"name": "taken"}, "Conflicting resource provider name:"),
        ("PUT", f"{ALL}/{other}", {"name": "taken"}, "Conflicting resource provider name:"),
        ("POST", ALL, {"name": "new", "uuid": taken}, "Conflicting resource provider uuid:"),
    ]:
        error = api.call(method, path, body, expect=409).error
        assert error["code"] == "placement.duplicate_name" and text in error["detail"]


@pytest.mark.parametrize("part", ["", "/inventories", "/usages", "/aggregates", "/traits", "/allocations"])
def test_a_name_in_place_of_a_uuid_is_not_found(api, part):
    api.provider("host")
    api.call("GET", f"{ALL}/host{part}", expect=404)


def test_a_parent_or_a_provider_in_use_stays(api, chain):
    _, middle, leaf = chain
    api.claim({leaf: {"VCPU": 1}})
    for uuid, code in (middle, "cannot_delete_parent"), (leaf, "inuse"):
        assert api.call("DELETE", f"{ALL}/{uuid}", expect=409).error["code"] == f"placement.resource_provider.{code}"


def test_descendants_follow_a_move(api, chain):
    top, middle, leaf = chain
    other = api.provider()
    move(api, top, other, 200, "1.14")
    assert lineage(api, leaf) == (middle, other)
    move(api, middle, None, 200, "1.37")
    assert (lineage(api, middle), lineage(api, leaf)) == ((None, middle), (middle, middle))
    assert api.candidates(f"resources=VCPU:1&in_tree={other}") == []
    assert api.candidates(f"resources=VCPU:1&in_tree={middle}") == [{leaf: {"VCPU": 1}}]


def test_moves_that_are_refused(api, chain):
    top, middle, leaf = chain
    for uuid, parent, version, text in [
        (leaf, top, "1.36", "re-parenting a provider is not currently allowed"),
        (leaf, None, "1.36", "un-parenting a provider is not currently allowed"),
        (top, leaf, "1.39", "loop"),
        (top, top, "1.39", "loop"),
        (top, new_uuid(), "1.39", "does not exist"),
        (leaf, middle, "1.13", "parent_provider_uuid"),
    ]:
        assert text in move(api, uuid, parent, 400, version).error["detail"]
    api.call("PUT", f"{ALL}/{leaf}", {"name": "renamed"}, expect=200)
    assert lineage(api, leaf) == (middle, top)


def test_filters(api):
    a, b = new_uuid(), new_uuid()
    host = api.provider("host", traits=["CUSTOM_X"], aggregates=[a], VCPU={"total": 8, "max_unit": 4}, DISK_GB=10)
    cell = api.provider("cell", host, ["CUSTOM_X", "CUSTOM_Y"], [b], VCPU={"total": 8, "step_size": 2})
    api.provider("bare", aggregates=[a, b])
    api.claim({host: {"DISK_GB": 6}})
    for since, query, expected in [
        (0, "name=cell", "cell"),
        (0, f"uuid={host}", "host"),
        (0, f"uuid={host}&name=cell", ""),
        (3, f"member_of={a}", "host bare"),
        (3, f"member_of=in:{a},{b}", "host cell bare"),
        (4, "resources=VCPU:3", "host"),
        (4, "resources=VCPU:6", "cell"),
        (4, "resources=VCPU:2,DISK_GB:4", "host"),
        (4, "resources=DISK_GB:5", ""),
        (14, f"in_tree={cell}", "host cell"),
        (14, f"in_tree={new_uuid()}", ""),
        (18, "required=CUSTOM_X,CUSTOM_Y", "cell"),
        (22, "required=!CUSTOM_Y", "host bare"),
        (24, f"member_of={a}&member_of={b}", "bare"),
        (32, f"member_of=!{a}", "cell"),
        (39, "required=CUSTOM_X&required=in:CUSTOM_Y,HW_CPU_X86_AVX", "cell"),
    ]:
        assert names(api, query, version=f"1.{since}") == names(api, query) == set(expected.split()), query
        if since:
            api.call("GET", f"{ALL}?{query}", version=f"1.{since - 1}", expect=400)


@pytest.mark.parametrize(
    "query", ["uuid=x", "in_tree=x", "member_of=x", "resources=CUSTOM_NO:1", "required=CUSTOM_NO", "colour=red"]
)
def test_bad_filters(api, query):
    api.call("GET", f"{ALL}?{query}", expect=400)
