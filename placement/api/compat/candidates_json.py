"""Encodes an answer by joining text: a template for each distinct assignment, and a summary kept for each tree.

An adopted database may hold any text as a name or a UUID, so all stored text is escaped, to ASCII.
"""

import functools
import itertools
import json
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from placement.engine.search.compiled import CompiledQuery
from placement.engine.search.host_class import HostClass, picker
from placement.engine.search.problem import Assignment, Divided
from placement.model.inventory import Stock
from placement.model.names import is_custom
from placement.model.tree import Tree
from placement.query.versions import Since
from placement.services.candidates import Answer

_REQUESTS, _SUMMARIES, _END = b'{"allocation_requests":[', b'],"provider_summaries":{', b"}}"
_PLAIN = b"0123456789abcdef-"
_HOLE = "\0"
"""Stands for a UUID in a template. Escaped text cannot hold it."""
_CHUNK_BYTES = 2**18
"""Each chunk is a write to the socket. Larger ones would not stay in the processor's cache."""
_FIRST_REQUESTS = 8
_KEPT_TEMPLATES = 4096
_MAX_HELD_SLOTS = 2_000_000


class _Template(NamedTuple):
    """An allocation request, cut at each UUID."""

    texts: tuple[str, ...]
    holes: tuple[int, ...]
    """The position of the provider whose UUID follows each text but the last."""
    givers: tuple[int, ...]
    """The positions of the providers that give resources."""


_Prepared = tuple[list[str], Callable[[Sequence[str]], Sequence[str]], bool]
"""Texts with a gap between each two; what picks an anchor's UUIDs for the gaps; and whether the anchor gives."""
_Encoded = tuple[tuple[str, ...], bytes, bytes, bytes]
"""A tree's escaped UUIDs, and then its summaries with a comma before each, cut before and after the root's traits.

Those traits are most of the text, and hosts share them.
"""
_kept: dict[weakref.ref[Tree], _Encoded] = {}
"""Each tree's text, from when it is first encoded until the tree is dropped."""
_forget = _kept.pop


def encode(answer: Answer, version: int) -> tuple[Iterable[bytes], int | None]:
    """The text in chunks, and its length unless it is so huge that it is sent as it is made."""
    encoder = _Encoder(answer, version)
    slots = len(answer.candidates[-1][2]) if answer.candidates else 0
    if len(answer.candidates) * slots > _MAX_HELD_SLOTS:
        return encoder.streamed(), None
    requests, summaries = list(encoder.requests()), encoder.summaries()
    rest = sum(map(len, summaries))
    length = sum(map(len, requests)) + rest
    if length < _CHUNK_BYTES:
        return [b"".join(requests + summaries)], length
    return itertools.chain(requests, _chunks(summaries, rest)), length


