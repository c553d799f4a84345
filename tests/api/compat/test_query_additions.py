"""`can_split`, `isolate`, `root_member_of`, labels and `distinct`, as a user meets them."""

import pytest

from tests.harness import new_uuid

ROUTES = ["/allocation_candidates", "/allocation_candidates/explain", "/allocation_candidates/capacity"]
TWO = "resources_A=VCPU:1&resources_B=VCPU:1&group_policy=none"


@pytest.fixture
def cells(api):
    """Of a host in zone=a and `rack=r 1`, with 8 and 32 VCPU. There is also a host in zone=b."""
    aggregates = {label: new_uuid() for label in ("zone=a", "rack=r 1", "zone=b")}
    host = api.provider("host", aggregates=list(aggregates.values())[:2])
    api.provider("other", aggregates=[aggregates["zone=b"]], DISK_GB=1)
    for label, uuid in aggregates.items():
        api.call("PUT", f"/aggregates/{uuid}", {"label": label}, expect=200)
    return [api.provider(f"cell{size}", host, VCPU=size) for size in (8, 32)]


def explain(api, query):
    return api.get(f"/allocation_candidates/explain?{query}")


def test_fewer_providers_come_first_and_shares_are_as_even_as_fits(api, cells):
    small, large = cells
    assert api.candidates("resources_C=VCPU:14&can_split_C=2") == [
        {large: {"VCPU": 14}},
        {small: {"VCPU": 7}, large: {"VCPU": 7}},
    ]
    assert api.candidates("resources_C=VCPU:36&can_split_C=2") == [{small: {"VCPU": 8}, large: {"VCPU": 28}}]


@pytest.mark.parametrize(
    ("fragment", "count"),
    [
        ("root_member_of=zone=a", 2),
        ("root_member_of=zone%3Db", 0),
        ("root_member_of=in:zone=b,rack=r+1&root_member_of=!zone=b", 2),
        ("root_member_of=!in:zone=b,%20zone%20=%20a", 0),
        ("member_of_C=zone=a", 0),
    ],
)
def test_a_label_stands_for_its_aggregate(api, cells, fragment, count):
    assert len(api.candidates(f"resources_C=VCPU:1&{fragment}")) == count


def test_providers_are_listed_by_label(api, cells):
    assert [one["name"] for one in api.get("/resource_providers?member_of=zone=b")["resource_providers"]] == ["other"]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("query", "advice"),
    [
        ("resources=VCPU:2&can_split=2", "resources_GPU=PGPU:8&can_split_GPU=8"),
        ("resources_A=VCPU:2&can_split_B=2", "add resources_B="),
        ("resources_A=VCPU:2&can_split_A=0", "such as can_split_A=2"),
        ("resources_A=VCPU:2&can_split_A=true", "such as can_split_A=2"),
        ("resources_A=VCPU:2&can_split_A=2&can_split_A=3", "only once"),
        ("resources_A=VCPU:2&cansplit_A=2", "Did you mean can_split_A?"),
        (f"{TWO}&isolate=", "isolate=_A,_B"),
        (f"{TWO}&isolate=_A,_A", "two or more"),
        (f"{TWO}&isolate=A,B", "The suffixes are: _A, _B"),
        (f"{TWO}&distinct=yes", '"true" or "false"'),
        (f"{TWO}&root_member_of=zone=a,zone=b", "Write root_member_of=in:zone=a,zone=b"),
        (f"{TWO}&root_member_of=in:zone=a,!zone=b", "root_member_of=! of its own"),
        (f"{TWO}&root_member_of=a", "such as zone=a"),
        (f"{TWO}&root_member_of=zone=", "not a label value"),
        (f"{TWO}&member_of_A=zone=A", "Did you mean zone=a?"),
        (f"{TWO}&member_of_A=zoen=a", "Did you mean zone=a?"),
        (f"{TWO}&root_member_of=!zone=west", "The values of zone are a, b."),
    ],
)
def test_a_malformed_use_says_what_to_write(api, cells, route, query, advice):
    assert advice in api.call("GET", f"{route}?{query}", expect=400).error["detail"]


@pytest.mark.parametrize(
    "fragment", ["can_split_A=2", "isolate=_A,_B", "distinct=true", "root_member_of=zone=a", "member_of_A=zone=a"]
)
def test_earlier_versions_refuse_them(api, cells, fragment):
    assert (
        "1.39"
        in api.call("GET", f"/allocation_candidates?{TWO}&{fragment}", version="1.38", expect=400).error["detail"]
    )


def test_explain_names_them_as_they_were_written(api, cells):
    found = explain(api, "resources_C=VCPU:36&can_split_C=2&root_member_of=!rack=r+1")
    assert found["conflict"] == ["resources_C=VCPU:36", "can_split_C=2", "root_member_of=!rack=r 1"]
    assert found["nearest"][0]["reasons"] == ["the root is in the forbidden aggregate rack=r 1"]
    found = explain(api, "resources_A=VCPU:9&resources_B=VCPU:9&group_policy=none&isolate=_A,_B")
    assert found["conflict"] == ["resources_A=VCPU:9", "resources_B=VCPU:9", "isolate=_A,_B"]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        ("PGPU:13&can_split_G=9", "free PGPU is 12 on 3 suitable providers, at most 4 on one; 13 asked"),
        (
            "PGPU:10&can_split_G=2",
            "can_split_G allows 2 providers, and those with the most room can give 8 PGPU; 10 asked",
        ),
        ("PGPU:7&can_split_G=3", "no division of 7 PGPU meets step_size 2, with room for at most 4 on one"),
    ],
)
def test_explain_says_why_no_division_fits(api, query, reason):
    host = api.provider()
    for _ in range(3):
        api.provider(parent=host, PGPU={"total": 4, "step_size": 2})
    assert explain(api, f"resources_G={query}")["nearest"][0]["reasons"] == [reason]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("resources_C=VCPU:2,PGPU:1&can_split_C=2", "none has room for VCPU and PGPU"),
        ("resources_C=VCPU:1,MEMORY_MB:12&can_split_C=2", "_C needs 2 providers and asks for only 1 VCPU"),
        (
            "resources_A=VCPU:12&can_split_A=2&resources_B=VCPU:1&isolate=_A,_B&group_policy=none",
            "2 isolated groups need 3 providers or more; 2 could serve",
        ),
        ("resources_C=VCPU:12&can_split_C=2&same_subtree=_C", "resources_C=VCPU:12 & can_split_C=2 & same_subtree=_C"),
    ],
)
def test_explain_says_what_a_split_runs_into(api, query, words):
    host = api.provider(PGPU=1)
    for _ in range(2):
        api.provider(parent=host, VCPU=8, MEMORY_MB=8)
    assert any(words in reason for reason in explain(api, query)["nearest"][0]["reasons"])


def test_a_node_group_takes_them_when_it_is_made_and_when_it_grows(api, cells):
    body = {"name": "wide", "node_count": 1, "request": "resources_C=VCPU:20&can_split_C=2&root_member_of=zone=a"}
    group = api.call("POST", "/node_groups", body, expect=201).json
    scale = {"node_count": 2, "generation": group["generation"]}
    members = api.call("POST", f"/node_groups/{group['uuid']}/scale", scale, expect=200).json["members"]
    assert [member["mappings"] for member in members] == [{"_C": cells[1:]}, {"_C": cells}]
    refused = api.call("POST", "/node_groups", body | {"request": "resources=VCPU:1&member_of=zone=c"}, expect=400)
    assert refused.error["violations"][0]["field"] == "request"
