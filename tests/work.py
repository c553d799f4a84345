"""Counts the work of a request, for the tests that compare costs."""

import sys
from collections import Counter
from unittest import mock

from placement.db.core.transaction import Transaction
from placement.services.upkeep import Upkeep
from tests import contract


def work_of(send):
    """The least function calls, statements and rows of a few repeats, of which the first may warm the worker."""
    repeats = [_once(send) for _ in range(4)]
    return {kind: min(one[kind] for one in repeats) for kind in ("calls", "statements", "rows")}


def _once(send):
    counts, execute = Counter(), Transaction._execute

    def executed(tx, statement, values):
        rows, matched = execute(tx, statement, values)
        counts.update(statements=1, rows=len(rows))
        return rows, matched

    def called(frame, event, argument):
        counts["calls"] += event in ("call", "c_call")

    with (
        mock.patch.object(Transaction, "_execute", executed),
        mock.patch.object(Upkeep, "__call__", lambda upkeep: None),
        mock.patch.object(contract, "check", lambda *exchange: None),
    ):
        sys.setprofile(called)
        try:
            send()
        finally:
            sys.setprofile(None)
    return counts
