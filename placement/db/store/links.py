"""Which traits providers have, and which aggregates they are in."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from placement.db import tables
from placement.db.core.transaction import KEYS, Transaction, batches
from placement.db.store.watching import watch


class Links:
    """A table of (provider id, target id) pairs."""

    def __init__(self, target: sa.Column[Any], name: sa.Column[Any]) -> None:
        self._table, self._target = target.table, target.name
        provider = self._table.c.resource_provider_id
        self._select = (
            sa.select(provider, name, target).join(name.table, name.table.c.id == target).where(provider.in_(KEYS))
        )
        self._delete = self._table.delete().where(provider.in_(KEYS), target == sa.bindparam("target"))
        listed = sa.func.aggregate_strings(sa.cast(target, sa.String), ",")
        self._listed = sa.select(provider, listed).where(provider.in_(KEYS)).group_by(provider)
        self._names = sa.select(name.table.c.id, name).where(name.table.c.id.in_(KEYS), name.is_not(None))
        provider_id, target_id = tables.providers.c.id, name.table.c.id
        every_pair = (
            sa.select(provider_id, target_id)
            .join_from(tables.providers, name.table, sa.true())
            .where(provider_id.in_(KEYS), target_id.in_(sa.bindparam("targets", expanding=True)))
        )
        self._add_every_pair = self._table.insert().from_select([provider, target], every_pair)

    def of(self, tx: Transaction, provider_ids: Iterable[int]) -> defaultdict[int, dict[str, int]]:
        """By provider id, the targets' ids by name."""
        found: defaultdict[int, dict[str, int]] = defaultdict(dict)
        for provider, name, target in tx.rows_in(self._select, provider_ids):
            found[provider][name] = target
        return found

    def sets_of(self, tx: Transaction, provider_ids: Iterable[int]) -> dict[int, frozenset[str]]:
        """The targets' names by provider id, for many providers: one row each, and equal sets are made once."""
        listed: dict[int, str] = dict(tx.rows_in(self._listed, provider_ids))
        ids = {text: list(map(int, text.split(","))) for text in set(listed.values())}
        names: dict[int, str] = dict(tx.rows_in(self._names, set[int]().union(*ids.values())))
        sets = {text: frozenset(names[one] for one in some if one in names) for text, some in ids.items()}
        return {provider: sets[text] for provider, text in listed.items()}

    def add_sets(self, tx: Transaction, members: Mapping[frozenset[int], Collection[int]]) -> None:
        """Links each set of target ids to its provider ids. The database makes the pairs, which is far quicker."""
        if len(members) > len(frozenset[int]().union(*members)):
            by_target: defaultdict[int, list[int]] = defaultdict(list)
            for targets, provider_ids in members.items():
                for target in targets:
                    by_target[target] += provider_ids
            members = {frozenset([target]): provider_ids for target, provider_ids in by_target.items()}
        watch(tx, [provider for targets, provider_ids in members.items() if targets for provider in provider_ids])
        for targets, provider_ids in members.items():
            for some in batches(sorted(targets)):
                tx.run_in(self._add_every_pair, provider_ids, targets=some)

    def add(self, tx: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
        rows = [{"resource_provider_id": provider, self._target: target} for provider, target in pairs]
        watch(tx, [row["resource_provider_id"] for row in rows])
        tx.run_each(self._table.insert(), rows)

    def remove(self, tx: Transaction, pairs: Iterable[tuple[int, int]]) -> None:
        by_target = defaultdict(list)
        for provider, target in pairs:
            by_target[target].append(provider)
        watch(tx, [provider for provider_ids in by_target.values() for provider in provider_ids])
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
