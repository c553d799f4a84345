"""Schemathesis reads /openapi.json from a demo server of this test's own, and holds that server to it."""

import os
import shutil
import subprocess
from pathlib import Path

from tests import harness


def test_the_server_keeps_to_its_description(tmp_path):
    program = shutil.which("schemathesis", path=f"{harness.BIN}{os.pathsep}{os.environ['PATH']}")
    with harness.serving(["--demo"], tmp_path) as server:
        settings = Path(__file__).with_name("schemathesis.toml")
        command = [program, "--config-file", settings, "run", f"{server.url}/openapi.json", "--url", server.url]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=1800)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "Traceback" not in server.log.read_text()
