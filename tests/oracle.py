"""The meaning of a candidates query, by brute force. It shares no logic with the engine."""

import itertools
from collections import Counter
from typing import NamedTuple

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
    def from_booking(cls, booking):
        allocations = {uuid: {"resources": amounts} for uuid, amounts in booking.allocations.items()}
        return cls.from_json({"allocations": allocations, "mappings": booking.mappings})


def candidates(trees, query):
    return set().union(*(anchored_at(anchor, trees, query) for anchor in trees))


def anchored_at(anchor, trees, query):
    if not _meets(anchor.root.traits, query.root_traits):
        return set()
    tree_of = {provider.uuid: tree for tree in trees for provider in tree.providers}
    linked = set().union(*(provider.aggregates for provider in anchor.providers))
    reach = [
        provider
        for tree in trees
        for provider in tree.providers
        if tree is anchor or (SHARING in provider.traits and provider.aggregates & linked)
    ]
    ways = [
        _suffixed(group, reach, tree_of) if group.suffix else _unsuffixed(group, anchor, reach, tree_of)
        for group in query.groups
    ]
    found = set()
    for choice in itertools.product(*ways):
        taken, chosen = Counter(), {}
        for group, way in zip(query.groups, choice, strict=True):
            chosen[group.suffix] = [provider for provider, _ in way]
            for provider, resources in way:
                taken.update({(provider.uuid, name): amount for name, amount in resources})
        by_uuid = {provider.uuid: provider for providers in chosen.values() for provider in providers}
        sums_fit = all(fits(by_uuid[uuid], name, amount) for (uuid, name), amount in taken.items())
        if sums_fit and _groups_agree(query, chosen, by_uuid, tree_of):
            allocations = frozenset((*key, amount) for key, amount in taken.items())
            mappings = frozenset((suffix, one.uuid) for suffix, providers in chosen.items() for one in providers)
            found.add(Candidate(allocations, mappings))
    return found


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
    return [
        [(provider, group.resources)]
        for provider in reach
        if all(fits(provider, *asked) for asked in group.resources)
        and _meets(provider.traits, group.traits)
        and _meets(provider.aggregates, group.aggregates)
        and (group.in_tree is None or tree_of.get(group.in_tree) is tree_of[provider.uuid])
    ]


def _unsuffixed(group, anchor, reach, tree_of):
    if group.aggregates.forbidden & anchor.root.aggregates:
        return []
    if group.in_tree:
        reach = anchor.providers if tree_of.get(group.in_tree) is anchor else []
    members = [
        provider
        for provider in reach
        for inherited in [anchor.root.aggregates if tree_of[provider.uuid] is anchor else frozenset()]
        if _meets(provider.aggregates | inherited, group.aggregates)
    ]
    options = [[(one, [asked]) for one in members if fits(one, *asked)] for asked in group.resources]
    return [
        way
        for way in itertools.product(*options)
        if _meets(set().union(*(provider.traits for provider, _ in way)), group.traits)
    ]


def _groups_agree(query, chosen, by_uuid, tree_of):
    suffixed = [providers[0].uuid for suffix, providers in chosen.items() if suffix]
    if query.isolate and len(set(suffixed)) < len(suffixed):
        return False
    if query.one_provider_per_tree and len({tree_of[uuid] for uuid in by_uuid}) < len(by_uuid):
        return False
    for suffixes in query.same_subtree:
        listed = [chosen[suffix][0] for suffix in suffixes]
        if not any(all(top.uuid in _lineage(other, tree_of) for other in listed) for top in listed):
            return False
    return True


def _lineage(provider, tree_of):
    above = [] if provider.parent is None else _lineage(tree_of[provider.uuid].providers[provider.parent], tree_of)
    return [provider.uuid, *above]