class _Encoder:
    def __init__(self, answer: Answer, version: int) -> None:
        self._candidates, self._compiled, self._version = answer.candidates, answer.compiled, version
        self._template = functools.lru_cache(_KEPT_TEMPLATES)(functools.partial(_template, answer.compiled, version))
        self._giving: dict[int, _Encoded] = {}
        """By root id, since a tree may have been loaded twice."""

    def streamed(self) -> Iterator[bytes]:
        yield from self.requests()
        summaries = self.summaries()
        yield from _chunks(summaries, sum(map(len, summaries)))

    def requests(self) -> Iterator[bytes]:
        """Yields the answer up to its summaries, in chunks. The size of each one's requests decides their number."""
        giving, prepare = self._giving, functools.lru_cache(_KEPT_TEMPLATES)(self._prepare)
        start, count = 0, _FIRST_REQUESTS
        while some := self._candidates[start : start + count]:
            texts = [""] if start else []
            for (anchor, host_class, assignment), encoded in zip(some, _encoded([one[0] for one in some]), strict=True):
                pieces, pick, anchor_gives = prepare(host_class, assignment)
                if anchor_gives:
                    giving[anchor.root_id] = encoded
                pieces[1::2] = pick(encoded[0])
                texts.append("".join(pieces))
            chunk = ",".join(texts).encode()
            yield chunk if start else _REQUESTS + chunk
            start, count = start + count, 1 + _CHUNK_BYTES * count // len(chunk)
        if not start:
            yield _REQUESTS

    def summaries(self) -> list[bytes]:
        """Returns the rest of the answer in pieces. Call it once the requests have been read."""
        pieces: list[Any]
        if self._version >= Since.NESTED_CANDIDATES:
            pieces = list(itertools.chain.from_iterable(self._giving.values()))
            del pieces[::4]  # the UUIDs
        else:
            pieces = self._older_summaries()
        pieces[:1] = [_SUMMARIES + b"".join(pieces[:1]).removeprefix(b",")]
        pieces.append(_END)
        return pieces

    def _prepare(self, host_class: HostClass, assignment: Assignment) -> _Prepared:
        """Notes the pools that give resources, and returns how the anchors of this class fill in the template."""
        # Assignments have the same text if the same slots share a provider, so providers go by their first slot.
        if isinstance(assignment, Divided):
            template, positions = self._template(assignment), cast(Sequence[int], range(host_class.size))
        else:
            template, positions = self._template(tuple(map(assignment.index, assignment))), assignment
        own, pools = host_class.own_size, host_class.pools
        givers = sorted([positions[hole] for hole in template.givers])
        for tree in [pools[at - own].tree for at in givers if at >= own]:
            self._giving[tree.root_id] = _encoded_one(tree)
        pieces, picked = [template.texts[0]], []
        for hole, text in zip(template.holes, template.texts[1:], strict=True):
            if (at := positions[hole]) < own:
                pieces += _HOLE, text
                picked.append(at)
            else:
                tree, position = pools[at - own]
                pieces[-1] += _encoded_one(tree)[0][position] + text
        return pieces, picker(picked), givers[0] < own

    def _older_summaries(self) -> list[bytes]:
        """Before trees were shown, only the providers used were; earlier still, only the classes asked for."""
        trees, used = {}, set()
        for anchor, host_class, assignment in self._candidates:
            for at in assignment:
                tree = host_class.tree_at(anchor, at)
                trees[tree.root_id] = tree
                used.add(host_class.provider(anchor, at).uuid)
        shows_all, asked = self._version >= Since.SUMMARY_OF_ALL_CLASSES, self._compiled.query.class_names
        found = []
        for root_id, (uuids, *_) in self._giving.items():
            for one, uuid in zip(trees[root_id].providers, uuids, strict=True):
                if one.uuid in used:
                    stocks = {name: stock for name, stock in one.stocks.items() if shows_all or name in asked}
                    traits = _traits(one.traits) if self._version >= Since.CANDIDATES_REQUIRED else b""
                    found.append(b"%b%b}" % (_opening(uuid, stocks), traits))
        return found


def _chunks(pieces: Sequence[bytes], length: int) -> Iterator[bytes]:
    """Joins the pieces only as they are sent, since they are most of the bytes."""
    count = 1 + _CHUNK_BYTES * len(pieces) // length
    return (b"".join(pieces[start : start + count]) for start in range(0, len(pieces), count))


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
    return _Template(tuple(f'{{"allocations":{text}}}'.split(_HOLE)), tuple(positions), tuple(amounts))


def _encoded(trees: Sequence[Tree]) -> list[_Encoded]:
    found = list(map(_kept.get, map(weakref.ref, trees)))
    if not all(found):
        found = [known or _encoded_one(tree) for known, tree in zip(found, trees, strict=True)]
    return cast(list[_Encoded], found)


def _encoded_one(tree: Tree) -> _Encoded:
    if known := _kept.get(weakref.ref(tree)):
        return known
    uuids, root = _escaped_all(tree.uuids), tree.root
    lineage = f',"root_provider_uuid":"{uuids[0]}","parent_provider_uuid":'
    rest = f"{lineage}null}}".encode()
    if len(uuids) > 1:
        rest += b"".join(
            [
                _opening(uuid, one.stocks) + _traits(one.traits) + f'{lineage}"{uuids[one.parent]}"}}'.encode()
                for one, uuid in zip(tree.providers, uuids, strict=True)
                if one.parent is not None
            ]
        )
    encoded = _kept[weakref.ref(tree, _forget)] = uuids, _opening(uuids[0], root.stocks), _traits(root.traits), rest
    return encoded


def _opening(escaped_uuid: str, stocks: Mapping[str, Stock]) -> bytes:
    """Returns a provider's summary up to its traits."""
    resources = [f'{_quoted(name)}:{{"capacity":{one.capacity},"used":{one.used}}}' for name, one in stocks.items()]
    return f',"{escaped_uuid}":{{"resources":{{{",".join(resources)}}}'.encode()


@functools.lru_cache(4096)
def _traits(traits: frozenset[str]) -> bytes:
    listed = ",".join(map(_quoted, sorted(traits, key=lambda name: (is_custom(name), name))))
    return f',"traits":[{listed}]'.encode()


@functools.lru_cache(4096)
def _quoted(name: str) -> str:
    return json.dumps(name)


def _escaped_all(uuids: tuple[str, ...]) -> tuple[str, ...]:
    """Without quotes. The same tuple if all are spelt as we spell them."""
    if not "".join(uuids).encode().translate(None, _PLAIN):
        return uuids
    return tuple(json.dumps(uuid)[1:-1] for uuid in uuids)
