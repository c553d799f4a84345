"""Random fleets and queries, small enough for the oracle and dense enough to have answers."""

import itertools
import math
import random
import uuid
from dataclasses import replace

from hypothesis import strategies as st

from placement.model.inventory import Stock
from placement.model.query import Query, RequestGroup, Requirement
from placement.model.tree import Provider, Tree
from tests import harness

CLASSES = ["VCPU", "DISK_GB", "CUSTOM_WIDGET"]
TRAITS = ["HW_NUMA_ROOT", "HW_CPU_X86_AVX2", "CUSTOM_GOLD"]
AGGREGATES = [str(uuid.UUID(int=0xA0 + number)) for number in range(3)]


def provider(number, parent=None, traits=(), aggregates=(), **stocks):
    """A stock is a `Stock`, or the capacity of an unused one."""
    held = {name: Stock(one, 0, 1, 2**31 - 1, 1) if isinstance(one, int) else one for name, one in stocks.items()}
    identity = number, str(uuid.UUID(int=number)), f"provider{number}"
    return Provider(*identity, parent, frozenset(traits), frozenset(aggregates), held)


def scenarios():
    """(trees, query). Drawn from a seed: Hypothesis's own draws are mostly too sparse to have a candidate."""
    return st.integers(0, 2**32).map(lambda seed: scenario(random.Random(seed)))


def scenario(draw):
    trees = random_fleet(draw)
    return trees, random_query(draw, trees)


def extended_scenarios():
    """As `scenarios`, with our additions to the query language."""
    return st.integers(0, 2**32).map(lambda seed: extended_scenario(random.Random(seed)))


def all_scenarios():
    return scenarios() | extended_scenarios()


def extended_scenario(draw):
    trees = extended_fleet(draw)
    return trees, extended_query(draw, trees)


def _some(draw, names, chance):
    return [name for name in names if draw.random() < chance]


def _stock(draw):
    capacity = draw.randint(1, 6)
    used = draw.choice([0, 0, 0, draw.randint(0, capacity + 1)])
    return Stock(capacity, used, draw.choice([1] * 9 + [2]), draw.choice([9] * 5 + [2, 3]), draw.choice([1] * 9 + [2]))


def random_fleet(draw):
    """Providers and whole trees often repeat, since the engine treats what is alike specially."""
    numbers, trees = itertools.count(1), []
    for _ in range(draw.randint(1, 4)):
        members = []
        if trees and draw.random() < 0.3:
            for twin in trees[-1].providers:
                stocks = {name: one._replace(used=draw.choice([0, 0, 1])) for name, one in twin.stocks.items()}
                members.append(provider(next(numbers), twin.parent, twin.traits, twin.aggregates, **stocks))
        for position in range(0 if members else draw.choice([1, 1, 2, 3, 4, 5, 6])):
            if position > 1 and draw.random() < 0.4:
                twin = members[-1]
                members.append(provider(next(numbers), twin.parent, twin.traits, twin.aggregates, **twin.stocks))
                continue
            traits = _some(draw, TRAITS, 0.4) + _some(draw, ["MISC_SHARES_VIA_AGGREGATE"], 0.2)
            stocks = {name: _stock(draw) for name in _some(draw, CLASSES, 0.6)}
            parent = draw.randrange(position) if position else None
            members.append(provider(next(numbers), parent, traits, _some(draw, AGGREGATES, 0.35), **stocks))
        trees.append(Tree(members))
    return trees


def with_cordons(draw, trees):
    """The same fleet, with a cordon on a few hosts and on more of their children."""
    return [
        Tree(
            tree.providers,
            cordon="host" if draw.random() < 0.1 and not tree.root.is_pool else None,
            child_cordons={one.id: "child" for one in tree.providers if draw.random() < 0.25 and not one.is_pool},
        )
        for tree in trees
    ]


def cordoned_scenarios():
    def cordoned(scenario, seed):
        return with_cordons(random.Random(seed), scenario[0]), scenario[1]

    return st.builds(cordoned, all_scenarios(), st.integers(0, 2**32))


