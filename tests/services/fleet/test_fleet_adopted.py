"""Fleet documents on a MySQL database with OpenStack Placement's column types."""

import contextlib

import pytest

from placement.services import schema
from tests import harness
from tests.services.fleet.test_fleet import ONE, TWO, apply, listed, refusal

pytestmark = pytest.mark.skipif(not (harness.ADMIN_URL or "").startswith("mysql"), reason="needs MySQL")


@pytest.fixture
def adopted(empty_url):
    with contextlib.closing(harness.open_database(empty_url)) as manager:
        schema.sync(manager)
    api = harness.local_api(empty_url)
    with api.database.writer.begin() as connection:
        connection.exec_driver_sql("ALTER TABLE inventories MODIFY allocation_ratio FLOAT NOT NULL")
        connection.exec_driver_sql("ALTER TABLE resource_providers MODIFY name VARCHAR(200) COLLATE utf8mb3_general_ci")
    yield api
    api.database.close()


def test_rounded_ratios_apply_once(adopted):
    for ratio in 1.23456789, 0.1, 16777217.0, 1e-50, 1.000005, 2 / 3, 3.40282e38, 123456.5, 1234565.0:
        held = {"VCPU": {"total": 2_000_000_000, "allocation_ratio": ratio}}
        assert apply(adopted, {"name": "one", "inventories": held}, {"name": f"{ratio}-[1:20]", "inventories": held})


def test_names_that_the_database_confuses(adopted):
    apply(adopted, {"name": "host"})
    assert refusal(adopted, {"name": "HOST", "traits": ["HW_NUMA_ROOT"]})[:2] == (409, "duplicate_name")
    assert refusal(adopted, {"name": "café"}, {"name": "CAFE "})[:2] == (409, "duplicate_name")
    assert refusal(adopted, {"name": "\N{ROCKET}"})[0] == 400
    assert apply(adopted, {"name": "HOST", "state": "absent"}) == []
    apply(adopted, {"name": "host", "state": "absent"}, {"name": "HOST"})
    assert list(listed(adopted)) == ["HOST"]


def test_renames_that_the_database_confuses(adopted):
    apply(adopted, {"name": "host", "uuid": ONE}, {"name": "other", "uuid": TWO})

    def renames(one, two):
        return [{"uuid": ONE, "name": one}, {"uuid": TWO, "name": two}]

    assert refusal(adopted, edits=renames("host", "HOST"))[:2] == (409, "duplicate_name")
    assert refusal(adopted, edits=renames("café", "CAFE"))[:2] == (409, "duplicate_name")
    assert refusal(adopted, {"name": "NEW"}, edits=renames("new", "other"))[:2] == (409, "duplicate_name")
    assert "Did you mean host?" in refusal(adopted, edits=[{"name": "HOST"}])[2]
    apply(adopted, edits=renames("HOST", "other"))
    apply(adopted, edits=renames("OTHER", "host"))
    assert {name: one["uuid"] for name, one in listed(adopted).items()} == {"OTHER": ONE, "host": TWO}


def test_an_edited_ratio_applies_once(adopted):
    apply(adopted, {"name": "host", "inventories": {"VCPU": 4, "PCPU": {"total": 4, "allocation_ratio": 2 / 3}}})
    assert apply(adopted, edits=[{"name": "host", "inventories": {"VCPU": {"allocation_ratio": 1.23456789}}}])
