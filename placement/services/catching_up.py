"""Brings our tables in line with whatever OpenStack Placement, or a restore, did to the shared tables.

Neither leaves a mark, so every tree is compared with its rows. Processes that start together share that work: each
takes the parts in an order of its own, and skips a part that another has finished since it began. That is safe because
OpenStack Placement never writes while a process of ours runs.
"""

import functools
import logging
import random
from collections import defaultdict
from collections.abc import Callable, Sequence

from placement.db.core import locks
from placement.db.core.transaction import batches
from placement.db.database import Database
from placement.db.history import gaps
from placement.db.index import derived, shards
from placement.db.store.key_members import COMPARED_CONSUMERS
from placement.services import accounting, checking

LOG = logging.getLogger(__name__)

_PARTS = 64
_NEIGHBOURS = 2000
"""The number of consecutive root ids that belong to one part, since a database reads neighbours quickest."""


def catch_up(database: Database) -> None:
    """Returns when every part has been compared and mended, by this process or by another."""
    tokens = database.read(locks.tokens)
    database.write(shards.add_missing)
    # Our rows find their records by the usual spelling.
    _mend(database, checking.MISSPELT_PROVIDERS, checking.MISSPELT_AGGREGATES)
    _mend(database, checking.STRAY_LABELS, checking.STRAY_CORDONS, checking.STRAY_ATTRIBUTES)
    parts = _parts(database)
    for name in random.sample(list(parts), len(parts)):
        if database.read(locks.tokens).get(name) == tokens.get(name):
            parts[name]()
            database.write(locks.lock_name, name)
    checking.repair(database, checking.MISCOUNTED)


def _parts(database: Database) -> dict[str, Callable[[], None]]:
    """Returns the work of each part, by the name of the lock whose token changes when that part is finished."""
    roots = defaultdict(list)
    for root in database.read(derived.all_roots):
        roots[f"compared trees {root // _NEIGHBOURS % _PARTS}"].append(root)
    return {
        COMPARED_CONSUMERS: functools.partial(_mend, database, checking.MISSPELT_CONSUMERS, checking.STRAY_CLAIMS),
        "compared usage": functools.partial(accounting.reconcile, database),
        **{name: functools.partial(_mend_trees, database, some) for name, some in roots.items()},
    }


def _mend(database: Database, *kinds: checking.DamageKind) -> None:
    for kind in kinds:
        if count := checking.repair(database, kind):
            database.write(gaps.mark)
            LOG.info("%s: %d repaired.", kind.title, count)


def _mend_trees(database: Database, root_ids: Sequence[int]) -> None:
    drifted = [root for some in batches(root_ids) for root in database.read(derived.drifted, some)]
    if not drifted:
        return
    database.write(gaps.mark)
    for some in batches(shards.gathered(drifted, checking.PER_TRANSACTION), checking.PER_TRANSACTION):
        database.write(derived.rebuild, some)
    LOG.info("%s: %d repaired.", checking.DRIFT.title, len(drifted))
