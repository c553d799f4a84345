"""The route table."""

import inspect

from oslo_policy import policy

from placement.api.handlers import (
    aggregates,
    allocations,
    candidates,
    console,
    inventories,
    memberships,
    providers,
    reshaper,
    root,
    trees,
    usages,
    vocabulary,
)
from placement.api.policy import rules_for
from placement.api.routing import Route

ROUTES: list[Route] = [
    *root.routes,
    *candidates.routes,
    *allocations.routes,
    *providers.routes,
    *inventories.routes,
    *memberships.routes,
    *vocabulary.routes,
    *usages.routes,
    *reshaper.routes,
    *aggregates.routes,
    *console.routes,
    *trees.routes,
]


def summary(route: Route) -> str:
    return (inspect.getdoc(route.handler) or "").partition("\n")[0]


def policy_rules() -> list[policy.RuleDefault]:
    return rules_for((route.rule, route.method, route.path, summary(route)) for route in ROUTES if route.rule)