def _requirement(draw, names, chance, any_of=True):
    forbidden = frozenset(_some(draw, names, chance / 3))
    clauses = {frozenset(draw.sample(names, draw.randint(1, 1 + any_of))) for _ in _some(draw, range(2), chance)}
    return Requirement(tuple(sorted((clause for clause in clauses if clause - forbidden), key=sorted)), forbidden)


def _group(draw, suffix, trees, classes):
    resources = tuple((name, draw.choice([1, 1, 1, 2, 2, 3])) for name in draw.sample(CLASSES, classes))
    in_tree = (
        draw.choice(draw.choice(trees).uuids) if draw.random() < 0.08 or (not classes and draw.random() < 0.1) else None
    )
    group = RequestGroup(
        suffix, resources, _requirement(draw, TRAITS, 0.15), _requirement(draw, AGGREGATES, 0.1), in_tree
    )
    return group if resources or group.traits or group.aggregates or in_tree else _group(draw, suffix, trees, classes)


def random_query(draw, trees):
    groups = [_group(draw, "", trees, draw.randint(1, 3))] if draw.random() < 0.6 else []
    for number in range(draw.randint(0 if groups else 1, 4 - len(groups))):
        last = groups[-1] if groups else None
        if last and last.suffix and draw.random() < 0.4:
            groups.append(RequestGroup(f"_{number}", last.resources, last.traits, last.aggregates, last.in_tree))
        else:
            groups.append(_group(draw, f"_{number}", trees, draw.choice([0, 1, 1, 1, 2] if groups else [1, 2])))
    suffixes = [group.suffix for group in groups if group.suffix]
    lists = [frozenset(_some(draw, suffixes, 0.7)) for _ in _some(draw, range(2), 0.25)]
    if adrift := {group.suffix for group in groups if not group.resources}.difference(*lists):
        lists.append(frozenset([*adrift, *_some(draw, suffixes, 0.6)]))
    same_subtree = tuple(dict.fromkeys(filter(None, lists)))
    return Query(tuple(groups), _requirement(draw, TRAITS, 0.1, any_of=False), same_subtree, draw.random() < 0.35)


def extended_fleet(draw):
    """Often with more rules on units, since those are what makes a division hard."""

    def stricter(stock):
        step, least = draw.choice([1, 1, 2, 3]), draw.choice([1, 1, 2, 3])
        return stock._replace(capacity=stock.capacity + draw.randint(0, 4), min_unit=least, step_size=step)

    trees = random_fleet(draw)
    if draw.random() < 0.35:
        return [tree.with_stocks(lambda one: {name: stricter(s) for name, s in one.stocks.items()}) for tree in trees]
    return trees


def extended_query(draw, trees):
    """It uses at least one of `can_split`, `isolate`, `root_member_of` and `distinct`."""
    plain = random_query(draw, trees)
    if draw.random() < 0.5:  # fewer conditions leave more to divide
        bare = [RequestGroup(one.suffix, one.resources) if one.resources else one for one in plain.groups]
        plain = replace(plain, groups=tuple(bare), root_traits=Requirement())
    splits, groups = {}, []
    for group in plain.groups:
        if group.suffix and group.resources and sum(one.is_split for one in groups) < 3:
            larger = tuple((name, amount + draw.choice([0, 1, 2, 3, 5])) for name, amount in group.resources)
            changes = {"resources": larger, "can_split": draw.choice([2, 2, 3, 4])} if draw.random() < 0.6 else {}
            group = replace(group, **splits.setdefault(replace(group, suffix=""), changes))
        groups.append(group)
    suffixes = [group.suffix for group in groups if group.suffix]
    lists = [frozenset(draw.sample(suffixes, draw.randint(2, len(suffixes)))) for _ in suffixes[1:3]]
    query = replace(
        plain,
        groups=tuple(groups),
        isolate=plain.isolate and draw.random() < 0.5,
        root_aggregates=_requirement(draw, AGGREGATES, 0.12),
        isolated=tuple(dict.fromkeys(_some(draw, lists, 0.4))),
        distinct=draw.random() < 0.25,
    )
    uses_one = query.root_aggregates or query.isolated or query.distinct or any(one.is_split for one in groups)
    is_small = max(_ways_to_try(tree, trees, query) for tree in trees) < 20_000
    return query if uses_one and is_small else extended_query(draw, trees)


