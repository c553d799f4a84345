"""Puts into words and numbers why one tree fails some constraints. Whether it does is for the search to say."""

import functools
import itertools
import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from placement.engine.explain.constraints import Constraint, amounts_by_class
from placement.engine.explain.survey import Survey
from placement.engine.search.compiled import CompiledQuery, highest_subtrees
from placement.engine.search.problem import Problem, able, members
from placement.model.inventory import Inventory
from placement.model.phrases import listed as in_words
from placement.model.query import UNSUFFIXED
from placement.model.tree import Provider, Tree

_MAX_LISTED = 6
_MAX_LISTS = 2
_MAX_RESERVED = 2

Stated = Callable[[Sequence[Provider]], Mapping[tuple[int, str], Inventory]]
"""Gives these providers' inventories by provider id and class, since a tree keeps only their capacities."""


def short_in_all(constraints: Sequence[Constraint], reach: Sequence[Provider]) -> dict[Constraint, str]:
    """Returns a sentence for each amount of a class of which several groups together ask more than is free."""
    found: dict[Constraint, str] = {}
    for name, asked in amounts_by_class(constraints).items():
        holders = [one for one in reach if name in one.stocks]
        total, free = sum(one.amount for one in asked), sum(one.stocks[name].free for one in holders)
        if len(asked) > 1 and total > free:
            where = f" on {holders[0].name}" if len(holders) == 1 else ""
            text = f"{name}: {total:,} asked, {free:,} free{where}" if holders else _no_inventory(name, total)
            found |= dict.fromkeys(asked, text)
    return found


def reserved(constraints: Sequence[Constraint], reach: Sequence[Provider], stated: Stated) -> Iterator[str]:
    """Yields a sentence for each inventory that is too small only because of what it reserves."""
    by_class = amounts_by_class(constraints)
    inventories = stated(reach) if by_class else {}
    for name, asked in by_class.items():
        amounts = {sum(one.amount for one in asked), *(one.amount for one in asked)}
        found = [
            f"{held.reserved:,} of {held.total:,} {name} on {provider.name} is reserved"
            for provider in reach
            if (held := inventories.get((provider.id, name))) and _reserves_too_much(held, amounts)
        ]
        yield from found[:_MAX_RESERVED]
        if len(found) > _MAX_RESERVED:
            yield f"{name} is reserved on {len(found) - _MAX_RESERVED:,} more"


def _reserves_too_much(inventory: Inventory, amounts: Iterable[int]) -> bool:
    whole = inventory._replace(reserved=0).capacity
    return inventory.reserved >= inventory.total or any(inventory.capacity < amount <= whole for amount in amounts)


def alone(constraint: Constraint, reach: Sequence[Provider]) -> Iterator[str]:
    """Yields the reasons why these providers fail one constraint by itself."""
    names = " or ".join(constraint.names)
    match constraint.key, constraint.forbids:
        case "resources", _ if constraint.can_split > 1:
            yield _indivisible(constraint, reach)
        case "resources", _:
            yield from _obstacles(constraint, reach)
        case "required", False:
            yield f"no provider has the trait {names}"
        case "required", True:
            yield f"every provider has the forbidden trait {names}"
        case "member_of", False:
            yield f"no provider is in the aggregate {names}"
        case "member_of", True:
            yield f"it is in the forbidden aggregate {names}"
        case "root_required", False:
            yield f"the root lacks the trait {names}"
        case "root_required", True:
            yield f"the root has the forbidden trait {names}"
        case "root_member_of", False:
            yield f"the root is not in the aggregate {names}"
        case "root_member_of", True:
            yield f"the root is in the forbidden aggregate {names}"
        case "isolate", _:
            yield f"{constraint} needs {len(constraint.names):,} providers, and it has {len(reach):,}"
        case _:
            yield f"it is not the tree of the provider {names} ({constraint.parameter})"


