"""The route table."""

from oslo_policy import policy

from placement.api.access.policy import rules_for
from placement.api.compat import (
    allocations,
    candidates,
    inventories,
    memberships,
    providers,
    reshaper,
    root,
    usages,
    vocabulary,
)
from placement.api.extensions import (
    aggregates,
    claims,
    clusters,
    console,
    constraints,
    consumers,
    cordons,
    events,
    fleet,
    group_summaries,
    hosts,
    identity,
    insight,
    monitoring,
    moves,
    node_groups,
    pasted,
    plans,
    queue,
    quotas,
    rankings,
    refusals,
    reservations,
    search,
    trees,
    usage_history,
)
from placement.api.http import openapi
from placement.api.http.routing import Route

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
    *claims.routes,
    *cordons.routes,
    *node_groups.routes,
    *clusters.routes,
    *group_summaries.routes,
    *quotas.routes,
    *queue.routes,
    *reservations.routes,
    *plans.routes,
    *moves.routes,
    *rankings.routes,
    *refusals.routes,
    *consumers.routes,
    *constraints.routes,
    *events.routes,
    *usage_history.routes,
    *fleet.routes,
    *monitoring.routes,
    *console.routes,
    *identity.routes,
    *insight.routes,
    *trees.routes,
    *search.routes,
    *hosts.routes,
    *pasted.routes,
]
ROUTES += openapi.routes_describing(ROUTES)


def policy_rules() -> list[policy.RuleDefault]:
    return rules_for((route.rule, route.method, route.path, route.summary) for route in ROUTES if route.rule)
