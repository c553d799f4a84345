"""The meaning of a candidates query, by brute force. It shares no logic with the engine."""

import itertools
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import networkx

SHARING = "MISC_SHARES_VIA_AGGREGATE"


class Candidate(NamedTuple):
    allocations: frozenset
    """Of (provider UUID, class, amount)."""
    mappings: frozenset
    """Of (suffix, provider UUID)."""

    @classmethod
    def from_json(cls, request):
        return cls(
            frozenset(
                (uuid, name, amount)
                for uuid, entry in request["allocations"].items()
                for name, amount in entry["resources"].items()
            ),
            frozenset((suffix, uuid) for suffix, uuids in request["mappings"].items() for uuid in uuids),
        )

    @classmethod
    def from_binding(cls, binding):
        allocations = {uuid: {"resources": amounts} for uuid, amounts in binding.allocations.items()}
        return cls.from_json({"allocations": allocations, "mappings": binding.mappings})


def candidates(trees, query):
    return set().union(*(anchored_at(anchor, trees, query) for anchor in trees))


def anchored_at(anchor, trees, query):
    """With every division that is as even as fits. An answer has one of those for each choice of providers."""
    return set().union(*_choices(anchor, trees, query, evenest=True))


def claimable_at(anchor, trees, query):
    """With every division that fits."""
    return set().union(*_choices(anchor, trees, query, evenest=False))


def check_answer(found, trees, query):
    """`found` lists the candidates of a whole answer."""
    choices = {one for anchor in trees for one in _choices(anchor, trees, query, evenest=True)}
    assert len(set(found)) == len(found) and set(found) <= set().union(*choices)
    if query.distinct:
        seen = Counter(unordered(one, query) for one in found)
        wanted = [{unordered(one, query) for one in choice} for choice in choices]
    else:
        seen, wanted = Counter(found), choices
    assert all(any(one in seen for one in choice) for choice in wanted)
    # Each candidate needs a choice of its own to stand for.
    graph = networkx.Graph((one, frozenset(choice)) for choice in wanted for one in choice if one in seen)
    assert set(seen.values()) <= {1} and len(networkx.bipartite.maximum_matching(graph, seen)) == 2 * len(seen)


def unordered(candidate, query):
    """Equal for candidates that only permute interchangeable groups."""
    roles = Counter(
        (
            replace(group, suffix=bool(group.suffix), resources=frozenset(group.resources)),
            tuple(group.suffix in suffixes for suffixes in query.same_subtree),
            frozenset(uuid for suffix, uuid in candidate.mappings if suffix == group.suffix),
        )
        for group in query.groups
    )
    return candidate.allocations, frozenset(roles.items())


def _choices(anchor, trees, query, evenest):
    """For each choice of providers, the candidates that may stand for it."""
    if not (_meets(anchor.root.traits, query.root_traits) and _meets(anchor.root.aggregates, query.root_aggregates)):
        return
    if query.heeds_cordons and anchor.cordon is not None:
        return
    tree_of = {provider.uuid: tree for tree in trees for provider in tree.providers}
    linked = set().union(*(provider.aggregates for provider in anchor.providers))
    reach = [
        provider
        for tree in trees
        for provider in tree.providers
        if tree is anchor or (SHARING in provider.traits and provider.aggregates & linked)
        if not (query.heeds_cordons and _is_under_cordoned_child(provider, tree))
    ]
    ways = [
        _suffixed(group, reach, tree_of) if group.suffix else _unsuffixed(group, anchor, reach, tree_of)
        for group in query.groups
    ]
    for choice in itertools.product(*ways):
        chosen = {group.suffix: [one for one, _ in way[0]] for group, way in zip(query.groups, choice, strict=True)}
        by_uuid = {provider.uuid: provider for providers in chosen.values() for provider in providers}
        if not _groups_agree(query, chosen, by_uuid, tree_of):
            continue
        mappings = frozenset((suffix, one.uuid) for suffix, providers in chosen.items() for one in providers)
        by_squares = defaultdict(set)
        for divisions in itertools.product(*choice):
            shares = [(one.uuid, *asked) for division in divisions for one, given in division for asked in given]
            taken = Counter()
            for uuid, name, amount in shares:
                taken[uuid, name] += amount
            if all(fits(by_uuid[uuid], name, amount) for (uuid, name), amount in taken.items()):
                allocations = frozenset((*key, amount) for key, amount in taken.items())
                by_squares[evenest * sum(share[2] ** 2 for share in shares)].add(Candidate(allocations, mappings))
        if by_squares:
            yield frozenset(by_squares[min(by_squares)])


