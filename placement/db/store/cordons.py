"""Cordons. One is part of its tree, so whoever changes it holds that tree's lock."""

from collections.abc import Collection

import sqlalchemy as sa

from placement.db.core.clock import NOW
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store.watching import watch
from placement.db.tables import cordons, providers
from placement.model.records import Cordon, ProviderRecord

_CORDONS = (
    sa.select(providers.c.uuid, providers.c.name, cordons.c.reason, cordons.c.user_id, cordons.c.created_at)
    .where(providers.c.id == cordons.c.root_id)
    .order_by(cordons.c.root_id)
)
_WITH_ROOTS = sa.select(cordons.c.root_id, cordons.c.root_uuid, providers.c.uuid).outerjoin_from(
    cordons, providers, sa.and_(providers.c.id == cordons.c.root_id, providers.c.parent_provider_id.is_(None))
)


def everyone(tx: Transaction) -> list[Cordon]:
    return list(map(Cordon._make, tx.rows(_CORDONS)))


def put(tx: Transaction, root: ProviderRecord, reason: str, user_id: str) -> Cordon:
    """A cordon that is there already keeps its time."""
    watch(tx, [root.id])
    own = cordons.c.root_id == root.id
    if not tx.run(cordons.update().where(own), reason=reason, user_id=user_id):
        statement = cordons.insert().values(created_at=NOW)
        tx.run(statement, root_id=root.id, root_uuid=root.uuid, reason=reason, user_id=user_id)
    return Cordon._make(tx.rows(_CORDONS.where(own))[0])


def remove(tx: Transaction, root_ids: Collection[int]) -> int:
    watch(tx, root_ids)
    return tx.run_in(cordons.delete().where(cordons.c.root_id.in_(KEYS)), root_ids)


def without_their_hosts(tx: Transaction) -> dict[int, str]:
    """UUIDs by root id. Another service has deleted these hosts, and may have given their ids to others."""
    return {root: uuid for root, uuid, present in tx.rows(_WITH_ROOTS) if uuid != present}
