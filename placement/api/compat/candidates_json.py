"""Encodes an answer by joining text: a template for each distinct assignment, and a summary kept for each tree.

An adopted database may hold any text as a name or a UUID, so all stored text is escaped, to ASCII.
"""

import functools
import itertools
import json
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass
from placement.engine.search.problem import Assignment
from placement.model.names import is_custom
from placement.model.tree import Provider, Tree
from placement.query.versions import LATEST, Since
from placement.services.candidates import Answer

_REQUESTS, _SUMMARIES, _END = b'{"allocation_requests":[', b'],"provider_summaries":{', b"}}"
_PLAIN = b"0123456789abcdef-"
_HOLE = "\0"
"""Stands for a UUID in a template. Escaped text cannot hold it."""
_CHUNK_BYTES = 2**18
"""Each chunk is a write to the socket. Larger ones would not stay in the processor's cache."""
_SAMPLE = 8
_KEPT_TEMPLATES = 4096
_MAX_HELD_SLOTS = 2_000_000
_Piece = TypeVar("_Piece", str, bytes)


class _Template(NamedTuple):
    """An allocation request, cut at each UUID."""

    texts: tuple[str, ...]
    in_order: Callable[[Sequence[str]], Sequence[str]]
    """Picks its pieces from the texts followed by the UUIDs of a reach."""
    givers: tuple[int, ...]
    """The positions of the providers that give resources."""


class _OddSummary(bytes):
    """The summary of a tree whose UUIDs need escaping. Plain `bytes` vouch that they do not."""


_kept_summaries = weakref.WeakKeyDictionary[Tree, bytes]()
"""Each tree's text in an answer, from when it is first encoded until the tree is dropped."""


def encode(answer: Answer, version: int) -> tuple[Iterable[bytes], int | None]:
    """The text in chunks, and its length unless it is so huge that it is sent as it is made."""
    requests, summaries = _pieces(answer, version)
    encoded = itertools.chain([_REQUESTS], map(str.encode, _joined(",", requests)))
    slots = len(answer.candidates[-1][2]) if answer.candidates else 0
    if len(answer.candidates) * slots > _MAX_HELD_SLOTS:
        return _document(encoded, summaries), None
    # Summaries are most of the bytes, and are copied only as they are sent.
    held, kept = list(encoded), list(summaries)
    length = sum(map(len, [*held, _SUMMARIES, *kept, _END])) + max(len(kept) - 1, 0)
    chunks = _document(held, iter(kept))
    return [b"".join(chunks)] if length < _CHUNK_BYTES else chunks, length


def _document(requests: Iterable[bytes], summaries: Iterator[bytes]) -> Iterator[bytes]:
    return itertools.chain(requests, [_SUMMARIES], _joined(b",", summaries), [_END])


def _pieces(answer: Answer, version: int) -> tuple[Iterator[str], Iterator[bytes]]:
    """The allocation requests, and the summaries, which are known once the requests have been read."""
    template_of = functools.lru_cache(_KEPT_TEMPLATES)(functools.partial(_template, answer.compiled, version))
    pool_uuids = functools.cache(
        lambda host_class: _escaped_all(tuple(pool.provider.uuid for pool in host_class.pools))
    )
    kept = _kept_summaries.get
    giving: dict[int, Tree] = {}
    """By root id, since a tree may have been loaded twice."""

    @functools.lru_cache(_KEPT_TEMPLATES)
    def prepare(host_class: HostClass, assignment: Assignment) -> tuple[_Template, tuple[str, ...], bool]:
        """Notes the pools that give resources, and says whether the anchor does."""
        template, own = template_of(assignment), host_class.own_size
        for tree in [host_class.pools[at - own].tree for at in template.givers if at >= own]:
            giving[tree.root_id] = tree
        return template, pool_uuids(host_class), template.givers[0] < own

    def requests() -> Iterator[str]:
        for anchor, host_class, assignment in answer.candidates:
            (texts, in_order, _), pools, anchor_gives = prepare(host_class, assignment)
            if anchor_gives:
                giving[anchor.root_id] = anchor
            uuids = anchor.uuids if type(kept(anchor)) is bytes else _escaped_all(anchor.uuids)
            yield "".join(in_order(texts + uuids + pools))

    def summaries() -> Iterator[bytes]:
        if version >= Since.NESTED_CANDIDATES:
            yield from [kept(tree) or _keep_summary(tree) for tree in giving.values()]
            return
        used = {
            host_class.provider(anchor, at).uuid
            for anchor, host_class, assignment in answer.candidates
            for at in assignment
        }
        yield from map(str.encode, _older_summaries(giving.values(), used, answer.compiled.query.class_names, version))

    return requests(), summaries()


