"""A running server follows its policy file."""

import os

import pytest

from placement.api.access import policy
from placement.model.errors import Invalid
from tests.tenants import under_policy

_DENY = '"placement:traits:list": "!"\n'
_BAD = ['"placement:traits:list": "!\n', "- placement:traits:list\n"]


@pytest.fixture
def api(make_api, tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "_RELOAD_SECONDS", 0)
    made = under_policy(make_api, tmp_path, {})
    made.get("/traits")
    return made


@pytest.mark.parametrize("text", _BAD)
def test_a_file_that_turns_bad_admits_nobody_until_it_is_mended(api, tmp_path, caplog, text):
    (tmp_path / "policy.yaml").write_text(text)
    for _ in range(3):
        assert str(tmp_path) not in api.call("GET", "/traits", expect=503).error["detail"]
    assert caplog.text.count("No token is accepted") == 1
    (tmp_path / "policy.yaml").write_text(_DENY)
    api.call("GET", "/traits", expect=403)
    api.get("/resource_providers")


def test_an_older_file_that_is_moved_into_place_applies(api, tmp_path):
    older = tmp_path / "policy.old"
    older.write_text(_DENY)
    os.utime(older, (1, 1))
    older.rename(tmp_path / "policy.yaml")
    api.call("GET", "/traits", expect=403)


@pytest.mark.parametrize("text", _BAD)
def test_a_bad_file_is_named_at_the_start(make_api, tmp_path, text):
    (path := tmp_path / "policy.yaml").write_text(text)
    with pytest.raises(Invalid, match=r"policy\.yaml"):
        make_api(oslo_policy={"policy_file": str(path)})
