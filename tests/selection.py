"""Decides which runs take a test, by giving it the markers that tox.ini selects.

A new test is in every run that can take it, unless it is marked or listed here. An entry of a list is the start of a
test's id, after `tests/`: a folder, a module, or `module::test`.
"""

import functools

SQLITE_SUFFICES = (
    # These only speak HTTP. The routes that they call have tests of their own.
    "cli/commands/",
    "console/",
    # These judge the engine, or refuse a request before it reaches the database.
    "api/compat/test_query_additions.py::test_a_malformed_use_says_what_to_write",
    "api/extensions/test_suggestions.py",
    "api/http/test_dry_run.py::test_a_request_that_would_write_does_not",
)
"""Tests whose outcome cannot depend on the database. Each SQL statement that they run must have another test."""

ONE_CASE_ON_SERVERS = (
    "api/telemetry/test_incremental_metrics.py::test_after_any_writes_the_figures_are_a_fresh_workers",
    "services/fleet/test_fleet_properties.py",
    "services/plans/test_plan_properties.py",
    "services/queue/test_line_properties.py",
    "services/reservations/test_reservation_properties.py",
)
"""Tests whose further cases run the same statements as the first case, with other values."""

SLOW = (
    "cli/commands/test_day_two_commands.py",
    "cli/commands/test_fleet_commands.py",
    "cli/commands/test_node_group_commands.py",
    "cli/commands/test_scheduling_commands.py",
    "services/fleet/test_fleet_depth.py",
    "services/fleet/test_fleet_races.py",
    "test_docs.py::test_examples_work",
)
"""Tests that take long, and use only libraries that quicker tests use too. `floors` leaves them out."""


def markers_for(item):
    """Yields the names of the markers that a collected test gets."""
    name = item.nodeid.removeprefix("tests/")
    is_seeded = "seed" in parameters_of(item)
    is_further_case = hasattr(item, "callspec") and any(item.callspec.indices.values())
    is_property = is_seeded or getattr(item.obj, "is_hypothesis_test", False)
    uses_database = {"session_database", "empty_url"} & set(item.fixturenames) or _makes_a_database(item.path)
    if uses_database:
        yield "database"
    if is_seeded:
        yield "hypothesis"
    if name.startswith(SQLITE_SUFFICES) or (is_further_case and name.startswith(ONE_CASE_ON_SERVERS)):
        yield "sqlite_suffices"
    # The fuzzers stay, since they are quick and feed the libraries that parse.
    if name.startswith(SLOW) or (is_property and not name.startswith("fuzz/")) or (uses_database and is_further_case):
        yield "slow"


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


@functools.cache
def _makes_a_database(module):
    """Returns whether a module makes a database without the shared fixtures."""
    return "scratch_database(" in module.read_text()
