"""The form of a candidates query and of its answer, version by version. The oracle tests cover the meaning."""

import pytest
import webob

PATH = "/allocation_candidates"
UUID = "aaaaaaaa-0000-4000-8000-000000000001"
VCPU = "resources=VCPU:1"
NUMBERED = "resources1=VCPU:1"


def test_the_answer_grows_with_the_version(api):
    host = api.provider(traits=["HW_CPU_X86_AVX"], VCPU=4, DISK_GB=9)
    child = api.provider(parent=host)
    api.claim({host: {"VCPU": 1}})
    listed = {"allocations": [{"resource_provider": {"uuid": host}, "resources": {"VCPU": 1}}]}
    keyed = {"allocations": {host: {"resources": {"VCPU": 1}}}}
    asked = {"resources": {"VCPU": {"capacity": 4, "used": 1}}}
    with_traits = asked | {"traits": ["HW_CPU_X86_AVX"]}
    whole = with_traits | {"resources": asked["resources"] | {"DISK_GB": {"capacity": 9, "used": 0}}}
    tree = {
        host: whole | {"parent_provider_uuid": None, "root_provider_uuid": host},
        child: {"resources": {}, "traits": [], "parent_provider_uuid": host, "root_provider_uuid": host},
    }
    forms = {
        10: (listed, {host: asked}),
        12: (keyed, {host: asked}),
        17: (keyed, {host: with_traits}),
        27: (keyed, {host: whole}),
        29: (keyed, tree),
        34: (keyed | {"mappings": {"": [host]}}, tree),
    }
    for minor in range(10, 40):
        request, summaries = forms[max(since for since in forms if since <= minor)]
        expected = {"allocation_requests": [request], "provider_summaries": summaries}
        assert api.get(f"{PATH}?{VCPU}", version=f"1.{minor}") == expected, minor


def test_before_1_29_a_candidate_has_one_provider_of_a_tree(api):
    host = api.provider(DISK_GB=9)
    cell = api.provider(parent=host, VCPU=4)
    assert api.candidates(f"{VCPU},DISK_GB:1", version="1.28") == []
    assert api.candidates(f"{VCPU},DISK_GB:1", version="1.29") == [{cell: {"VCPU": 1}, host: {"DISK_GB": 1}}]


@pytest.mark.parametrize(
    ("since", "query"),
    [
        (16, f"{VCPU}&limit=1"),
        (17, f"{VCPU}&required=HW_NUMA_ROOT"),
        (21, f"{VCPU}&member_of={UUID}"),
        (22, f"{VCPU}&required=!HW_NUMA_ROOT"),
        (24, f"{VCPU}&member_of={UUID}&member_of={UUID}"),
        (25, f"{NUMBERED}&group_policy=isolate"),
        (31, f"{VCPU}&in_tree={UUID}"),
        (32, f"{VCPU}&member_of=!in:{UUID}"),
        (33, "resources_port-1=VCPU:1"),
        (35, f"{VCPU}&root_required=HW_NUMA_ROOT"),
        (36, f"{NUMBERED}&required2=HW_NUMA_ROOT&same_subtree=1,2&group_policy=none"),
        (39, f"{VCPU}&required=in:HW_NUMA_ROOT,HW_CPU_X86_AVX"),
    ],
)
def test_syntax_arrives_with_its_version(api, since, query):
    api.call("GET", f"{PATH}?{query}", version=f"1.{since - 1}", expect=400)
    assert api.get(f"{PATH}?{query}", version=f"1.{since}") == {"allocation_requests": [], "provider_summaries": {}}


@pytest.mark.parametrize(
    ("query", "text", "code"),
    [
        ("", "at least one resources", "query.missing_value"),
        ("resources=", "empty string", None),
        ("resources=VCPU", "Badly formed", None),
        ("resources=VCPU:0", ">= 1", None),
        ("resources=VCPU:1.5", "positive integer", None),
        (f"resources=VCPU:{2**63}", "far beyond", None),
        ("resources=VCPUS:1", "Did you mean VCPU?", None),
        ("resources=VCPU:9,VCPU:1", "VCPU is named twice", "query.bad_value"),
        (f"{VCPU}&resources=DISK_GB:1", "'resources'", "query.duplicate_key"),
        (f"{NUMBERED}&in_tree1={UUID}&in_tree1={UUID}", "'in_tree1'", "query.duplicate_key"),
        (f"{VCPU}&root_required=HW_NUMA_ROOT&root_required=HW_NUMA_ROOT", "'root_required'", "query.duplicate_key"),
        (f"{VCPU}&limit=0", "limit", None),
        (f"{VCPU}&limit=x&limit=1", "limit", None),
        (f"{VCPU}&limit=1&limit=x", "limit", None),
        (f"{VCPU}&group_policy=apart", "group_policy", None),
        (f"{NUMBERED}&resources2=VCPU:1", "group_policy", None),
        (f"{VCPU}&required=CUSTOM_NO", "No such trait", None),
        (f"{VCPU}&required=HW_NUMA_ROOT,!HW_NUMA_ROOT", "both asks for and forbids", None),
        (f"{VCPU}&required=in:HW_NUMA_ROOT,!HW_CPU_X86_AVX", "cannot forbid", None),
        (f"{VCPU}&member_of={UUID},{UUID}", "'in:'", None),
        (f"{VCPU}&member_of=zone-a", "valid UUID", None),
        (f"{VCPU}&in_tree=host", "uuid", None),
        (f"{VCPU}&required1=HW_NUMA_ROOT", "Resourceless", "query.bad_value"),
        (f"{NUMBERED}&same_subtree=1,2", "No group has the suffix '2'", "query.bad_value"),
        (f"resources{'x' * 65}=VCPU:1", "does not match", None),
        (f"{VCPU}&colour=red", "colour", None),
    ],
)
def test_a_bad_query_is_refused_with_its_cause(api, query, text, code):
    error = api.call("GET", f"{PATH}?{query}", expect=400).error
    assert text in error["detail"] and error["code"] == f"placement.{code or 'undefined_code'}"


def test_only_the_servers_own_cut_is_flagged(make_api):
    api = make_api(placement={"max_allocation_candidates": 2})
    for _ in range(3):
        api.provider(VCPU=1)
    for limits, count, flag in [
        ("", 2, "max_allocation_candidates"),
        ("&limit=2", 2, None),
        ("&limit=1&limit=2", 1, None),
    ]:
        reply = api.call("GET", f"{PATH}?{VCPU}{limits}", expect=200)
        assert len(reply.json["allocation_requests"]) == len(reply.json["provider_summaries"]) == count
        assert reply.headers.get("Placement-Truncated") == flag


def test_a_huge_answer_is_sent_as_it_is_made(api, monkeypatch):
    host = api.provider()
    for _ in range(6):
        api.provider(parent=host, VCPU=1)
    path = f"{PATH}?group_policy=none&" + "&".join(f"resources{number}=VCPU:1" for number in range(1, 5))
    held = api.call("GET", path, expect=200)
    monkeypatch.setattr("placement.api.compat.candidates_json._MAX_HELD_SLOTS", 100)
    headers = {"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.39"}
    streamed = webob.Request.blank(path, headers=headers).get_response(api.application)
    assert streamed.content_length is None
    assert len(held.json["allocation_requests"]) == 360 and streamed.body == held.body
