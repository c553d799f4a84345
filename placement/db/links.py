"""Which traits providers have, and which aggregates they are in."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.transaction import KEYS, Transaction


class Links:
    """A table of (provider id, target id) pairs."""

    def __init__(self, target: sa.Column[Any], name: sa.Column[Any]) -> None:
        self._table, self._target = target.table, target.name
        provider = self._table.c.resource_provider_id
        self._select = (
            sa.select(provider, name, target).join(name.table, name.table.c.id == target).where(provider.in_(KEYS))
        )
        self._delete = self._table.delete().where(provider.in_(KEYS), target == sa.bindparam("target"))

    def of(self, tx: Transaction, provider_ids: Iterable[int]) -> defaultdict[int, dict[str, int]]:
        """By provider id, the targets' ids by name."""
        found: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for provider, name, target in tx.rows_in(self._select, provider_ids):
            found[provider][name] = target
        return found

    def add(self, tx: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
        rows = [{"resource_provider_id": provider, self._target: target} for provider, target in pairs]
        tx.run_each(self._table.insert(), rows)

    def remove(self, tx: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
        by_target = defaultdict(list)
        for provider, target in pairs:
            by_target[target].append(provider)
        for target, provider_ids in by_target.items():
            tx.run_in(self._delete, provider_ids, target=target)

    def replace(self, tx: Transaction, provider_id: int, target_ids: Iterable[int]) -> bool:
        """Says whether anything changed."""
        before, after = set(self.of(tx, [provider_id])[provider_id].values()), set(target_ids)
        self.remove(tx, ((provider_id, target) for target in before - after))
        self.add(tx, ((provider_id, target) for target in sorted(after - before)))
        return before != after


PROVIDER_TRAITS = Links(tables.provider_traits.c.trait_id, tables.traits.c.name)
PROVIDER_AGGREGATES = Links(tables.provider_aggregates.c.aggregate_id, tables.aggregates.c.uuid)
