"""Providers' attributes. They are part of their provider's tree, so whoever changes them holds that tree's lock."""

import functools
from collections.abc import Collection, Iterable

import orjson
import sqlalchemy as sa

from placement.db.core.transaction import KEYS, Transaction
from placement.db.tables import are_attributes_of_provider, attributes, providers
from placement.model.attributes import Attributes
from placement.model.records import ProviderRecord

TEXT = sa.select(attributes.c.content).where(are_attributes_of_provider).scalar_subquery()
"""A column for a statement that reads providers. `decoded` reads its values."""
_LISTED = attributes.c.provider_id.in_(KEYS)
_BY_ID = sa.select(attributes.c.provider_id, attributes.c.content).join(providers, are_attributes_of_provider)


@functools.lru_cache(20_000)
def decoded(text: str | None) -> Attributes:
    """Returns the attributes in a stored text. Equal answers are one object, which nobody may change."""
    return dict(orjson.loads(text or "{}"))


def of_providers(tx: Transaction, provider_ids: Collection[int]) -> dict[int, Attributes]:
    return {number: decoded(text) for number, text in tx.rows_in(_BY_ID.where(_LISTED), provider_ids)}


def put(tx: Transaction, given: Collection[tuple[ProviderRecord, Attributes]]) -> None:
    """Replaces the attributes of providers, which must be watched already."""
    tx.run_in(attributes.delete().where(_LISTED), [provider.id for provider, _ in given])
    rows = [{"provider_id": one.id, "provider_uuid": one.uuid, "content": _encoded(new)} for one, new in given if new]
    tx.run_each(attributes.insert(), rows)


def remove(tx: Transaction, provider_ids: Iterable[int]) -> None:
    """Removes these providers' attributes. Stray ones are left to be mended."""
    tx.run_in(attributes.delete().where(_LISTED, sa.exists().where(are_attributes_of_provider)), provider_ids)


def _encoded(given: Attributes) -> str:
    return orjson.dumps(dict(sorted(given.items()))).decode()
