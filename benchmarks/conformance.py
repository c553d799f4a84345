"""Runs OpenStack Placement's own HTTP test suite (1,315 gabbi cases) against a server.

Each file of cases gets a database that the peer's fixtures filled; the server under test takes it over at start
(`sync_on_startup`), so this also checks that an existing database is adopted whole. It runs in the peer's
environment, where `placement` is the peer.
"""

import functools
import logging
import multiprocessing
import os
import re
import sys
import unittest
import warnings
from pathlib import Path

import rig
import yaml
from gabbi import handlers, suitemaker
from placement.db.sqlalchemy import models

from placement import db_api, policies
from placement.tests.functional.fixtures import gabbits

CASES = Path(gabbits.__file__).parents[1] / "gabbits"
UNSENDABLE = "bad content length not int"
"""The one case left out: an HTTP client refuses to put it on the wire."""


@functools.cache
def fixture_state(name: str) -> tuple[rig.Rows, dict[str, str]]:
    """The rows and environment variables that one of the peer's fixtures sets up."""
    fixture = getattr(gabbits, name)()
    fixture.start_fixture()
    try:
        with db_api.get_placement_engine().connect() as db:
            rows = {
                table.name: [dict(row) for row in db.execute(table.select()).mappings()]
                for table in models.BASE.metadata.sorted_tables
            }
        return rows, dict(os.environ)
    finally:
        fixture.stop_fixture()


def fixture_config(name: str) -> str:
    config = f"sync_on_startup = true\n[oslo_policy]\nenforce_new_defaults = {name == 'SecureRBACPolicyFixture'}\n"
    if name == "OpenPolicyFixture":
        path = rig.SCRATCH / f"open-policy-{os.getpid()}.yaml"
        path.write_text(yaml.dump({rule.name: "@" for rule in policies.list_rules() if rule.name != "admin_api"}))
        config += f"policy_file = {path}\n"
    if name == "CORSFixture":
        config += "[cors]\nallowed_origin = http://valid.example.com\nallow_headers = openstack-api-version\n"
    return config


def run_file(venv: Path, kind: str, path: Path) -> tuple[int, list[str]]:
    """Returns how many cases the file has, and a line for each that failed."""
    document = yaml.safe_load(path.read_text())
    [fixture] = document.pop("fixtures")
    rows, environment = fixture_state(fixture)
    os.environ.update(environment)
    document["tests"] = [case for case in document["tests"] if case["name"] != UNSENDABLE]
    for case in [document.get("defaults", {}), *document["tests"]]:
        case.pop("verbose", None)
        case.pop("ssl", None)
    names = [case["name"] for case in document["tests"]]
    try:
        with rig.peer_database(kind, rows) as url, rig.serve(venv, url, fixture_config(fixture)) as server:
            suite = suitemaker.test_suite_from_dict(
                unittest.defaultTestLoader,
                path.stem,
                document,
                str(CASES),
                "127.0.0.1",
                server.port,
                None,
                None,
                handlers=[handler() for handler in handlers.RESPONSE_HANDLERS],
            )
            result = unittest.TestResult()
            suite.run(result)
    except RuntimeError as error:
        return len(names), [f"{path.stem}: {name}: {str(error).splitlines()[-1]}" for name in names]
    assert result.testsRun == len(names), f"{path.stem}: {result.testsRun} of {len(names)} cases ran"
    return len(names), [
        f"{path.stem}: {case.test_data['name']}: {_reason(trace)}" for case, trace in result.failures + result.errors
    ]


def _reason(trace: str) -> str:
    """The last exception's message, on one line."""
    message = re.split(r"^(?=[\w.]+(?:Error|Exception)\b)", trace, flags=re.MULTILINE)[-1]
    return " ".join(message.split())[:400]


def main() -> int:
    parser = rig.arguments(__doc__)
    parser.add_argument("venv", type=Path, help="the virtual environment that has the server")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    paths = sorted(CASES.glob(f"{args.only}.yaml"))
    rig.peer_sqlite_template()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.map(functools.partial(run_file, args.venv, args.db), paths, chunksize=1)
    failures = [line for _, lines in results for line in lines]
    total = sum(count for count, _ in results)
    print(*failures, f"{total - len(failures)}/{total} conformance cases pass on {args.db}", sep="\n")
    return 1 if failures or not total else 0


if __name__ == "__main__":
    sys.exit(main())