def _is_under_cordoned_child(provider, tree):
    if provider.parent is None:
        return False
    return provider.id in tree.child_cordons or _is_under_cordoned_child(tree.providers[provider.parent], tree)


def fits(provider, name, amount):
    stock = provider.stocks.get(name)
    return (
        stock is not None
        and stock.min_unit <= amount <= stock.max_unit
        and amount % stock.step_size == 0
        and stock.used + amount <= stock.capacity
    )


def _meets(held, requirement):
    return all(clause & held for clause in requirement.clauses) and not requirement.forbidden & held


def _suffixed(group, reach, tree_of):
    """For each choice of providers, its divisions: lists of a provider with what it gives."""
    suitable = [
        provider
        for provider in reach
        if _meets(provider.traits, group.traits)
        and _meets(provider.aggregates, group.aggregates)
        and (group.in_tree is None or tree_of.get(group.in_tree) is tree_of[provider.uuid])
    ]
    sizes = range(1, min(group.can_split, len(suitable)) + 1)
    choices = (chosen for size in sizes for chosen in itertools.combinations(suitable, size))
    return [divisions for chosen in choices if (divisions := _divisions(chosen, group.resources))]


def _divisions(providers, resources):
    by_class = [
        [
            [(name, share) for share in shares]
            for cuts in itertools.combinations(range(1, amount), len(providers) - 1)
            for shares in [[end - start for start, end in itertools.pairwise([0, *cuts, amount])]]
            if all(fits(provider, name, share) for provider, share in zip(providers, shares, strict=True))
        ]
        for name, amount in resources
    ]
    return [
        [(provider, [shares[at] for shares in division]) for at, provider in enumerate(providers)]
        for division in itertools.product(*by_class)
    ]


def _unsuffixed(group, anchor, reach, tree_of):
    if group.aggregates.forbidden & anchor.root.aggregates:
        return []
    if group.in_tree:
        reach = [one for one in reach if tree_of[one.uuid] is anchor is tree_of.get(group.in_tree)]
    members = [
        provider
        for provider in reach
        for inherited in [anchor.root.aggregates if tree_of[provider.uuid] is anchor else frozenset()]
        if _meets(provider.aggregates | inherited, group.aggregates)
    ]
    options = [[(one, [asked]) for one in members if fits(one, *asked)] for asked in group.resources]
    return [
        [way]
        for way in itertools.product(*options)
        if _meets(set().union(*(provider.traits for provider, _ in way)), group.traits)
    ]


def _groups_agree(query, chosen, by_uuid, tree_of):
    for suffixes in [*query.isolated, [suffix for suffix in chosen if suffix and query.isolate]]:
        uuids = [provider.uuid for suffix in suffixes for provider in chosen[suffix]]
        if len(set(uuids)) < len(uuids):
            return False
    if query.one_provider_per_tree and len({tree_of[uuid] for uuid in by_uuid}) < len(by_uuid):
        return False
    for suffixes in query.same_subtree:
        listed = [provider for suffix in suffixes for provider in chosen[suffix]]
        if not any(all(top.uuid in _lineage(other, tree_of) for other in listed) for top in listed):
            return False
    return True


def _lineage(provider, tree_of):
    above = [] if provider.parent is None else _lineage(tree_of[provider.uuid].providers[provider.parent], tree_of)
    return [provider.uuid, *above]
