"""Cordons. One is part of its tree, so whoever changes it holds that tree's lock."""

from collections.abc import Collection

import sqlalchemy as sa

from placement.db.core.clock import NOW
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store.watching import watch
from placement.db.tables import cordons, is_cordon_of_provider, providers
from placement.model.records import Cordon, ProviderRecord

_CORDONS = (
    sa.select(providers.c.uuid, providers.c.name, cordons.c.reason, cordons.c.user_id, cordons.c.created_at)
    .where(is_cordon_of_provider)
    .order_by(cordons.c.root_id)
)


def everyone(tx: Transaction) -> list[Cordon]:
    return list(map(Cordon._make, tx.rows(_CORDONS)))


def put(tx: Transaction, root: ProviderRecord, reason: str, user_id: str) -> Cordon:
    """A cordon that is there already keeps its time."""
    own = cordons.c.root_id == root.id
    tx.run(cordons.delete().where(own, cordons.c.root_uuid != root.uuid))  # an earlier host had the same id
    watch(tx, [root.id])
    if not tx.run(cordons.update().where(own), reason=reason, user_id=user_id):
        statement = cordons.insert().values(created_at=NOW)
        tx.run(statement, root_id=root.id, root_uuid=root.uuid, reason=reason, user_id=user_id)
    return Cordon._make(tx.rows(_CORDONS.where(own))[0])


def remove(tx: Transaction, root_ids: Collection[int]) -> int:
    watch(tx, root_ids)
    return tx.run_in(cordons.delete().where(cordons.c.root_id.in_(KEYS)), root_ids)
