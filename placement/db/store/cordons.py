"""Cordons. One is part of its provider's tree, so whoever changes it holds that tree's lock."""

from collections.abc import Collection

import sqlalchemy as sa

from placement.db.core.clock import NOW
from placement.db.core.transaction import KEYS, Transaction
from placement.db.store.watching import watch
from placement.db.tables import cordons, is_cordon_of_provider, providers, root_of_provider
from placement.model.records import Cordon, ProviderRecord

_root = providers.alias("root")
_CORDONS = (
    sa.select(
        providers.c.id,
        providers.c.uuid,
        providers.c.name,
        root_of_provider,
        sa.func.coalesce(_root.c.uuid, providers.c.uuid),
        sa.func.coalesce(_root.c.name, providers.c.name),
        cordons.c.reason,
        cordons.c.user_id,
        cordons.c.created_at,
    )
    .join_from(cordons, providers, is_cordon_of_provider)
    .outerjoin(_root, _root.c.id == providers.c.root_provider_id)
    .order_by(cordons.c.provider_id)
)


def everyone(tx: Transaction) -> list[Cordon]:
    return list(map(Cordon._make, tx.rows(_CORDONS)))


def put(tx: Transaction, provider: ProviderRecord, reason: str, user_id: str) -> Cordon:
    """Cordons a provider. A cordon that is there already keeps its time."""
    own = cordons.c.provider_id == provider.id
    tx.run(cordons.delete().where(own, cordons.c.provider_uuid != provider.uuid))  # an earlier provider had the same id
    watch(tx, [provider.id])
    if not tx.run(cordons.update().where(own), reason=reason, user_id=user_id):
        statement = cordons.insert().values(created_at=NOW)
        tx.run(statement, provider_id=provider.id, provider_uuid=provider.uuid, reason=reason, user_id=user_id)
    return Cordon._make(tx.rows(_CORDONS.where(own))[0])


def remove(tx: Transaction, provider_ids: Collection[int]) -> int:
    """Removes these providers' cordons, and returns how many there were. A stray one is left to be mended."""
    watch(tx, provider_ids)
    statement = cordons.delete().where(cordons.c.provider_id.in_(KEYS), sa.exists().where(is_cordon_of_provider))
    return tx.run_in(statement, provider_ids)
