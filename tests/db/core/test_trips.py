"""Statements that share a round trip with the commit."""

import pytest
import sqlalchemy as sa

from placement.db import tables
from placement.db.core import locks
from placement.db.core.prepared import Prepared
from placement.model.errors import Conflict

_INSERT = Prepared(tables.locks.insert())


def _insert(tx, *names):
    tx.run_each(_INSERT, [{"name": name, "version": 1} for name in names])


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_statement_that_fails_on_the_way_to_the_commit_undoes_all(api, has_begun):
    def write(tx):
        if has_begun:
            locks.lock_name(tx, "first")
        _insert(tx, "twice", "twice", "last")

    before = api.database.read(locks.tokens)
    with pytest.raises(Conflict):
        api.database.write(write)
    api.database.write(_insert, "100%s %(x)s'; --")  # on the same connection
    assert api.database.read(locks.tokens) == before | {"100%s %(x)s'; --": 1}


def test_a_write_that_raises_leaves_nothing_for_the_next_one_to_commit(api):
    def write(tx):
        _insert(tx, "sent")
        tx.rows(sa.select(tables.locks))
        _insert(tx, "held back")
        raise KeyError

    before = api.database.read(locks.tokens)
    with pytest.raises(KeyError):
        api.database.write(write)
    api.database.write(_insert, "next")
    assert api.database.read(locks.tokens) == before | {"next": 1}