def _joined(comma: _Piece, pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """In chunks of about `_CHUNK_BYTES`, going by the size of each one's first pieces."""
    lead: list[_Piece] = []
    while part := list(itertools.islice(pieces, _SAMPLE)):
        part += itertools.islice(pieces, _CHUNK_BYTES * len(part) // sum(map(len, part)))
        yield comma.join(lead + part)
        lead = [comma[:0]]


def _template(compiled: CompiledQuery, version: int, assignment: Assignment) -> _Template:
    """Suffixes need no escaping: the query's schema allows only letters, digits, `_` and `-`."""
    amounts, mappings = compiled.allocations(assignment), compiled.mappings(assignment)
    resources = [
        ",".join([f"{_quoted(name)}:{amount}" for name, amount in taken.items()]) for taken in amounts.values()
    ]
    uuid = f'"{_HOLE}"'
    if version >= Since.ALLOCATIONS_BY_PROVIDER:
        text = "{" + ",".join([f'{uuid}:{{"resources":{{{taken}}}}}' for taken in resources]) + "}"
    else:
        entries = [f'{{"resource_provider":{{"uuid":{uuid}}},"resources":{{{taken}}}}}' for taken in resources]
        text = f"[{','.join(entries)}]"
    positions = list(amounts)
    if version >= Since.MAPPINGS:
        lists = [f'"{suffix}":[{",".join([uuid] * len(served))}]' for suffix, served in mappings.items()]
        text += f',"mappings":{{{",".join(lists)}}}'
        positions += [at for served in mappings.values() for at in served]
    texts = tuple(f'{{"allocations":{text}}}'.split(_HOLE))
    order = [index for number, at in enumerate(positions) for index in (number, len(texts) + at)]
    return _Template(texts, operator.itemgetter(*order, len(positions)), tuple(sorted(amounts)))


def _keep_summary(tree: Tree) -> bytes:
    uuids = _escaped_all(tree.uuids)
    parents = [f'"{uuid}"' for uuid in uuids]
    lineage = f',"root_provider_uuid":{parents[0]},"parent_provider_uuid":'
    text = ",".join(
        [
            _summary(one, uuid, one.stocks, LATEST, lineage + ("null" if one.parent is None else parents[one.parent]))
            for one, uuid in zip(tree.providers, uuids, strict=True)
        ]
    ).encode()
    summary = _kept_summaries[tree] = text if uuids is tree.uuids else _OddSummary(text)
    return summary


def _older_summaries(trees: Iterable[Tree], used: set[str], asked: frozenset[str], version: int) -> list[str]:
    """Before trees were shown, only the providers used were; earlier still, only the classes asked for."""
    return [
        _summary(
            one,
            uuid,
            [name for name in one.stocks if version >= Since.SUMMARY_OF_ALL_CLASSES or name in asked],
            version,
        )
        for tree in trees
        for one, uuid in zip(tree.providers, _escaped_all(tree.uuids), strict=True)
        if one.uuid in used
    ]


def _summary(provider: Provider, escaped_uuid: str, classes: Iterable[str], version: int, lineage: str = "") -> str:
    stocks = provider.stocks
    resources = ",".join(
        [f'{_quoted(name)}:{{"capacity":{stocks[name].capacity},"used":{stocks[name].used}}}' for name in classes]
    )
    traits = _traits(provider.traits) if version >= Since.CANDIDATES_REQUIRED else ""
    return f'"{escaped_uuid}":{{"resources":{{{resources}}}{traits}{lineage}}}'


@functools.lru_cache(4096)
def _traits(traits: frozenset[str]) -> str:
    listed = ",".join(map(_quoted, sorted(traits, key=lambda name: (is_custom(name), name))))
    return f',"traits":[{listed}]'


@functools.lru_cache(4096)
def _quoted(name: str) -> str:
    return json.dumps(name)


def _escaped_all(uuids: tuple[str, ...]) -> tuple[str, ...]:
    """Without quotes. The same tuple if all are spelt as we spell them."""
    if not "".join(uuids).encode().translate(None, _PLAIN):
        return uuids
    return tuple(json.dumps(uuid)[1:-1] for uuid in uuids)
