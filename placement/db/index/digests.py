"""A tree's versions are digests of its content, so whoever reads a tree can tell whether it was whole.

A restore fills one table after another, and shows trees in between that never existed. Those do not match their
version, and are not remembered.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

import orjson

from placement.model.attributes import Attributes
from placement.model.inventory import Stock
from placement.model.labels import Label
from placement.model.tree import Provider

MODULUS = 2**61


def of_stock(provider_id: int, resource_class: str, stock: Stock) -> int:
    """A term of a sum, so that a claim can move the version without reading the rest of the tree."""
    return _digest(b"%d %d %d %d %d %d %b" % (provider_id, *stock, resource_class.encode()))


def structure_version(
    providers: Sequence[Provider],
    cordon: str | None,
    child_cordons: Mapping[int, str],
    attributes: Mapping[str, Attributes],
) -> int:
    """Returns a digest of all but the stocks."""
    described = [(*one[:4], _of_names(one.traits), _of_names(one.aggregates)) for one in providers]
    ours = [*([] if cordon is None else [cordon]), *sorted(child_cordons.items()), *attributes.items()]
    return _digest(orjson.dumps([described, *ours] if ours else described)) - MODULUS


def version(structure: int, providers: Iterable[Provider]) -> int:
    stocks = [of_stock(one.id, name, stock) for one in providers for name, stock in one.stocks.items()]
    return (structure + sum(stocks)) % MODULUS - MODULUS


def of_labels(by_aggregate: Mapping[str, Label]) -> int:
    return _digest(orjson.dumps(sorted((uuid, *label) for uuid, label in by_aggregate.items())))


@functools.lru_cache(20_000)
def _of_names(names: frozenset[str]) -> int:
    return _digest(orjson.dumps(sorted(names)))


def _digest(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest()) % MODULUS