def together(survey: Survey, conflict: Sequence[Constraint], tree: Tree) -> Iterator[str]:
    """Yields the reasons why a tree cannot meet these constraints together. `conflict` is minimal for this tree."""
    asked = [one for one in conflict if one.key == "resources"]
    in_one_group = all(one.of_group and one.suffix == conflict[0].suffix for one in conflict)
    may_blame_one = len(asked) == 1 or all(one.suffix != UNSUFFIXED and one.can_split == 1 for one in asked)
    if asked and in_one_group and len(conflict) > 1 and may_blame_one:
        others = [one for one in conflict if one != asked[-1]]
        _, problem, reach = survey.posed(others, tree)
        suitable = functools.reduce(operator.and_, problem.clauses, problem.domains[0])
        providers, others = [reach[at] for at in members(suitable)], [one for one in others if one.key != "can_split"]
        found = [_indivisible(asked[-1], providers)] if asked[-1].can_split > 1 else [*_obstacles(asked[-1], providers)]
        if found:
            yield from (f"where {_listed(others)} is met, {reason}" if others else reason for reason in found)
            return
    conflict = survey.subqueries.with_splits(_with_alike_groups(conflict, survey.constraints))
    yield f"it cannot meet these together: {_listed(conflict)}"
    compiled, problem, reach = survey.posed(conflict, tree)
    fewest = {at: _fewest_providers(compiled, problem, at) for at in compiled.splits}
    if hindrances := [text for at in compiled.splits for text in _against_a_split(compiled, problem, at, fewest[at])]:
        yield from hindrances
        return
    for isolation in sorted(compiled.isolations)[:_MAX_LISTS]:
        isolated = [at for at, kind in enumerate(compiled.kinds) if isolation in kind.isolations]
        groups, able_ones = sum(compiled.kinds[at].count for at in isolated), able(problem, isolated).bit_count()
        needed = sum(fewest.get(at) or compiled.kinds[at].count for at in isolated)
        each = "a provider each" if needed == groups else f"{needed:,} providers or more"
        yield f"{groups:,} isolated groups need {each}; {able_ones:,} could serve any of them"
    in_subtrees = list(_subtree_shortages(compiled, problem, reach))
    yield from in_subtrees or (text for text, _ in _totals(compiled, problem, reach, range(len(compiled.kinds)), -1))


def _fewest_providers(compiled: CompiledQuery, problem: Problem, kind: int) -> int:
    """Returns the fewest providers that could give a split group's amounts, or zero if all together could not."""
    fewest, providers = 1, list(members(problem.domains[kind]))
    for name, amount in compiled.kinds[kind].resources:
        rooms = sorted((problem.rooms[at][compiled.contended.index(name)] for at in providers), reverse=True)
        if sum(rooms) < amount:
            return 0
        fewest = max(fewest, 1 + bisect_left(list(itertools.accumulate(rooms)), amount))
    return fewest


def _against_a_split(compiled: CompiledQuery, problem: Problem, number: int, fewest: int) -> Iterator[str]:
    """Yields the reason why a split group fails the rule that each provider gives some of every class, if it does."""
    kind, rule = compiled.kinds[number], "each provider of a split group gives some of every class"
    name, smallest = min(kind.resources, key=operator.itemgetter(1))
    if len(kind.resources) > 1 and not problem.domains[number]:
        yield f"{rule}, and none has room for {' and '.join(dict(kind.resources))}"
    elif fewest > smallest:
        yield f"{rule}, but {kind.suffixes[0]} needs {fewest:,} providers and asks for only {smallest:,} {name}"


def _with_alike_groups(conflict: Sequence[Constraint], constraints: Sequence[Constraint]) -> list[Constraint]:
    """Returns the conflict with all the groups that are like its own.

    A minimal conflict has just one group too many, but the reasons should give the numbers of all of them.
    """
    lists = [one.names for one in conflict if one.key in ("same_subtree", "isolate")]

    def demands(some: Sequence[Constraint]) -> dict[str, dict[Constraint, Constraint]]:
        """Returns each suffixed group's constraints, under keys that leave out the suffix and the amount."""
        found: defaultdict[str, dict[Constraint, Constraint]] = defaultdict(dict)
        for one in some:
            if one.of_group and one.suffix != UNSUFFIXED:
                found[one.suffix][one._replace(suffix="", amount=0)] = one
        return found

    def standing(suffix: str) -> tuple[bool, ...]:
        return tuple(suffix in listed for listed in lists)

    blamed, kept = demands(conflict), set(conflict)
    kinds = {(frozenset(keys), standing(suffix)) for suffix, keys in blamed.items()}
    for suffix, own in demands(constraints).items():
        if suffix in blamed:
            continue
        for keys, place in kinds:
            if place == standing(suffix) and keys <= own.keys():
                kept.update(own[key] for key in keys)
    return [one for one in constraints if one in kept]


def _subtree_shortages(compiled: CompiledQuery, problem: Problem, reach: Sequence[Provider]) -> Iterator[str]:
    """Yields what is short in the subtrees that could serve most of a `same_subtree` list."""
    for number in range(len(compiled.query.same_subtree)):
        listed, subtrees = highest_subtrees(compiled, problem, number)
        served = {top: sum(bool(problem.domains[at] & mask) for at in listed) for top, mask in subtrees.items()}
        for top in [top for top in served if served[top] == max(served.values())][:_MAX_LISTS]:
            totals = _totals(compiled, problem, reach, listed, subtrees[top])
            yield from (f"under {reach[top].name}, {text}" for text, short in totals if short)
            for at in listed:
                if not compiled.kinds[at].resources and not problem.domains[at] & subtrees[top]:
                    yield f"under {reach[top].name}, no provider suits the group {compiled.kinds[at].suffixes[0]}"


