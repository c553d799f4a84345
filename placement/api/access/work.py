"""For each rule of our own routes, the rules of Placement's routes that do the same work.

An operator who takes one of those from a token takes the work from it, by whichever route it is asked for.
"""

from collections.abc import Mapping, Sequence

_FIND = ("allocation_candidates:list",)
_READ_ALLOCATIONS = ("allocations:list",)
_READ_ALL_ALLOCATIONS = (*_READ_ALLOCATIONS, "resource_providers:allocations:list")
_PROVIDER_PARTS = tuple(f"resource_providers:{part}:list" for part in ("inventories", "traits", "aggregates"))
_READ_TREES = (*_PROVIDER_PARTS, "resource_providers:usages")
_PLAN = (*_FIND, *_READ_ALL_ALLOCATIONS, "resource_providers:list")

PLACE_MEMBERS = (*_FIND, "allocations:update", "allocations:manage")
RELEASE = ("allocations:delete",)

WORK: Mapping[str, Sequence[str]] = {
    "aggregates:list": ("resource_providers:aggregates:list",),
    "aggregates:update": ("resource_providers:aggregates:update",),
    "allocation_candidates:capacity": _FIND,
    "allocation_candidates:explain": _FIND,
    "claims:create": (*_FIND, "allocations:update"),
    "claims:delete": RELEASE,
    "claims:list": _READ_ALL_ALLOCATIONS,
    "claims:renew": (),  # It changes no allocation, and a refusal would cost the holder its lease.
    "claims:resize": (*_FIND, "allocations:update"),
    "claims:show": _READ_ALLOCATIONS,
    "clusters:create": PLACE_MEMBERS,
    "clusters:delete": RELEASE,
    "clusters:list": _READ_ALLOCATIONS,
    "clusters:renew": (),
    "clusters:show": _READ_ALLOCATIONS,
    "constraints:delete": ("allocations:update",),
    "constraints:show": _READ_ALL_ALLOCATIONS,
    "constraints:update": ("allocations:update",),
    "consumers:list": _READ_ALL_ALLOCATIONS,
    "cordons:delete": ("resource_providers:update",),
    "cordons:list": ("resource_providers:list",),
    "cordons:update": ("resource_providers:update",),
    "events:list": _READ_ALL_ALLOCATIONS,
    "fleet:apply": (),  # The handler checks what the document changes.
    "fleet:export": (),  # The handler checks what it reads.
    "hosts:find": ("resource_providers:list",),
    "identity:show": (),
    "metrics:show": ("resource_providers:usages",),
    "moves:apply": ("allocations:update", "allocations:manage"),  # The handler checks evictions.
    "moves:list": _PLAN,
    "node_groups:create": PLACE_MEMBERS,
    "node_groups:delete": RELEASE,
    "node_groups:list": _READ_ALLOCATIONS,
    "node_groups:scale": _READ_ALLOCATIONS,  # The handler checks whether members come or go.
    "node_groups:show": _READ_ALLOCATIONS,
    "node_groups:update": _READ_ALLOCATIONS,
    "plans:capacity": _FIND,
    "plans:drain": _PLAN,
    "plans:make_room": _PLAN,
    "plans:rebalance": _PLAN,
    "plans:rolling": _PLAN,
    "plans:survive": _PLAN,
    "provider_trees:list": ("resource_providers:list", *_READ_TREES),
    "provider_trees:show": ("resource_providers:show", *_READ_TREES),
    "queries:extract": (),
    "queue:list": (),
    "quotas:delete": (),
    "quotas:list": ("usages",),
    "quotas:show": ("usages",),
    "quotas:update": (),
    "rankings:create": _FIND,
    "refusals:list": (),  # An explanation is shown by the rule of the route that explains.
    "reservations:create": PLACE_MEMBERS,
    "reservations:delete": RELEASE,
    "reservations:list": (),
    "reservations:show": (),
    "search": (),  # Each kind is shown by the rule of the route that lists it.
    "usages:history": ("usages",),
}
