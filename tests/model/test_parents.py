import pytest

from placement.model.parents import walk_up


@pytest.mark.parametrize(
    ("parents", "settled", "expected"),
    [
        ({}, (), ([2], None)),
        ({2: 1, 1: 0}, (), ([2, 1, 0], None)),
        ({2: 1, 1: 0}, {0}, ([2, 1], 0)),
        ({2: 1}, {2}, ([], 2)),
        ({2: 2}, (), ([2], 2)),
        ({2: 1, 1: 0, 0: 1}, (), ([2, 1, 0], 1)),
    ],
)
def test_a_walk_ends_at_a_root_a_settled_provider_or_a_cycle(parents, settled, expected):
    assert walk_up(2, parents.get, settled) == expected