def _totals(
    compiled: CompiledQuery, problem: Problem, reach: Sequence[Provider], kinds: Sequence[int], among: int
) -> Iterator[tuple[str, bool]]:
    """Yields, for each class of these kinds, what the providers in the mask `among` have, and if it is too little."""
    by_class: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for at in kinds:
        for name, amount in compiled.kinds[at].resources:
            by_class[name][at] = amount
    for name, amounts in by_class.items():
        total = sum(amount * compiled.kinds[at].count for at, amount in amounts.items())
        pieces = sum(compiled.kinds[at].count for at in amounts)
        givers = [reach[at] for at in members(able(problem, amounts) & among)]
        text = f"{_supply(name, givers, total)}; {total:,} asked" + (f" in {pieces:,} pieces" if pieces > 1 else "")
        yield text, sum(one.stocks[name].room for one in givers) < total


def _obstacles(constraint: Constraint, providers: Sequence[Provider]) -> Iterator[str]:
    """Yields the reasons why none of these providers can give the amount, or nothing if one can."""
    name, amount = constraint.names[0], constraint.amount
    free = max((one.stocks[name].free for one in providers if name in one.stocks), default=None)
    if free is None:
        yield _no_inventory(name, amount)
    elif free < amount:
        yield f"largest free {name} is {free:,}; {amount:,} asked"
    yield from unit_rules(constraint, providers)


def unit_rules(constraint: Constraint, providers: Sequence[Provider]) -> Iterator[str]:
    """Yields the unit rules, such as `step_size`, by which these providers refuse the amount, unless one gives it."""
    if constraint.can_split > 1:
        return
    name, amount = constraint.names[0], constraint.amount
    holders = sorted((one for one in providers if name in one.stocks), key=lambda one: -one.stocks[name].free)
    by_obstacle = {one.stocks[name].obstacle(amount): one for one in reversed(holders)}
    if None in by_obstacle:
        return
    for rule, provider in by_obstacle.items():
        if rule and rule != "capacity":
            yield f"{rule} of {name} on {provider.name} is {getattr(provider.stocks[name], rule):,}; {amount:,} asked"


def _indivisible(constraint: Constraint, providers: Sequence[Provider]) -> str:
    """Says why these providers cannot give a split group's amount between them, as the search has found."""
    name, amount, most = constraint.names[0], constraint.amount, constraint.can_split
    holders = [one for one in providers if name in one.stocks]
    stocks = [one.stocks[name] for one in holders]
    rooms = sorted((stock.room for stock in stocks), reverse=True)
    if not holders:
        return _no_inventory(name, amount)
    if sum(rooms) < amount:
        return f"{_supply(name, holders, amount)}; {amount:,} asked"
    if sum(rooms[:most]) < amount:
        limit = f"can_split{constraint.suffix} allows {most:,} providers"
        return f"{limit}, and those with the most room can give {sum(rooms[:most]):,} {name}; {amount:,} asked"
    rules = {rule: sorted({getattr(stock, rule) for stock in stocks} - {1}) for rule in ("min_unit", "step_size")}
    words = [
        f"{rule} {in_words([f'{value:,}' for value in values], _MAX_LISTED)}"
        for rule, values in rules.items()
        if values
    ]
    return f"no division of {amount:,} {name} meets {' and '.join(words)}, with room for at most {rooms[0]:,} on one"


def _no_inventory(name: str, amount: int) -> str:
    return f"no provider has an inventory of {name}; {amount:,} asked"


def _supply(name: str, givers: Sequence[Provider], total: int) -> str:
    if not givers:
        return f"no suitable provider has room for {name}"
    stocks = [one.stocks[name] for one in givers]
    text = f"free {name} is {sum(stock.free for stock in stocks):,} on "
    if len(givers) == 1:
        text += givers[0].name
    else:
        text += f"{len(givers):,} suitable providers, at most {max(stock.free for stock in stocks):,} on one"
    capped = [stock.max_unit for stock in stocks if stock.room < min(stock.free, total)]
    return f"{text}, and max_unit is {max(capped):,}" if capped else text


def _listed(constraints: Sequence[Constraint]) -> str:
    if len(constraints) <= _MAX_LISTED:
        return " & ".join(map(str, constraints))
    half = _MAX_LISTED // 2
    return f"{_listed(constraints[:half])} & {len(constraints) - 2 * half:,} more & {_listed(constraints[-half:])}"
