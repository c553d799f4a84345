"""A refusal leads with a plain sentence that says what to change."""

import pytest

from tests.harness import new_uuid

ZONE = new_uuid()


def refusal(api, query, version="1.39"):
    return api.call("GET", f"/allocation_candidates?{query}", version=version, expect=400).error["detail"]


def lead(detail):
    """Less the bracketed words that programs match."""
    return detail.partition(" (")[0]


@pytest.mark.parametrize(
    ("query", "sentence"),
    [
        ("resource=VCPU:4", "There is no parameter 'resource'. Did you mean resources?"),
        ("Resources=VCPU:4", "There is no parameter 'Resources'. Did you mean resources?"),
        ("resources=VCPU:1&limit=0", "The parameter limit must be a whole number of 1 or more, not '0'."),
        ("resources=VCPU:1&limit=1&limit=x", "The parameter limit must be a whole number of 1 or more, not 'x'."),
        ("resources=VCPU:1&group_policy=all", "The parameter group_policy must be none or isolate."),
        ("resources=VPCU:4", "No such resource class VPCU. Did you mean VCPU?"),
        ("resources=vcpu:4", "No such resource class vcpu. Did you mean VCPU?"),
        ("resources=CUSTOM_MTEAL:1", "No such resource class CUSTOM_MTEAL. Did you mean CUSTOM_METAL?"),
        ("resources=CUSTOM_X:1", "No such resource class CUSTOM_X."),
        ("resources=VCPU:1&required=gold", "No such trait(s): gold. Did you mean CUSTOM_GOLD?"),
        ("resources=VCPU:1&required=CUSTOM_GOLD,!CUSTOM_GOLD", "required both asks for and forbids CUSTOM_GOLD."),
        ("resources_CPU=VCPU:1&same_subtree=CPU", "No group has the suffix 'CPU'. Did you mean _CPU?"),
    ],
)
def test_a_slip_in_a_query(api, query, sentence):
    api.provider(traits=["CUSTOM_GOLD"], CUSTOM_METAL=1)
    detail = refusal(api, query)
    assert lead(detail) == sentence and "^" not in detail


def test_what_needs_a_later_microversion_says_which(api):
    detail = refusal(api, "resources=VCPU:1&root_required=HW_NUMA_ROOT", "1.30")
    assert lead(detail) == "The parameter 'root_required' needs microversion 1.35 or later."
    assert "placement 1.10" in api.call("GET", "/allocation_candidates", version="1.0", expect=404).error["detail"]


def test_the_advice_for_member_of_without_resources_works(api):
    cell = api.provider(parent=api.provider(aggregates=[ZONE]), VCPU=1)
    api.provider(parent=api.provider(), VCPU=1)
    assert refusal(api, f"resources_CPU=VCPU:1&member_of={ZONE}") == (
        "member_of= applies only to resources=, which this query lacks. For a group's provider, write member_of_CPU=. "
        "For its host, write root_member_of=."
    )
    advised = f"resources_CPU=VCPU:1&root_member_of={ZONE}"
    assert api.candidates(advised) == [{cell: {"VCPU": 1}}]


@pytest.mark.parametrize(
    ("parameter", "ending"),
    [
        ("required=HW_NUMA_ROOT", "write required1=. For its host, write root_required=."),
        (f"in_tree={ZONE}", "write in_tree1=."),
        (f"member_of=!{ZONE}", "write member_of1=. For its host, write root_member_of=."),
    ],
    ids=["required", "in_tree", "forbidden"],
)
def test_other_parameters_without_resources(api, parameter, ending):
    assert refusal(api, f"resources1=VCPU:1&{parameter}").endswith(ending)


@pytest.mark.parametrize(
    ("inventories", "sentence"),
    [
        ({"vcpu": {"total": 1}}, "The key 'vcpu' in inventories must be capital letters, digits and _."),
        ({"VCPU": {"total": 0}}, "The field inventories.VCPU.total must be at least 1."),
        ({"VCPU": {"total": "1"}}, "The field inventories.VCPU.total must be a whole number."),
        ({"VCPU": {}}, "The field inventories.VCPU lacks total."),
        (
            {"VCPU": {"total": 1, "reserve": 1}},
            "There is no field 'reserve' in inventories.VCPU. Did you mean reserved?",
        ),
        ({"VCPU": {"total": 1, "reserved": 2}}, "For VCPU, reserved is greater than total."),
    ],
)
def test_a_slip_in_a_body(api, inventories, sentence):
    body = {"inventories": inventories, "resource_provider_generation": 0}
    reply = api.call("PUT", f"/resource_providers/{api.provider()}/inventories", body, expect=400)
    assert lead(reply.error["detail"]) == sentence


def test_a_users_text_starts_no_line(api):
    assert "No such resource class A\\n\\n {0}." in refusal(api, "resources=A%0A%0A+{0}:1")
