"""Installs OpenStack Placement, the peer, into an environment of its own: its import name is `placement` too."""

import os
import subprocess
import sys
import venv
from pathlib import Path

VERSION = "16.0.0"
_PACKAGES = [f"openstack-placement=={VERSION}", "gunicorn", "pymysql", "psycopg2-binary"]
_FOR_ITS_SUITE = ["gabbi", "oslotest", "testresources", "testscenarios"]


def install() -> Path:
    """Returns the environment, which is kept in the user's cache folder."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    environment = cache / "placement-engine" / f"peer-{VERSION}"
    if not (environment / ".ready").exists():
        venv.create(environment, with_pip=True, clear=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", "uv"], check=True)  # which is far quicker
        uv_install = [environment / "bin/uv", "pip", "install", "--quiet", "--compile-bytecode"]
        subprocess.run([*uv_install, "--python", environment, *_PACKAGES, *_FOR_ITS_SUITE], check=True)
        (environment / ".ready").touch()
    return environment


if __name__ == "__main__":
    # Runs a script in that environment.
    raise SystemExit(subprocess.run([install() / "bin/python", *sys.argv[1:]], check=False).returncode)
