"""Trees that are deeper than one entry of a document holds."""

import itertools

import pytest

from tests import harness
from tests.cli.commands.test_fleet_commands import placement
from tests.services.fleet.test_fleet import lineage

# Long names keep an export out of the contract check, whose validator recurses many frames for each level.
NAME = "level[{}]" + "-" * 150


def chain(depth):
    names = [NAME.format(level).replace("[", r"\[") for level in range(depth)]
    below = ({"name": name, "parent": parent} for parent, name in itertools.pairwise(names))
    return {"providers": [{"name": names[0]}, *below]}


@pytest.mark.parametrize("depth", [101, 1100])
def test_an_export_rebuilds_a_tree_of_any_depth(make_api, depth):
    api, parent = make_api(api={"max_tree_depth": 2000}), None
    for level in range(101):
        parent = api.provider(NAME.format(level), parent)
    api.call("POST", "/fleet", chain(depth), expect=200)
    before, exported = lineage(api), api.get("/fleet")
    assert before[NAME.format(depth - 1)] == (NAME.format(depth - 2), NAME.format(0))
    assert api.call("POST", "/fleet", exported).json["changed"] is False
    harness.wipe(api.database)
    api.call("POST", "/fleet", exported, expect=200)
    assert (lineage(api), api.get("/fleet")) == (before, exported)


def test_the_servers_limit_holds_for_a_tree_in_several_entries(api):
    assert "max_tree_depth" in api.call("POST", "/fleet", chain(101), expect=400).error["detail"]


def test_through_the_commands(api, database_url, tmp_path):
    with harness.running_server(database_url, tmp_path, extra="[api]\nmax_tree_depth = 600") as server:
        server.call("POST", "/fleet", chain(600), expect=200)
        before = server.get("/fleet")
        for text_format in "yaml", "json":
            exported = placement(server, "export", "--format", text_format)
            harness.wipe(api.database)
            assert placement(server, "apply", "-", given=exported).endswith("changed: 600 created\n")
            assert server.get("/fleet") == before
