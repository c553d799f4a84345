"""What a user installs. An editable install sees every file of the checkout, and so proves none of this."""

import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests import harness
from tests.external import environments
from tests.external.environments import ROOT

INSTALLED_AS = {"placement": "placement", "migrations": "placement_migrations"}
USE_THE_FIXTURES = """
import requests
from placement.conf import register_opts
from placement.fleet import DOCUMENT_SCHEMA
from placement.tests.fixtures import Database
from placement.tests.functional.fixtures import capture, placement
from placement.wsgi import init_application, keystone

with capture.Logging(), placement.PlacementFixture() as service:
    requests.get(f"{service.endpoint}/traits", headers={
        "X-Auth-Token": service.token, "OpenStack-API-Version": "placement 1.39"
    }).raise_for_status()
"""


@pytest.fixture(scope="module")
def sources():
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return [Path(name) for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="module")
def built(sources, tmp_path_factory):
    """A source archive, and the wheel made from it. A copy is built, since old metadata would hide a missing file."""
    copy = tmp_path_factory.mktemp("sources")
    for path in sources:
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, copy / path)
    environments.run_uv("build", folder=copy)
    return copy / "dist"


@pytest.fixture(scope="module")
def wheel(built):
    return next(built.glob("*.whl"))


def test_the_wheel_holds_the_packages_and_nothing_else(sources, wheel):
    wanted = {
        "/".join([INSTALLED_AS[path.parts[0]], *path.parts[1:]]) for path in sources if path.parts[0] in INSTALLED_AS
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_the_source_archive_holds_etc(sources, built):
    with tarfile.open(next(built.glob("*.tar.gz"))) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert {str(path) for path in sources if path.parts[0] == "etc"} <= held


def test_without_extras_it_answers_the_readmes_query(wheel, tmp_path, monkeypatch):
    query = re.search(r"8778(/allocation_candidates[^']+)", (ROOT / "README.md").read_text())[1]
    monkeypatch.setattr(harness, "BIN", environments.install(tmp_path, wheel))
    with harness.serving(["--demo"], tmp_path) as server:
        [candidate] = server.get(query)["allocation_requests"]
        given = {name: n for part in candidate["allocations"].values() for name, n in part["resources"].items()}
        assert given == {"VCPU": 8, "MEMORY_MB": 16384, "PGPU": 1}
        server.call("GET", "/ui/", expect=200)
        server.call("GET", "/ui/vendor/preact.js", expect=200)


def test_with_its_extras_it_works_under_openstacks_constraints(wheel, tmp_path):
    constraints = Path(__file__).with_name("upper-constraints.txt")
    everything = f"{wheel}[mysql,postgresql,keystone,openstack,fixtures]"
    commands = environments.install(tmp_path, "--constraint", constraints, everything)
    subprocess.run([commands / "python", "-c", USE_THE_FIXTURES], cwd=tmp_path, env={}, check=True)
