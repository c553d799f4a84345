"""An editable install sees every file of the checkout; a wheel holds only what setup.cfg lists."""

import configparser
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    present = {
        ".".join([name, *module.parent.relative_to(ROOT / folder).parts])
        for name, folder in [("placement", "placement"), ("placement_migrations", "migrations")]
        for module in (ROOT / folder).rglob("*.py")
    }
    assert set(setup["options"]["packages"].split()) == present
