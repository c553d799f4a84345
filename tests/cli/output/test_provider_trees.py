from placement.cli.output import provider_trees


def test_a_deep_tree_is_neither_wrapped_nor_cut(capsys):
    bare = {"labels": {}, "traits": [], "inventories": {}}
    provider_trees.show(
        [{**bare, "uuid": at, "name": f"level {at}", "parent_provider_uuid": at - 1} for at in range(200)]
    )
    assert capsys.readouterr().out.splitlines()[1:] == [f"{'    ' * (at - 1)}`-- level {at}" for at in range(1, 200)]
