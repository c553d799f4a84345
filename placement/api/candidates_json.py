"""Encodes an answer by joining text: a template for each distinct assignment, and a summary kept on each tree."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import orjson

from placement.api.versions import LATEST, Since
from placement.engine.family import Family, picker
from placement.engine.plan import Plan
from placement.engine.problem import Assignment
from placement.model.names import is_custom
from placement.model.tree import Provider, Tree
from placement.services.candidates import Answer

_PIECES_PER_CHUNK = 256


class _Template(NamedTuple):
    text: str
    """An allocation request, with `%s` for each UUID."""
    uuids: Callable[[Sequence[str]], Sequence[str]]
    givers: tuple[int, ...]
    """The positions of the providers that give resources."""


def encode(answer: Answer, version: int) -> list[bytes]:
    template_of = functools.cache(functools.partial(_template, answer.plan, version))
    known: dict[tuple[Family, Assignment], tuple[str, Callable[[Sequence[str]], Sequence[str]], bool]] = {}
    giving: dict[Tree, None] = {}
    requests = []
    for anchor, family, assignment in answer.candidates:
        if (entry := known.get((family, assignment))) is None:
            template, own = template_of(assignment), len(anchor.providers)
            giving.update((family.pools[at - own].tree, None) for at in template.givers if at >= own)
            entry = known[family, assignment] = template.text, template.uuids, template.givers[0] < own
        text, uuids, anchor_gives = entry
        requests.append(text % uuids(anchor.uuids + family.pool_uuids))
        if anchor_gives:
            giving[anchor] = None
    # Without a cache, one tree can be loaded twice: as a pool's and as an anchor.
    trees = {tree.root_id: tree for tree in giving}.values()
    if version >= Since.NESTED_CANDIDATES:
        summaries = [tree.summary or _keep_summary(tree) for tree in trees]
    else:
        used = {
            uuid
            for anchor, family, assignment in answer.candidates
            for uuid in template_of(assignment).uuids(anchor.uuids + family.pool_uuids)
        }
        summaries = _older_summaries(trees, used, answer.plan.query.class_names, version)
    return _chunks('{"allocation_requests":[', requests) + _chunks('],"provider_summaries":{', summaries, "}}")


def _chunks(opening: str, pieces: list[str], closing: str = "") -> list[bytes]:
    """Several writes of moderate size cost less than copying megabytes into one."""
    chunks = []
    for start in range(0, len(pieces) or 1, _PIECES_PER_CHUNK):
        part = pieces[start : start + _PIECES_PER_CHUNK] or [""]
        part[0] = ("," if start else opening) + part[0]
        if start + _PIECES_PER_CHUNK >= len(pieces):
            part[-1] += closing
        chunks.append(",".join(part).encode())
    return chunks


def _template(plan: Plan, version: int, assignment: Assignment) -> _Template:
    """Class names and suffixes are plain ASCII without quotes or percent signs, so they need no escaping."""
    amounts, mappings = plan.allocations(assignment), plan.mappings(assignment)
    resources = [",".join(f'"{name}":{amount}' for name, amount in taken.items()) for taken in amounts.values()]
    if version >= Since.ALLOCATIONS_BY_PROVIDER:
        text = "{" + ",".join(f'"%s":{{"resources":{{{taken}}}}}' for taken in resources) + "}"
    else:
        entries = (f'{{"resource_provider":{{"uuid":"%s"}},"resources":{{{taken}}}}}' for taken in resources)
        text = f"[{','.join(entries)}]"
    positions = list(amounts)
    if version >= Since.MAPPINGS:
        lists = (f'"{suffix}":[' + ",".join(['"%s"'] * len(served)) + "]" for suffix, served in mappings.items())
        text += f',"mappings":{{{",".join(lists)}}}'
        positions += [at for served in mappings.values() for at in served]
    return _Template(f'{{"allocations":{text}}}', picker(positions), tuple(sorted(amounts)))


def _keep_summary(tree: Tree) -> str:
    parents = [f'"{uuid}"' for uuid in tree.uuids]
    lineage = f',"root_provider_uuid":{parents[0]},"parent_provider_uuid":'
    tree.summary = ",".join(
        [
            _summary(one, one.stocks, LATEST, lineage + ("null" if one.parent is None else parents[one.parent]))
            for one in tree.providers
        ]
    )
    return tree.summary


def _older_summaries(trees: Iterable[Tree], used: set[str], asked: frozenset[str], version: int) -> list[str]:
    """Before trees were shown, only the providers used were; earlier still, only the classes asked for."""
    return [
        _summary(
            one, [name for name in one.stocks if version >= Since.SUMMARY_OF_ALL_CLASSES or name in asked], version
        )
        for tree in trees
        for one in tree.providers
        if one.uuid in used
    ]


def _summary(provider: Provider, classes: Iterable[str], version: int, lineage: str = "") -> str:
    stocks = provider.stocks
    resources = ",".join(
        [f'"{name}":{{"capacity":{stocks[name].capacity},"used":{stocks[name].used}}}' for name in classes]
    )
    traits = _traits(provider.traits) if version >= Since.CANDIDATES_REQUIRED else ""
    return f'"{provider.uuid}":{{"resources":{{{resources}}}{traits}{lineage}}}'


@functools.lru_cache(4096)
def _traits(traits: frozenset[str]) -> str:
    return ',"traits":' + orjson.dumps(sorted(traits, key=lambda name: (is_custom(name), name))).decode()
