"""Odd input is understood exactly, or refused with its cause."""

import http.client
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.harness import claim_body, new_uuid

ALL = "/resource_providers"
GENERATION = "resource_provider_generation"
SPELLINGS = {
    "upper": str.upper,
    "dashless": lambda uuid: uuid.replace("-", ""),
    "braces": "{{{}}}".format,
    "urn": "urn:uuid:{}".format,
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_a_uuid_means_the_same_in_any_spelling(api, spell):
    host, zone, consumer = new_uuid(), new_uuid(), new_uuid()
    api.provider("host", aggregates=[spell(zone)], uuid=spell(host), VCPU=2)
    assert api.get(f"{ALL}/{host}/aggregates")["aggregates"] == [zone]
    assert api.get(f"{ALL}/{api.provider(parent=spell(host))}")["parent_provider_uuid"] == host
    api.call("POST", ALL, {"name": "twin", "uuid": host}, expect=409)
    for query in f"uuid={spell(host)}", f"in_tree={spell(host)}&name=host", f"member_of=in:{spell(zone)}":
        assert [one["uuid"] for one in api.get(f"{ALL}?{query}")["resource_providers"]] == [host]
    assert api.candidates(f"resources=VCPU:1&in_tree={spell(host)}") == [{host: {"VCPU": 1}}]
    assert api.candidates(f"resources=VCPU:1&member_of=!{spell(zone)}") == []

    api.claim({host: {"VCPU": 1}, spell(host): {"VCPU": 1}}, expect=400)
    body = claim_body({spell(host): {"VCPU": 1}})
    api.call("POST", "/allocations", {consumer: body, spell(consumer): body}, expect=400)
    api.call("POST", "/allocations", {spell(consumer): body}, expect=204)
    api.claim({host: {"VCPU": 2}}, spell(consumer), consumer_generation=1)
    assert list(api.get(f"/allocations/{spell(consumer)}")["allocations"]) == [host]
    assert list(api.get(f"{ALL}/{host}/allocations")["allocations"]) == [consumer]
    api.call("DELETE", f"/allocations/{spell(consumer)}", expect=204)


@pytest.mark.parametrize("text", ["-" * 36, "a" * 31, "g" * 32, "a" * 32 + "\n", "\u0661" * 32])
def test_what_only_resembles_a_uuid_is_refused(api, text):
    body = claim_body({api.provider(VCPU=1): {"VCPU": 1}})
    api.call("PUT", f"/allocations/{quote(text)}", body, expect=400)
    api.call("POST", "/allocations", {text: body}, expect=400)
    api.call("POST", ALL, {"name": "new", "uuid": text}, expect=400)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ('"total": 10, "allocation_ratio": NaN', "finite"),
        ('"total": 10, "allocation_ratio": -Infinity', "finite"),
        ('"total": 10, "allocation_ratio": 1e999', "finite"),
        ('"total": 10, "allocation_ratio": 1e39', "maximum"),
        ('"total": 1, "reserved": 11, "allocation_ratio": -1', "minimum"),
        ('"total": 1, "reserved": 11, "allocation_ratio": 0', "reserved"),
        ('"total": 2147483648', "maximum"),
        ('"total": 1.5', "integer"),
        ('"total": true', "integer"),
        ('"total": 1, "step_size": 0', "minimum"),
        ('"total": 9, "total": 1', "twice"),
        ('"total": 1}, "vcpu": {"total": "4"', "vcpu"),
        pytest.param('"total": ' + "9" * 5000, "digits", id="long"),
    ],
)
def test_numbers_are_finite_and_in_range(api, fields, cause):
    body = f'{{"{GENERATION}": 0, "inventories": {{"VCPU": {{{fields}}}}}}}'.encode()
    assert cause in api.call("PUT", f"{ALL}/{api.provider()}/inventories", body, expect=400).error["detail"]


@pytest.mark.parametrize(("total", "ratio"), [(10, 0.7), (100, 0.29), (3, 1 / 3), (2**24 + 1, 1.0), (7, 1.23456789012)])
def test_a_ratio_reads_back_and_its_last_unit_is_offered_and_claimed(api, total, ratio):
    host, capacity = api.provider(VCPU={"total": total, "allocation_ratio": ratio}), int(total * ratio)
    assert api.get(f"{ALL}/{host}/inventories/VCPU")["allocation_ratio"] == ratio
    assert not api.candidates(f"resources=VCPU:{capacity + 1}")
    api.claim({host: {"VCPU": capacity + 1}}, expect=409)
    [candidate] = api.candidates(f"resources=VCPU:{capacity}")
    api.claim(candidate)


