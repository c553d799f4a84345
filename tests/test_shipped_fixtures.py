"""The fixtures that Nova and osc-placement import, used as they use them."""

import gc
import logging
import os
import tempfile
import threading
import warnings

import pytest
import requests
import urllib3
import webob
from oslo_config import cfg
from oslo_config.fixture import Config
from oslo_log import formatters

from placement import conf as placement_conf
from placement.tests.fixtures import Database
from placement.tests.functional.fixtures import capture
from placement.tests.functional.fixtures.placement import PlacementFixture

RP = "/resource_providers"


@pytest.fixture(autouse=True)
def no_proxy_and_no_socket(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("it went for a socket"))


@pytest.fixture
def conf_fixture():
    with Config(cfg.ConfigOpts()) as fixture:
        placement_conf.register_opts(fixture.conf)
        yield fixture


def call(placement, method, path, body=None, **headers):
    headers |= {"X-Auth-Token": placement.token, "OpenStack-API-Version": "placement 1.39"}
    return requests.request(method, placement.endpoint + path, json=body, headers=headers)


def names(placement):
    return [provider["name"] for provider in call(placement, "GET", RP).json()["resource_providers"]]


def test_each_has_an_empty_database_of_its_own():
    with PlacementFixture() as first:
        with PlacementFixture() as second:
            created = call(first, "POST", RP, {"name": "host"})
            assert created.headers["Location"] == f"{first.endpoint}{RP}/{created.json()['uuid']}"
            assert names(second) == []
            assert call(second, "GET", "/traits/COMPUTE_STATUS_DISABLED").status_code == 204
        assert names(first) == ["host"]
    with first:
        assert names(first) == []


def test_its_token_may_reshape_and_policy_still_holds():
    with PlacementFixture() as placement, PlacementFixture(token="someone") as stranger:
        host = call(placement, "POST", RP, {"name": "host"}).json()["uuid"]
        inventories = {host: {"resource_provider_generation": 0, "inventories": {"VCPU": {"total": 1}}}}
        body = {"inventories": inventories, "allocations": {}}
        assert call(placement, "POST", "/reshaper", body, **{"X-Roles": "admin"}).status_code == 403
        assert call(placement, "POST", "/reshaper", body).status_code == 204
        assert call(stranger, "GET", RP).status_code == 403


def test_a_database_outlives_the_service(conf_fixture):
    with Database(conf_fixture, set_config=True):
        with PlacementFixture(conf_fixture=conf_fixture, db=False, register_opts=False) as placement:
            call(placement, "POST", RP, {"name": "host"})
        with PlacementFixture(conf_fixture=conf_fixture, db=False, register_opts=False) as placement:
            assert names(placement) == ["host"]
        with PlacementFixture(conf_fixture=conf_fixture) as placement:
            assert names(placement) == []


def test_a_subclass_chooses_the_file(tmp_path):
    path = tmp_path / "chosen.sqlite"
    path.touch()

    class OnAFile(PlacementFixture):
        def _configure_placement(self, conf_fixture):
            super()._configure_placement(conf_fixture)
            conf_fixture.config(connection=f"sqlite:///{path}", group="placement_database")

    with OnAFile() as placement:
        call(placement, "POST", RP, {"name": "on-the-chosen-file"})
    assert b"on-the-chosen-file" in path.read_bytes()


def test_the_callers_options_hold(conf_fixture, tmp_path):
    (tmp_path / "own.conf").write_text("[api]\nmax_query_bytes = 5\n")
    conf_fixture.conf([], default_config_files=[str(tmp_path / "own.conf")], default_config_dirs=[])
    conf_fixture.config(group="workarounds", optimize_for_wide_provider_trees=True)
    with PlacementFixture(conf_fixture=conf_fixture) as placement:
        assert "max_query_bytes" in call(placement, "GET", f"{RP}?name=host").text


def test_the_machines_configuration_stays_out(monkeypatch):
    monkeypatch.setenv("OS_API__MAX_QUERY_BYTES", "5")
    with PlacementFixture() as placement:
        assert call(placement, "GET", f"{RP}?name=host").status_code == 200


def test_without_interception_there_is_the_application():
    with PlacementFixture(use_intercept=False) as placement:
        request = webob.Request.blank(RP, headers={"X-Auth-Token": placement.token})
        assert request.get_response(placement.application).json == {"resource_providers": []}


def test_the_log_is_captured():
    with capture.Logging() as log, PlacementFixture() as placement:
        names(placement)
        assert f'"GET /placement{RP}" 200' in log.output


def process_state():
    return {
        "logging": (logging.root.level, set(logging.root.handlers), formatters._CONF),
        "collector": (gc.get_threshold(), gc.isenabled()),
        "options": sorted(cfg.CONF),
        "environment": dict(os.environ),
        "warnings": list(warnings.filters),
        "connections": urllib3.HTTPConnectionPool.ConnectionCls,
        "threads": threading.active_count(),
        "files": os.listdir(tempfile.gettempdir()),
    }


def test_nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(formatters, "_CONF", cfg.ConfigOpts())
    before, frozen = process_state(), gc.get_freeze_count()
    with capture.Logging(), PlacementFixture() as placement:
        call(placement, "POST", RP, {"name": "host"})
    assert process_state() == before
    assert 0 < gc.get_freeze_count() <= frozen  # A frozen object can still be freed.
