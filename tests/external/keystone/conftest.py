"""A real Keystone on SQLite. It has an environment of its own."""

import getpass
import grp
import os
import subprocess
import venv
from pathlib import Path

import pytest

from tests import faults

PASSWORD = "keystone-test-password"
_REQUIREMENT = "keystone==30.0.0"


def _install():
    environment = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "placement-keystone-30.0.0"
    if not (environment / ".ready").exists():
        venv.create(environment, with_pip=True, clear=True)
        subprocess.run([environment / "bin/pip", "install", "--quiet", _REQUIREMENT, "gunicorn"], check=True)
        (environment / ".ready").touch()
    return environment


@pytest.fixture(scope="session")
def keystone(tmp_path_factory):
    """Has the user admin, who is an administrator of the project admin and of the system."""
    commands = Path(os.environ.get("PLACEMENT_TEST_KEYSTONE") or _install()) / "bin"
    folder = tmp_path_factory.mktemp("keystone")
    keys = "".join(f"[{group}]\nkey_repository = {folder}/keys\n" for group in ("fernet_tokens", "fernet_receipts"))
    (folder / "keystone.conf").write_text(
        f"[database]\nconnection = sqlite:///{folder}/keystone.db\n[identity]\npassword_hash_rounds = 4\n{keys}"
    )

    def manage(*words):
        subprocess.run([commands / "keystone-manage", "--config-file", folder / "keystone.conf", *words], check=True)

    manage("db_sync")
    manage("fernet_setup", "--keystone-user", getpass.getuser(), "--keystone-group", grp.getgrgid(os.getgid()).gr_name)
    # Keystone would take gunicorn's arguments for its own.
    (folder / "entry.py").write_text("import sys\ndel sys.argv[1:]\nfrom keystone.wsgi.api import application\n")
    with faults.gunicorn(commands, "entry:application", folder, {"OS_KEYSTONE_CONFIG_DIR": str(folder)}) as server:
        endpoints = [f"--bootstrap-{interface}-url={server.url}/v3" for interface in ("public", "internal")]
        manage("bootstrap", f"--bootstrap-password={PASSWORD}", "--bootstrap-region-id=one", *endpoints)
        yield server