def _ways_to_try(anchor, trees, query):
    """Roughly, for the oracle."""
    reach = [one for tree in trees for one in tree.providers if tree is anchor or one.is_pool]

    def ways(group):
        if not group.suffix:
            return math.prod(sum(name in one.stocks for one in reach) for name, _ in group.resources)
        holders = sum(all(name in one.stocks for name, _ in group.resources) for one in reach)
        return sum(
            math.comb(holders, size) * math.prod(math.comb(amount - 1, size - 1) for _, amount in group.resources)
            for size in range(1, group.can_split + 1)
        )

    return math.prod(max(ways(group), 1) for group in query.groups)


def _values(requirement):
    values = [("in:" if len(clause) > 1 else "") + ",".join(sorted(clause)) for clause in requirement.clauses]
    return values + [f"!{name}" for name in sorted(requirement.forbidden)]


def query_string(query):
    parts = [f"group_policy={'isolate' if query.isolate else 'none'}"]
    for group in query.groups:
        if group.resources:
            parts.append(f"resources{group.suffix}=" + ",".join(f"{name}:{amount}" for name, amount in group.resources))
        for key, requirement in ("required", group.traits), ("member_of", group.aggregates):
            parts += [f"{key}{group.suffix}={value}" for value in _values(requirement)]
        if group.is_split:
            parts.append(f"can_split{group.suffix}={group.can_split}")
        if group.in_tree:
            parts.append(f"in_tree{group.suffix}={group.in_tree}")
    if query.root_traits:
        names = [*map(min, query.root_traits.clauses), *(f"!{name}" for name in sorted(query.root_traits.forbidden))]
        parts.append(f"root_required={','.join(names)}")
    parts += [f"root_member_of={value}" for value in _values(query.root_aggregates)]
    parts += [f"isolate={','.join(sorted(suffixes))}" for suffixes in query.isolated]
    parts += ["distinct=true"] * query.distinct
    return "&".join(parts + [f"same_subtree={','.join(sorted(suffixes))}" for suffixes in query.same_subtree])


def load(api, trees):
    """Empties the database and builds the trees, usage included, through the API. Each aggregate in use is labelled."""
    harness.wipe(api.database)
    api.call("PUT", "/resource_classes/CUSTOM_WIDGET")
    api.call("PUT", "/traits/CUSTOM_GOLD")
    for tree in trees:
        for one in tree.providers:
            parent = None if one.parent is None else tree.uuids[one.parent]
            # Usage comes first, on roomy inventories, since it need not obey the final ones.
            used = {name: stock.used for name, stock in one.stocks.items() if stock.used}
            api.provider(one.name, parent, one.traits, one.aggregates, uuid=one.uuid, **used)
            if used:
                api.claim({one.uuid: used})
            inventories = {
                name: {"total": capacity, "min_unit": min_unit, "max_unit": max_unit, "step_size": step_size}
                for name, (capacity, _, min_unit, max_unit, step_size) in one.stocks.items()
            }
            generation = bool(one.traits) + bool(one.aggregates) + 2 * bool(used)
            body = {"inventories": inventories, "resource_provider_generation": generation}
            api.call("PUT", f"/resource_providers/{one.uuid}/inventories", body, expect=200)
    for aggregate, label in labels_of(trees).items():
        api.call("PUT", f"/aggregates/{aggregate}", {"label": label}, expect=200)


def labels_of(trees):
    used = {aggregate for tree in trees for one in tree.providers for aggregate in one.aggregates}
    return {aggregate: f"key{number}=value" for number, aggregate in enumerate(AGGREGATES) if aggregate in used}
