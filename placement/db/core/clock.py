"""The database's clock, which all servers share whatever their own say."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from placement.db.core.prepared import Prepared
from placement.db.core.transaction import Transaction

_MILLISECONDS = {
    "sqlite": "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)",
    "mysql": "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) DIV 1000)",
    "postgresql": "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
}


class _Now(FunctionElement[int]):
    type = sa.BigInteger()
    inherit_cache = True


@compiles(_Now)
def _compile(element: _Now, compiler: SQLCompiler, **options: Any) -> str:
    return _MILLISECONDS[compiler.dialect.name]


NOW = _Now()
"""Milliseconds since 1970, when the statement began."""

_READ = Prepared(sa.select(NOW))


def now(tx: Transaction) -> int:
    """Returns the database's time, in milliseconds since 1970."""
    return int(tx.rows(_READ)[0][0])
