"""Puts into words and numbers why one tree fails some constraints. Whether it does is for the search to say."""

import functools
import operator
from collections import Counter
from collections.abc import Iterator, Sequence

from placement.engine.constraints import Constraint
from placement.engine.plan import Plan
from placement.engine.problem import Problem, members
from placement.engine.survey import Survey
from placement.model.query import UNSUFFIXED
from placement.model.tree import Provider, Tree

_MAX_LISTED = 6


def alone(constraint: Constraint, reach: Sequence[Provider]) -> Iterator[str]:
    names = " or ".join(constraint.names)
    match constraint.key, constraint.forbids:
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
        case _:
            yield f"it is not the tree of the provider {names} ({constraint.parameter})"


def together(survey: Survey, conflict: Sequence[Constraint], tree: Tree, reach: Sequence[Provider]) -> Iterator[str]:
    """`conflict` is minimal for this tree."""
    asked = [one for one in conflict if one.key == "resources"]
    in_one_group = all(one.of_group and one.suffix == conflict[0].suffix for one in conflict)
    if asked and in_one_group and len(conflict) > 1 and (asked[0].suffix != UNSUFFIXED or len(asked) == 1):
        others = [one for one in conflict if one != asked[-1]]
        _, problem = _posed(survey, others, tree)
        suitable = functools.reduce(operator.and_, problem.clauses, problem.domains[0])
        if found := list(_obstacles(asked[-1], [reach[at] for at in members(suitable)])):
            yield from (f"where {_listed(others)} is met, {reason}" for reason in found)
            return
    yield f"it cannot meet these together: {_listed(conflict)}"
    plan, problem = _posed(survey, conflict, tree)
    if plan.query.isolate:
        isolated = [at for at, kind in enumerate(plan.kinds) if not kind.unsuffixed]
        able = functools.reduce(operator.or_, (problem.domains[at] for at in isolated), 0).bit_count()
        groups = sum(plan.kinds[at].count for at in isolated)
        yield f"{groups:,} isolated groups need a provider each; {able:,} could serve any of them"
    for name, pieces in Counter(one.names[0] for one in asked).items():
        domains = (mask for kind, mask in zip(plan.kinds, problem.domains, strict=True) if name in dict(kind.resources))
        givers = [reach[at] for at in members(functools.reduce(operator.or_, domains))]
        total = sum(one.amount for one in asked if one.names[0] == name)
        yield _totals(name, givers, total, pieces)


def _posed(survey: Survey, kept: Sequence[Constraint], tree: Tree) -> tuple[Plan, Problem]:
    search = survey.part(kept).search
    family = search.family(tree)
    return search.plan, family.problem(family.levels(family.own_rooms(tree.rooms)))


def _obstacles(constraint: Constraint, providers: Sequence[Provider]) -> Iterator[str]:
    """Why none of these providers can give the amount; nothing if one can."""
    name, amount = constraint.names[0], constraint.amount
    holders = sorted((one for one in providers if name in one.stocks), key=lambda one: -one.stocks[name].free)
    by_obstacle = {one.stocks[name].obstacle(amount): one for one in reversed(holders)}
    if not holders:
        yield f"no provider has an inventory of {name}; {amount:,} asked"
    if not holders or None in by_obstacle:
        return
    if (free := holders[0].stocks[name].free) < amount:
        yield f"largest free {name} is {free:,}; {amount:,} asked"
    for rule, provider in by_obstacle.items():
        if rule and rule != "capacity":
            yield f"{rule} of {name} on {provider.name} is {getattr(provider.stocks[name], rule):,}; {amount:,} asked"


def _totals(name: str, givers: Sequence[Provider], total: int, pieces: int) -> str:
    stocks = [one.stocks[name] for one in givers]
    free = sum(stock.free for stock in stocks)
    where = givers[0].name if len(givers) == 1 else f"{len(givers):,} suitable providers"
    text = f"free {name} is {free:,} on {where}"
    if len(givers) > 1:
        text += f", at most {max(stock.free for stock in stocks):,} on one"
    if capped := [stock.max_unit for stock in stocks if stock.room < min(stock.free, total)]:
        text += f", and max_unit is {max(capped):,}"
    return f"{text}; {total:,} asked" + (f" in {pieces:,} pieces" if pieces > 1 else "")


def _listed(constraints: Sequence[Constraint]) -> str:
    if len(constraints) <= _MAX_LISTED:
        return " & ".join(map(str, constraints))
    half = _MAX_LISTED // 2
    return f"{_listed(constraints[:half])} & {len(constraints) - 2 * half:,} more & {_listed(constraints[-half:])}"
