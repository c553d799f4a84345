"""What an adopted MySQL database would do to a fleet's values, found out without writing them."""

import struct
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import sqlalchemy as sa

from placement.db.core.transaction import Transaction, batches
from placement.db.tables import inventories, providers

_NO_NAMES = sa.select(providers.c.name).where(sa.false())
_NAMES_PER_UNION = 100


def ratio_rounding(tx: Transaction) -> Callable[[float], float]:
    """From a ratio as it is written to the same as it is read back."""
    if tx.dialect == "mysql":
        from sqlalchemy.dialects import mysql

        types = {column["name"]: column["type"] for column in sa.inspect(tx.connection).get_columns(inventories.name)}
        if isinstance(types["allocation_ratio"], mysql.FLOAT):
            return _through_float_column
    return float


def _through_float_column(ratio: float) -> float:
    """It stores 32 bits and shows six digits."""
    return float(f"{struct.unpack('f', struct.pack('f', ratio))[0]:.6g}")


def confused_names(tx: Transaction, names: Iterable[str]) -> list[str]:
    """Names of which the database could not store all, since it ignores case, accents or trailing spaces."""
    alike = defaultdict(list)
    for name in names if tx.dialect == "mysql" else ():
        alike[_folded(name)].append(name)
    for group in (some for whole in alike.values() if len(whole) > 1 for some in batches(whole, _NAMES_PER_UNION)):
        # A union compares by the collation of the column in it.
        distinct = {name for (name,) in tx.rows(sa.union(_NO_NAMES, *(sa.select(sa.literal(one)) for one in group)))}
        if len(distinct) < len(group):
            return [name for name in group if name not in distinct]
    return []


def _folded(name: str) -> str:
    """Equal for the names that a collation is likely to confuse, so that only those need be asked about."""
    if not name.isascii():
        name = "".join(part for part in unicodedata.normalize("NFKD", name) if not unicodedata.combining(part))
    return name.casefold().rstrip()
