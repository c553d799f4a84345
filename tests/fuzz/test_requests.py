"""Requests that worked until they were spoiled: the application answers each, and never with a server error."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import harness
from tests.fuzz.mutation import no_hang, spoil_document, spoil_query, spoiled

HOST, CELL, ZONE, CONSUMER, UNUSED = (f"aaaaaaaa-0000-4000-8000-00000000000{number}" for number in range(5))
FLEET = {
    "label_uuids": {"zone=a": ZONE},
    "providers": [
        {"name": "host", "uuid": HOST, "labels": {"zone": "a"}, "traits": ["CUSTOM_A"]},
        {"name": "cell", "uuid": CELL, "parent": "host", "inventories": {"VCPU": 8, "CUSTOM_B": 2}},
    ],
}
QUERY = (
    f"resources=VCPU:1&required=!HW_NUMA_ROOT&member_of=in:{ZONE},{UNUSED}&resources_A=CUSTOM_B:1"
    f"&required_B=in:CUSTOM_A,HW_NUMA_ROOT&in_tree_A={HOST}&same_subtree=_A,_B&root_required=CUSTOM_A&group_policy=none"
)
QUERIES = {
    "/allocation_candidates": f"{QUERY}&limit=2",
    "/allocation_candidates/explain": QUERY,
    "/allocation_candidates/capacity": f"{QUERY}&by=zone",
    "/resource_providers": f"name=cell&uuid={CELL}&in_tree={HOST}&resources=VCPU:1&member_of=!{ZONE}&required=CUSTOM_A",
    "/provider_trees": "label=zone%3Da&limit=1",
    "/traits": "name=startswith:CUSTOM&associated=true",
    "/usages": "project_id=project&user_id=user&consumer_type=INSTANCE",
    "/node_groups": "limit=1",
}
INVENTORY = {"total": 8, "reserved": 1, "min_unit": 1, "max_unit": 4, "step_size": 1, "allocation_ratio": 1.5}
CLAIM = harness.claim_body({CELL: {"VCPU": 2}}, mappings={"_A": [CELL]})
MOVE = harness.claim_body({CELL: {"VCPU": 2}}, consumer_generation=1)
INVENTORIES = {"resource_provider_generation": 2, "inventories": {"VCPU": INVENTORY}}
ON_HOST = {"resource_provider_generation": 1}
BODIES = {
    ("POST", "/resource_providers"): {"name": "new", "uuid": UNUSED, "parent_provider_uuid": HOST},
    ("PUT", f"/resource_providers/{CELL}"): {"name": "new", "parent_provider_uuid": None},
    ("PUT", f"/resource_providers/{CELL}/inventories"): INVENTORIES,
    ("PUT", f"/resource_providers/{CELL}/inventories/VCPU"): {"resource_provider_generation": 2, **INVENTORY},
    ("POST", f"/resource_providers/{HOST}/inventories"): {"resource_class": "DISK_GB", **INVENTORY},
    ("PUT", f"/resource_providers/{HOST}/traits"): {"traits": ["CUSTOM_A", "HW_NUMA_ROOT"], **ON_HOST},
    ("PUT", f"/resource_providers/{HOST}/aggregates"): {"aggregates": [ZONE, UNUSED], **ON_HOST},
    ("POST", "/resource_classes"): {"name": "CUSTOM_NEW"},
    ("PUT", f"/allocations/{UNUSED}"): CLAIM,
    ("POST", "/allocations"): {UNUSED: CLAIM, CONSUMER: MOVE},
    ("POST", "/reshaper"): {"inventories": {CELL: INVENTORIES}, "allocations": {CONSUMER: MOVE}},
    ("PUT", f"/aggregates/{ZONE}"): {"label": "zone=b"},
    ("POST", "/node_groups"): {
        "name": "web",
        "node_count": 1,
        "request": "resources=VCPU:1",
        "spread": {"label": "zone", "max_per_host": 2},
    },
    ("POST", "/fleet"): {
        "providers": [{"name": "cell", "labels": {"rack": "r1"}, "inventories": {"VCPU": INVENTORY}, "children": []}]
    },
}
versions = st.just(39) | st.integers(0, 39)


def fill(api):
    harness.wipe(api.database)
    api.call("POST", "/fleet", FLEET, expect=200)
    api.claim({CELL: {"VCPU": 1}}, CONSUMER)


@pytest.fixture
def filled(api):
    fill(api)
    return api


def each_spoiled(samples, spoil):
    return st.one_of(st.tuples(st.just(key), spoiled([sample], spoil)) for key, sample in samples.items())


def test_the_samples_are_sound(filled):
    for path, query in QUERIES.items():
        filled.get(f"{path}?{query}")
    for (method, path), body in BODIES.items():
        reply = filled.call(method, path, body)
        assert reply.status < 300, reply.body
        fill(filled)


@given(each_spoiled(QUERIES, spoil_query), versions)
def test_spoiled_queries(filled, sent, minor):
    with no_hang():
        reply = filled.call("GET", "?".join(sent), version=f"1.{minor}")
    assert reply.status < 500, reply.body


@given(each_spoiled(BODIES, spoil_document), versions)
def test_spoiled_bodies(filled, sent, minor):
    (method, path), body = sent
    with no_hang():
        reply = filled.call(method, path, json.dumps(body).encode(), f"1.{minor}")
    if reply.status < 300:
        try:
            # What was accepted can be read back.
            filled.get(f"/allocation_candidates?{QUERY.replace('CUSTOM_B', 'VCPU')}")
            assert filled.call("POST", "/fleet", filled.get("/fleet"), expect=200).json["changed"] is False
        finally:
            fill(filled)
    assert reply.status < 500, reply.body
