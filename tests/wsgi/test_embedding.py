"""What a program that imports the application finds changed in its process."""

import os
import subprocess
import sys

from tests import harness

PROGRAM = """
import gc, sys, psycopg2.extensions, webob
before = gc.get_threshold(), gc.get_freeze_count(), gc.isenabled()
from placement.wsgi.api import application
request = webob.Request.blank("/allocation_candidates/capacity?resources=VCPU:1", headers={"X-Auth-Token": "admin"})
assert request.get_response(application).json["fits"] == 4
assert (gc.get_threshold(), gc.get_freeze_count(), gc.isenabled()) == before
assert psycopg2.extensions.get_wait_callback() is None
assert "highspy" not in sys.modules
"""


def test_the_collector_and_the_driver_are_left_alone_and_the_solver_unloaded(api, database_url, tmp_path):
    api.provider(VCPU=4)
    harness.write_config(tmp_path, database_url).rename(tmp_path / "placement.conf")
    environment = os.environ | {"OS_PLACEMENT_CONFIG_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