def test_text_is_stored_and_compared_exactly(api):
    texts = ["host", "Host", "host ", " host", "höst", "ho\u0308st", "\U0001f600", "\U0001f601", "h_st", "%", "'\"\\\n"]
    texts.append("\U0001f600" * 200)
    for text in texts:
        api.claim({api.provider(text, VCPU=1): {"VCPU": 1}}, project_id=text, user_id=text)
    for text in texts:
        assert [one["name"] for one in api.get(f"{ALL}?name={quote(text)}")["resource_providers"]] == [text]
        usages = api.get(f"/usages?project_id={quote(text)}&user_id={quote(text)}", version="1.9")
        assert usages == {"usages": {"VCPU": 1}}


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        (ALL, rb'{"name": "a\u0000b"}', "NUL"),
        (ALL, rb'{"name": "a\ud800"}', "surrogate"),
        (ALL, rb'{"a\ud800": 1}', "surrogate"),
        (ALL, b'{"name": "\xff"}', "utf-8"),
        (ALL, b'{"name": ', "Malformed JSON"),
        (ALL, {"name": "a" * 201}, "too long"),
        (f"{ALL}?name=a%00b", None, "NUL"),
        (f"{ALL}?name=%ff", None, "UTF-8"),
        (f"{ALL}/a%00b", None, "NUL"),
        ("/traits/%ed%a0%80", None, "UTF-8"),
    ],
)
def test_text_that_cannot_be_stored_is_refused(api, path, body, cause):
    assert cause in api.call("POST" if body else "GET", path, body, expect=400).error["detail"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [(ALL, {"name": "a" * 10**5}, "too long"), (f"{ALL}?required={'A' * 10**5}", None, "No such trait")],
    ids=["body", "query"],
)
def test_an_error_quotes_only_the_ends_of_long_input(api, path, body, cause):
    detail = api.call("POST" if body else "GET", path, body, expect=400).error["detail"]
    assert cause in detail and len(detail) < 5000


def assert_names_limit(reply, option):
    assert option in reply.error["detail"] and reply.error["code"] == "placement.limit_exceeded"


def nova_groups(count):
    suffixes = [f"{new_uuid()}-{number}" for number in range(count)]
    groups = (f"resources{one}=CUSTOM_PCI_8086_1520%3A1&required{one}=OWNER_NOVA" for one in suffixes)
    return "/allocation_candidates?limit=1&group_policy=none&" + "&".join(groups)


def test_each_limit_is_configurable_exact_and_named(make_api):
    limits = {"max_body_bytes": 200, "max_json_depth": 3, "max_query_bytes": 500, "max_query_groups": 2}
    api = make_api(api=limits)
    api.call("PUT", "/resource_classes/CUSTOM_PCI_8086_1520", expect=201)
    for option, status, request in [
        ("max_body_bytes", 413, lambda size: ("POST", ALL, b'{"name": "a"}'.ljust(size))),
        ("max_json_depth", 400, lambda size: ("POST", ALL, b"[" * size + b"1" + b"]" * size)),
        ("max_json_depth", 400, lambda size: ("POST", ALL, b"[" * size + b"]" * size)),
        ("max_query_bytes", 400, lambda size: ("GET", f"{ALL}?" + "name=".ljust(size, "a"))),
        ("max_query_groups", 400, lambda size: ("GET", nova_groups(size))),
    ]:
        assert option.encode() not in api.call(*request(limits[option])).body
        assert_names_limit(api.call(*request(limits[option] + 1), expect=status), option)


def test_a_tree_grows_and_moves_no_deeper_than_the_limit(make_api):
    api = make_api(api={"max_tree_depth": 3})
    second = api.provider(parent=api.provider())
    third, other = api.provider(parent=second), api.provider()
    api.provider(parent=other)
    for method, path, parent in ("POST", ALL, third), ("PUT", f"{ALL}/{other}", second):
        reply = api.call(method, path, {"name": "deep", "parent_provider_uuid": parent}, expect=400)
        assert_names_limit(reply, "max_tree_depth")


def test_the_default_limits_through_a_real_server(server):
    host = server.provider(traits=["OWNER_NOVA"], CUSTOM_PCI_8086_1520=128)
    [candidate] = server.get(nova_groups(128))["allocation_requests"]
    assert candidate["allocations"] == {host: {"resources": {"CUSTOM_PCI_8086_1520": 128}}}
    assert_names_limit(server.call("GET", nova_groups(129), expect=400), "max_query_groups")
    assert_names_limit(server.call("GET", f"{ALL}?name={'a' * 2**18}", expect=400), "max_query_bytes")
    assert_names_limit(server.call("POST", ALL, b"[" * 100_000, expect=400), "max_json_depth")
    # The refusal comes on the declared length alone.
    declared = {"Content-Length": str(16 * 2**20 + 1)}
    assert_names_limit(server.call("POST", ALL, b"{}", headers=declared, expect=413), "max_body_bytes")
    assert_names_limit(server.call("POST", ALL, b" " * (17 * 2**20), expect=413), "max_body_bytes")

    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        headers = {"X-Auth-Token": "admin", "Content-Type": "application/json"}
        connection.request("POST", ALL, iter([b'{"name"', b': "in chunks"}']), headers)
        assert connection.getresponse().status == 201


@pytest.mark.parametrize(
    ("path", "meant"),
    [
        ("/allocation_candidates?resource=VCPU:1", "resources"),
        ("/allocation_candidates/explain?resources=VCPU:1&requird=A", "required"),
        ("/allocation_candidates/capacity?resources_A=VCPU:1&group-policy=none", "group_policy"),
        ("/provider_trees?lable=zone=a", "label"),
    ],
)
def test_a_mistyped_parameter_gets_a_hint(api, path, meant):
    assert api.call("GET", path, expect=400).json["errors"][0]["detail"].endswith(f"Did you mean {meant}?")
